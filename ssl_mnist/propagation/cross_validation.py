"""Stratified, grouped k-fold cross-validation of any semi-supervised classifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.propagation.neighbors import DUPLICATE_DISTANCE, find_nearest_neighbors, search_top_k

MIN_HELD_OUT_LABELS = 10  # with fewer, a cross-validated accuracy is not used
# The near-duplicate threshold, as a fraction of the mean distance within a class. Tuned on video
# frames of traffic signs.
NEAR_DUPLICATE_RATIO = 0.4
MAX_DUPLICATE_RANK = 5  # a near-duplicate is among this many nearest neighbors
MAX_HOPS = 3  # longer chains of near-duplicates would merge a whole class
MAX_COMPARISONS = 20_000_000  # of labeled with unlabeled embeddings

type Predictor = Callable[[Tensor | slice], Tensor]  # from sample indices to probabilities


@dataclass(frozen=True, eq=False)
class Fold:
    index: int
    held_out_indices: Tensor
    train_labels: Tensor  # (N,), with the held-out labels set to −1


class OutOfFold(NamedTuple):
    """The predictions for H labeled samples, each made while its label was held out."""

    indices: Tensor  # (H,)
    labels: Tensor  # (H,)
    probabilities: Tensor  # (H, classes)
    first_fold_predictions: Tensor  # (N,), of the first fold's model for every sample

    @property
    def is_correct(self) -> Tensor:
        return self.probabilities.argmax(1) == self.labels

    @property
    def accuracy(self) -> float:
        return float(self.is_correct.float().mean())


def split_folds(embeddings: Tensor, labels: Tensor, fold_count: int = 5) -> list[Fold]:
    """Assign the labels to at most `fold_count` folds, round-robin within each class.

    Near-duplicates share a fold, since a label would leak through its duplicate. A class's only
    group of labels is never held out.
    """
    indices = (labels >= 0).nonzero()[:, 0]
    if len(indices) < 2:
        return []
    indices = indices[labels[indices].argsort(stable=True)]
    stride = 1 + len(indices) * len(labels) // MAX_COMPARISONS
    pool = embeddings[::stride][labels[::stride] < 0]
    roots = _group_near_duplicates(embeddings[indices], labels[indices], pool)
    roots, groups = roots.unique(return_inverse=True)
    group_labels = labels[indices[roots]]
    can_hold_out = group_labels.bincount()[group_labels] > 1
    assignments = ((can_hold_out.cumsum(0) - 1) % fold_count).where(can_hold_out, -1)[groups]
    parts = (indices[assignments == index] for index in range(int(assignments.max()) + 1))
    return [Fold(index, part, labels.index_fill(0, part, -1)) for index, part in enumerate(parts)]


def cross_validate(
    fit: Callable[[Fold], Predictor], folds: Sequence[Fold], labels: Tensor
) -> OutOfFold | None:
    """Fit a classifier on each fold's `train_labels`, and predict its held-out samples.

    Returns:
        The out-of-fold predictions, or None if `folds` is empty.
    """
    if not folds:
        return None
    parts = []
    for fold in folds:
        predict = fit(fold)
        parts.append(predict(fold.held_out_indices))
        if fold is folds[0]:
            predictions = predict(slice(None)).argmax(1)
    indices = torch.cat([fold.held_out_indices for fold in folds])
    return OutOfFold(indices, labels[indices], torch.cat(parts), predictions)


def _group_near_duplicates(embeddings: Tensor, labels: Tensor, pool: Tensor) -> Tensor:
    """Return the lowest index among each labeled sample's near-duplicates, itself included."""
    rank = MAX_DUPLICATE_RANK
    similarities, neighbors = find_nearest_neighbors(embeddings, min(rank, len(labels) - 1))
    radius = embeddings.new_tensor(NEAR_DUPLICATE_RATIO * _compute_class_spread(embeddings, labels))
    if len(pool) >= rank:
        radius = radius.minimum(1 - search_top_k(embeddings, pool, rank)[0][:, -1:])
    is_near = 1 - similarities <= radius.clamp(min=DUPLICATE_DISTANCE)
    is_linked = is_near & (labels[neighbors] == labels[:, None])
    edges = torch.stack([is_linked.nonzero()[:, 0], neighbors[is_linked]])
    sources, targets = edges.flatten(), edges.flip(0).flatten()
    roots = torch.arange(len(labels), device=labels.device)
    for _ in range(MAX_HOPS):
        roots = roots.scatter_reduce(0, targets, roots[sources], "amin")
    return roots


def _compute_class_spread(embeddings: Tensor, labels: Tensor) -> float:
    """Return the mean cosine distance over pairs of one class, from the class sums."""
    counts = labels.bincount()
    sums = embeddings.new_zeros(len(counts), embeddings.shape[1]).index_add_(0, labels, embeddings)
    pair_count = (counts * (counts - 1)).sum().clamp(min=1)
    return float(1 - (sums.square().sum() - len(embeddings)) / pair_count)
