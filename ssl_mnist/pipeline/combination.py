"""The stage that joins a trained network and the frozen encoders, if its held-out labels gain."""

from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from ssl_mnist.config.schema import Config
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.ensemble.stacking import (
    compute_deviation,
    normalize_weights,
    stack_out_of_fold,
)
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.inference.frozen_branch import FrozenBranch
from ssl_mnist.pipeline.encoders import build_encoder, fit_ensemble
from ssl_mnist.propagation.cross_validation import OutOfFold
from ssl_mnist.propagation.linear import sum_classifiers

NETWORK, ENCODERS = "trained network", "frozen encoders"


class Combination(NamedTuple):
    classifier: Classifier
    out_of_fold: OutOfFold
    weights: dict[str, float]  # of each candidate, as fractions
    embeddings: Tensor  # of the training images, by the frozen encoders

    def add_logits(self, network_logits: Tensor, indices: Tensor) -> Tensor:
        """Return the combined logits of the training images at `indices`."""
        assert self.classifier.frozen_branch is not None
        return self.classifier.frozen_branch.add_logits(network_logits, self.embeddings[indices])


def add_frozen_branch(
    config: Config, classifier: Classifier, train: ImageSet, logits: Tensor, out_of_fold: OutOfFold
) -> Combination | None:
    """Add the ensemble of `config.frozen_features` to a network, which has `logits` on `train`.

    The pool is embedded only if, on the labeled images alone, the encoders are more accurate than
    the network's folds. Those are shorter runs, so weaker encoders would get too much weight.
    """
    labeled = train.take_subset(train.labeled_indices)
    encoder = build_encoder(config, config.frozen_features)
    embeddings = encoder.embed_images(labeled.images)
    trial = fit_ensemble(encoder, embeddings, labeled.labels, train.classes).out_of_fold
    if trial is None or trial.accuracy <= out_of_fold.accuracy:
        return None

    encoder = build_encoder(config, config.frozen_features)  # whose projection the pool fits
    embeddings = encoder.embed_images(train.images, config.trainer.enable_progress_bar)
    ensemble = fit_ensemble(encoder, embeddings, train.labels, train.classes)
    if ensemble.out_of_fold is None:
        return None
    candidates = {NETWORK: out_of_fold, ENCODERS: ensemble.out_of_fold}
    stack = stack_out_of_fold(candidates, ensemble.class_prior.probabilities)
    scale = stack.weights[ENCODERS] / compute_deviation(ensemble.classifier(embeddings))
    linear = sum_classifiers([ensemble.classifier], [scale])
    branch = FrozenBranch(encoder, linear, stack.weights[NETWORK] / compute_deviation(logits))
    weights = {name: x * stack.weights[ENCODERS] for name, x in ensemble.weights.items()}
    weights = normalize_weights(weights | {NETWORK: stack.weights[NETWORK]})
    combined = replace(classifier, frozen_branch=branch)
    return Combination(combined, stack.out_of_fold, weights, embeddings)
