"""Training labels that are probably wrong."""

from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.propagation.cross_validation import OutOfFold
from ssl_mnist.propagation.neighbors import search_top_k

NEIGHBOR_COUNT = 10
RULED_OUT_MASS = 0.12  # ÷ classes: just above the probability that label smoothing gives each class
MIN_MEDIAN_LABELS = 4  # per class, beside which a class with one label is a likely typo


class LabelIssue(NamedTuple):
    sample_index: int
    suggested_label: int
    agreement: float  # the mean of its probability and of the fraction of neighbors that have it


def find_label_issues(
    embeddings: Tensor,
    labels: Tensor,
    predictions: Tensor,
    class_count: int,
    out_of_fold: OutOfFold | None = None,
    is_independent: bool = False,
) -> list[LabelIssue]:
    """Find labels that both their nearest neighbors and cross-validation contradict.

    A network memorizes even a wrong label, so its prediction for the sample itself is not used.

    Args:
        embeddings: Unit vectors (N, D).
        labels: (N,), with −1 for an unlabeled sample.
        predictions: (N,), which give the neighbors' classes.
        class_count: The number of classes.
        out_of_fold: The more confident it is, the less neighbor support is required. Without it,
            the neighbors alone decide.
        is_independent: Whether `out_of_fold` comes from networks and not from `embeddings`. Ruling
            a label out then suffices, since self-training spreads a wrong label to its neighbors.

    Returns:
        The issues, by descending agreement.
    """
    indices = (labels >= 0).nonzero()[:, 0] if out_of_fold is None else out_of_fold.indices
    if not len(indices):
        return []
    predictions, targets = predictions.where(labels < 0, labels), labels[indices]
    count = min(NEIGHBOR_COUNT + 1, len(embeddings))
    neighbors = search_top_k(embeddings[indices], embeddings, count)[1][:, 1:]
    votes = embeddings.new_zeros(len(indices), class_count)
    votes.scatter_(1, predictions[neighbors], 1, reduce="add").div_(neighbors.shape[1])
    probabilities = votes if out_of_fold is None else out_of_fold.probabilities
    confidence, suggestions = probabilities.max(1)
    support = votes.gather(1, suggestions[:, None])[:, 0]
    self_confidence = probabilities.gather(1, targets[:, None])[:, 0]
    if is_independent:
        is_ruled_out = (self_confidence < RULED_OUT_MASS / class_count) & (confidence >= 0.5)
    else:
        is_ruled_out = (self_confidence < 0.005) & (confidence >= 0.9) & (support >= 0.5)
    is_issue = ((support >= 0.75) & (confidence >= 0.75) | is_ruled_out) & (suggestions != targets)
    # A class with fewer samples than NEIGHBOR_COUNT is outvoted even where its label is correct.
    is_issue &= predictions.bincount(minlength=class_count)[targets] > NEIGHBOR_COUNT
    agreement = (support + confidence) / 2
    columns = (column[is_issue].tolist() for column in (indices, suggestions, agreement))
    return sorted(map(LabelIssue, *columns, strict=True), key=lambda issue: -issue.agreement)


def find_singleton_labels(labels: Tensor) -> list[int]:
    """Return the indices that are their class's only label, if most classes have several."""
    counts = labels[labels >= 0].bincount()
    if not len(counts) or counts.float().quantile(0.5) < MIN_MEDIAN_LABELS:
        return []
    return torch.isin(labels, (counts == 1).nonzero()).nonzero()[:, 0].tolist()
