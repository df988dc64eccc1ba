"""Alternating diffusion and sharpening, so that each cluster converges to one class."""

from torch import Tensor

from ssl_mnist.propagation.class_codes import ClassCodes
from ssl_mnist.propagation.graph import KnnGraph


def diffuse_and_sharpen(
    graph: KnnGraph, probabilities: Tensor, labels: Tensor, rounds: int, balanced: bool = False
) -> Tensor:
    """Return the probabilities after `rounds` of ten diffusion steps, sharpened in between.

    The last operation is a diffusion, which leaves them soft at cluster boundaries. `balanced`
    enforces equal class sizes, which is valid only if they are equal.
    """
    if not rounds:
        return balance_classes(probabilities) if balanced else probabilities
    codes = ClassCodes(probabilities.shape[1], labels.device)
    indices = (labels >= 0).nonzero()[:, 0]
    coded, coded_labels = codes.encode(probabilities), codes.encode_labels(labels[indices])
    for round_index in range(rounds):
        coded = sharpen_probabilities(coded) if round_index else coded
        coded = balance_classes(coded) if balanced else coded
        for _ in range(10):
            coded = graph.diffuse_values(coded).index_copy_(0, indices, coded_labels)
    refined = codes.decode(balance_classes(coded) if balanced else coded)
    return _restore_collapsed_classes(probabilities, refined, labels)


def sharpen_probabilities(probabilities: Tensor) -> Tensor:
    """Return the probabilities at temperature 1/3."""
    cubed = (probabilities + 1e-4).pow_(3)
    return cubed.div_(cubed.sum(-1, keepdim=True))


def balance_classes(probabilities: Tensor) -> Tensor:
    """Return the probabilities after Sinkhorn scaling toward equal mass in every class."""
    for _ in range(30):
        probabilities = probabilities / probabilities.mean(0).clamp(min=1e-12)
        probabilities /= probabilities.sum(-1, keepdim=True)
    return probabilities


def _restore_collapsed_classes(before: Tensor, after: Tensor, labels: Tensor) -> Tensor:
    """Undo the refinement for each class that lost over half of its unlabeled samples.

    Diffusion shrinks small classes. One with far fewer labels than the others is assumed to be
    rare, and may shrink: Poisson learning assigns samples to every class, even to an absent one.
    """
    is_unlabeled, predictions = labels < 0, before.argmax(1)
    size_before, size_after, label_counts = (
        classes.bincount(minlength=before.shape[1])
        for classes in (
            predictions[is_unlabeled],
            after.argmax(1)[is_unlabeled],
            labels[labels >= 0],
        )
    )
    is_collapsed = (2 * size_after < size_before) & (2 * label_counts >= label_counts.median())
    is_restored = is_collapsed[predictions] & is_unlabeled
    return after.index_put_((is_restored,), before[is_restored])
