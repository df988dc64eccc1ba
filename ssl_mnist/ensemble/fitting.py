"""The ensemble of linear classifiers on frozen embeddings.

Each candidate is fitted once on all labels and once per fold. Their stacked predictions are
propagated over the pool, and a linear discriminant of the result joins as a further candidate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.components import compute_components
from ssl_mnist.base.seeding import draw_sample
from ssl_mnist.ensemble.class_names import is_informative
from ssl_mnist.ensemble.class_prior import ClassPrior, align_distribution, estimate_class_prior
from ssl_mnist.ensemble.stacking import compute_deviation, fit_stacking_weights, normalize_weights
from ssl_mnist.propagation import linear
from ssl_mnist.propagation.cross_validation import Fold, OutOfFold, split_folds
from ssl_mnist.propagation.graph import KnnGraph, build_knn_graph
from ssl_mnist.propagation.linear import LinearClassifier
from ssl_mnist.propagation.refinement import clamp_labels, emphasize_labels

MAX_POOL_SIZE = 20_000  # more samples would not change a linear classifier
MAX_HELD_OUT_LABELS = 2000  # or a few weights
JOINT_SIZE = 256  # principal components of all views together, in which labels are propagated
REGRESSION_PENALTY = 1e-3  # on views that are scaled to a total variance of 1
DISCRIMINANT_SHRINKAGE = 0.2
ALIGNMENT = 0.7  # how far the predicted frequencies are moved to the class prior
IMPOSSIBLE_LOGIT = -100.0
NAMES, CENTERED_NAMES, PROPAGATION = "class names", "class names (centered)", "label propagation"
ZERO_SHOT_WEIGHTS = {NAMES: 0.25, PROPAGATION: 0.75}  # where no label can fit them

type Candidate = list[LinearClassifier]  # fitted on all labels, and then on those of each fold


class Ensemble(NamedTuple):
    classifier: LinearClassifier  # calibrated, and shifted to the pool's class prior
    weights: dict[str, float]  # of each candidate's standardized logits, as descending fractions
    class_prior: ClassPrior
    out_of_fold: OutOfFold | None  # None if no label can be held out


@dataclass
class EnsembleFitter:
    """Fits the candidates and their weights.

    Args:
        embeddings: Unit vectors (N, D).
        labels: (N,), with −1 for an unlabeled sample. With `names`, all may be.
        class_count: The number of classes.
        views: The dimensions of each view of the embeddings, by name.
        names: The zero-shot classifier, if the encoder has one.
        neighbors: The k of the graph over which predictions are propagated.
        rounds: Of propagating the predictions and refitting the discriminant; twice as many
            without labels.
    """

    embeddings: Tensor
    labels: Tensor
    class_count: int
    views: Mapping[str, slice]
    names: LinearClassifier | None = None
    neighbors: int = 6
    rounds: int = 3
    candidates: dict[str, Candidate] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        is_labeled = self.labels >= 0
        pool = draw_sample((~is_labeled).nonzero()[:, 0], MAX_POOL_SIZE)
        self.indices = torch.cat([is_labeled.nonzero()[:, 0], pool]).sort().values
        self.points, self.targets = self.embeddings[self.indices], self.labels[self.indices]
        self.pool = self.embeddings[pool]
        self.label_counts = self.labels[is_labeled].bincount(minlength=self.class_count)
        self.has_labels = int((self.label_counts > 0).sum()) > 1  # those of one class fit nothing
        self.folds = split_folds(self.points, self.targets) if self.has_labels else []
        self.label_sets = [self.targets, *(fold.train_labels for fold in self.folds)]

    def fit(self) -> Ensemble:
        """Return the combined classifier."""
        if self.has_labels:
            for name, view in self.views.items():
                regressions = [self._fit_regression(view, labels) for labels in self.label_sets]
                self._add_candidate(f"regression on {name}", regressions)
        self._add_names()
        rounds = self.rounds if self.has_labels else 2 * self.rounds
        for _ in range(rounds if len(self.pool) else 0):
            stacked = self._combine_candidates(self.fit_weights())
            prior = self._estimate_prior(stacked[0])
            pairs = zip(stacked, self.label_sets, strict=True)
            self._add_candidate(
                PROPAGATION, [self._fit_discriminant(*pair, prior) for pair in pairs]
            )
        return self.build_ensemble(self.fit_weights())

    def fit_weights(self) -> dict[str, float]:
        """Return the weights of the current candidates."""
        if not self.has_labels:
            assert self.names is not None
            scale = compute_deviation(self.names(self.points))  # the names' own
            fractions = ZERO_SHOT_WEIGHTS if PROPAGATION in self.candidates else {NAMES: 1.0}
            return {name: scale * fraction for name, fraction in fractions.items()}
        sample = draw_sample(torch.arange(len(self.held_out_indices)), MAX_HELD_OUT_LABELS)
        logits = {name: self.predict_held_out(x)[sample] for name, x in self.candidates.items()}
        offsets = self.label_counts.log().clamp(min=IMPOSSIBLE_LOGIT)
        return fit_stacking_weights(logits, self.targets[self.held_out_indices][sample], offsets)

    def build_ensemble(self, weights: dict[str, float]) -> Ensemble:
        """Sum the candidates, and shift them to the pool's class prior."""
        stacked = self._combine_candidates(weights)
        prior = self._estimate_prior(stacked[0])
        strength = ALIGNMENT * prior.label_agreement  # in full only for a confirmed prior
        shifted = [self._shift_classifier(x, prior, strength) for x in stacked]
        out_of_fold, indices = None, self.indices[self.held_out_indices]
        if self.folds:
            probabilities = self.predict_held_out(shifted).softmax(1)
            predictions = shifted[1].predict_classes(self.embeddings)
            out_of_fold = OutOfFold(indices, self.labels[indices], probabilities, predictions)
        return Ensemble(shifted[0], normalize_weights(weights), prior, out_of_fold)

    @cached_property
    def held_out_indices(self) -> Tensor:
        return torch.cat([self.indices[:0], *(fold.held_out_indices for fold in self.folds)])

    def predict_held_out(self, candidate: Candidate) -> Tensor:
        """Return the out-of-fold logits (H, classes), in the order of `held_out_indices`."""

        def predict_fold(fold: Fold) -> Tensor:
            return candidate[fold.index + 1](self.points[fold.held_out_indices])

        return torch.cat([candidate[0](self.points[:0]), *map(predict_fold, self.folds)])

    def _add_candidate(self, name: str, classifiers: Candidate) -> None:
        scale = 1 / compute_deviation(classifiers[0](self.points))
        self.candidates[name] = [linear.sum_classifiers([x], [scale]) for x in classifiers]

    def _add_names(self) -> None:
        """Add the names as they are and centered on the pool, unless the labels refute them."""
        if self.names is None:
            return
        variants, is_labeled = {NAMES: self.names}, self.targets >= 0
        if self.has_labels:
            variants[CENTERED_NAMES] = self.names._replace(bias=-self.names(self.points).mean(0))
        else:  # nothing else corrects the text encoder's preference for some names
            uniform = self.points.new_full((self.class_count,), 1 / self.class_count)
            bias = align_distribution(self.names(self.pool), uniform, ALIGNMENT)
            variants[NAMES] = self.names._replace(bias=bias)
        for name, classifier in variants.items():
            logits = classifier(self.points[is_labeled])[:, self.label_counts > 0]
            labels = self.targets[is_labeled].unique(return_inverse=True)[1]
            if not self.has_labels or is_informative(logits, labels):
                self._add_candidate(name, [classifier] * len(self.label_sets))

    def _fit_regression(self, view: slice, labels: Tensor) -> LinearClassifier:
        """Fit a class-balanced regression, which is neutral on the classes without labels."""
        points = self.points[:, view]
        mean, scale = points.mean(0), points.var(0, correction=0).sum().clamp(min=1e-12).rsqrt()
        arguments = (points - mean) * scale, labels, self.class_count, REGRESSION_PENALTY
        weight, bias = linear.fit_logistic_regression(*arguments, is_balanced=True)
        is_known = labels[labels >= 0].bincount(minlength=self.class_count) > 0
        weight = (weight - weight[is_known].mean(0)) * is_known[:, None] * scale
        bias = (bias - bias[is_known].mean()) * is_known - weight @ mean
        padding = view.start, self.points.shape[1] - view.stop
        return LinearClassifier(F.pad(weight, padding), bias)

    def _fit_discriminant(
        self, classifier: LinearClassifier, labels: Tensor, prior: ClassPrior
    ) -> LinearClassifier:
        """Fit a discriminant to the predictions, after averaging them with their neighbors'."""
        axes, components, graph = self._joint_space
        logits = self._shift_classifier(classifier, prior, ALIGNMENT)(self.points)
        probabilities = clamp_labels(logits.softmax(1), labels)
        smoothed = F.normalize((probabilities + graph.diffuse_values(probabilities)) ** 2, p=1)
        weights = emphasize_labels(smoothed, labels)
        weight, bias = linear.fit_discriminant(components, weights, DISCRIMINANT_SHRINKAGE)
        weight = weight @ axes.T
        return LinearClassifier(weight, bias - weight @ self.points.mean(0))

    @cached_property
    def _joint_space(self) -> tuple[Tensor, Tensor, KnnGraph]:
        """The axes (D, size), the components (N, size) and the graph of all views together."""
        centered = self.points - self.points.mean(0)
        scales = centered.new_ones(centered.shape[1])
        for view in self.views.values():
            scales[view] = centered[:, view].square().sum(1).mean().clamp(min=1e-12).rsqrt()
        axes = scales[:, None] * compute_components(centered * scales, JOINT_SIZE)[1]
        components = centered @ axes
        return axes, components, build_knn_graph(F.normalize(components), self.neighbors)

    @property
    def _is_possible(self) -> Tensor:
        """A mask of the classes that have a label, or a name that is in use."""
        return (self.label_counts > 0) | bool(self.candidates.keys() & {NAMES, CENTERED_NAMES})

    def _combine_candidates(self, weights: Mapping[str, float]) -> Candidate:
        columns = zip(*self.candidates.values(), strict=True)
        sums = [linear.sum_classifiers(x, [weights[k] for k in self.candidates]) for x in columns]
        mask = self._is_possible
        return [
            LinearClassifier(x.weight * mask[:, None], x.bias.where(mask, IMPOSSIBLE_LOGIT))
            for x in sums
        ]

    def _estimate_prior(self, classifier: LinearClassifier) -> ClassPrior:
        return estimate_class_prior(classifier(self.pool), self.label_counts)

    def _shift_classifier(
        self, classifier: LinearClassifier, prior: ClassPrior, alignment: float
    ) -> LinearClassifier:
        shift = align_distribution(classifier(self.pool), prior.probabilities, alignment)
        return classifier._replace(bias=classifier.bias + shift.where(self._is_possible, 0))
