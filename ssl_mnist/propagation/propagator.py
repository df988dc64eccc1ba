"""`LabelPropagator`: from a few labels to class probabilities for every sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.config.schema import Refinement
from ssl_mnist.propagation import cross_validation
from ssl_mnist.propagation.class_codes import MAX_UNCODED_CLASSES, ClassCodes
from ssl_mnist.propagation.cross_validation import Fold, OutOfFold, Predictor
from ssl_mnist.propagation.graph import KnnGraph, build_knn_graph
from ssl_mnist.propagation.poisson import solve_poisson
from ssl_mnist.propagation.refinement import apply_refinement, clamp_labels

MAX_VALIDATED_NODES = 20_000  # in a larger graph, only Poisson learning is cross-validated
SELECTION_SAMPLE_SIZE = 10_000  # nodes of a larger graph on which the refinement is selected
MIN_Z_SCORE = 1.3  # of McNemar's test between two refinements: a false-positive rate of 10%


class Propagation(NamedTuple):
    probabilities: Tensor  # (N, classes); one-hot for labeled samples
    out_of_fold: OutOfFold | None  # None if no label can be held out
    is_refinement_validated: bool  # whether `out_of_fold` includes the refinement
    refinement: Refinement
    graph: KnnGraph  # of the embeddings
    refined_graph: KnnGraph  # the refinement's second graph if it has one, and otherwise `graph`


@dataclass(frozen=True)
class LabelPropagator:
    """Poisson learning on a k-NN graph, followed by a refinement, with cross-validation.

    Args:
        neighbors: The k of the graph.
        refinements: The first is applied, unless another is significantly more accurate on
            held-out labels. With none, propagation is fast enough for interactive labeling.
    """

    neighbors: int
    refinements: Sequence[Refinement] = ()

    def build_graph(self, embeddings: Tensor) -> KnnGraph:
        """Build the graph, which does not depend on the labels and can be reused."""
        return build_knn_graph(embeddings, self.neighbors)

    def propagate_labels(
        self, embeddings: Tensor, labels: Tensor, class_count: int, *graphs: KnnGraph
    ) -> Propagation:
        """Propagate the labels.

        Args:
            embeddings: Unit vectors (N, D).
            labels: (N,), with −1 for an unlabeled sample.
            class_count: The number of classes.
            graphs: The graph of `embeddings`, if it is already built, and optionally one more of
                the same nodes, with which Poisson learning's result is averaged.
        """
        graph, *other_graphs = graphs or [self.build_graph(embeddings)]
        is_small = len(labels) <= MAX_VALIDATED_NODES and class_count <= MAX_UNCODED_CLASSES
        is_validated = is_small and bool(self.refinements)
        folds = cross_validation.split_folds(embeddings, labels, 5 if is_validated else 3)
        label_sets = torch.stack([labels, *(fold.train_labels for fold in folds)], 1)
        codes = ClassCodes(class_count, labels.device)
        coded = solve_poisson(graph, label_sets, codes)  # column 0 has all the labels
        for other_graph in other_graphs:
            coded.lerp_(solve_poisson(other_graph, label_sets, codes), 0.5)

        def refine_column(refinement: Refinement, column: int) -> tuple[Tensor, KnnGraph]:
            initial = codes.decode(coded[:, column]).contiguous()
            return apply_refinement(refinement, graph, embeddings, label_sets[:, column], initial)

        def fit_fold(refinement: Refinement | None, fold: Fold) -> Predictor:
            if refinement is None:
                return lambda indices: codes.decode(coded[indices, fold.index + 1])
            return refine_column(refinement, fold.index + 1)[0].__getitem__

        validate = partial(cross_validation.cross_validate, folds=folds, labels=labels)
        if is_validated:
            refinement, *alternatives = self.refinements
            out_of_fold = validate(partial(fit_fold, refinement))
            for alternative in alternatives:
                result = validate(partial(fit_fold, alternative))
                if result and out_of_fold and _is_significantly_better(result, out_of_fold):
                    refinement, out_of_fold = alternative, result
        else:
            refinement = self._select_refinement(embeddings, labels, class_count)
            out_of_fold = validate(partial(fit_fold, None))
        probabilities, last_graph = refine_column(refinement, 0)
        clamp_labels(probabilities, labels)
        return Propagation(probabilities, out_of_fold, is_validated, refinement, graph, last_graph)

    def _select_refinement(
        self, embeddings: Tensor, labels: Tensor, class_count: int
    ) -> Refinement:
        """Select a refinement where cross-validating each one on the whole graph is too slow."""
        first, *alternatives = self.refinements or [Refinement()]
        if class_count > MAX_UNCODED_CLASSES:  # the discriminant cannot use class codes
            return first.replace(discriminant=min(first.discriminant, 1))
        if not alternatives:
            return first
        order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
        order = order.to(labels.device)
        sample = order[(labels[order] < 0).byte().argsort(stable=True)]  # labeled samples first
        sample = sample[: min(SELECTION_SAMPLE_SIZE, MAX_VALIDATED_NODES)]
        return self.propagate_labels(embeddings[sample], labels[sample], class_count).refinement


def _is_significantly_better(result: OutOfFold, baseline: OutOfFold) -> bool:
    """Apply McNemar's test to the held-out labels on which only one of the two is correct."""
    differences = result.is_correct.float() - baseline.is_correct.float()
    return bool(differences.sum() > MIN_Z_SCORE * torch.sqrt(differences.abs().sum() + 1))
