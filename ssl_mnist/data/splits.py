"""Splitting a source into a few labeled images, an unlabeled pool and the evaluation sets."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.seeding import Stream, draw_permutation
from ssl_mnist.data.dataset import DecodedBatch, ImageSet
from ssl_mnist.data.leakage import LabeledImageIndex
from ssl_mnist.data.sources import Source
from ssl_mnist.io.collection import make_read_error

type Count = int | Literal["all"]

# More unreadable images than both of these indicate a wrong format or a failed copy.
MAX_UNREADABLE_FRACTION, MAX_UNREADABLE_COUNT = 0.05, 10


class Split(NamedTuple):
    source: Source
    fingerprints: dict[str, str]  # of the source's train and test parts; independent of the seed
    train: ImageSet  # with the sampled labels alone
    source_indices: Tensor  # (N,), each training image's index in the source
    hidden_labels: Tensor  # (N,), the labels removed from the pool, for monitoring only; or −1
    labeled_images: LabeledImageIndex
    test: ImageSet | None
    val: ImageSet | None
    excluded_count: int  # test images that are labeled training images
    read_failures: Sequence[str] = ()  # of the unlabeled images that were skipped

    @property
    def fingerprint(self) -> str:
        return "-".join(fingerprint[:16] for fingerprint in self.fingerprints.values())

    def skip_unreadable(self, decoded: DecodedBatch) -> Split:
        """Return the split without the training images that are missing from `decoded`.

        Raises:
            UserError: If one of them is labeled, or if there are too many.
        """
        if not decoded.failures:
            return self
        indices = torch.tensor(decoded.indices, dtype=torch.long)
        train = self.train.take_subset(indices)
        limit = max(int(MAX_UNREADABLE_FRACTION * len(self.hidden_labels)), MAX_UNREADABLE_COUNT)
        if (count := len(decoded.failures)) > limit:
            summary = f"{count:,} training images are unreadable; at most {limit:,} are skipped."
            raise make_read_error([summary, *decoded.failures])
        if not len(indices) or len(train.labeled_indices) < len(self.train.labeled_indices):
            raise make_read_error(decoded.failures)
        return self._replace(
            train=train,
            source_indices=self.source_indices[indices],
            hidden_labels=self.hidden_labels[indices],
            read_failures=decoded.failures,
        )


def split_source(
    source: Source, label_count: Count, pool_size: Count, seed: int, is_balanced: bool = True
) -> Split:
    """Keep `label_count` labels, hide the rest, and keep `pool_size` of the unlabeled images."""
    full = source.train
    indices = sample_labeled_indices(full.labels, label_count, seed, is_balanced)
    labels = torch.full_like(full.labels, -1).index_copy_(0, indices, full.labels[indices])
    source_indices = sample_pool_indices(labels, pool_size, seed)
    train = full._replace(labels=labels)
    if len(source_indices) < len(labels):
        train = train.take_subset(source_indices)
    hidden_labels = full.labels.masked_fill(labels >= 0, -1)[source_indices]
    index = LabeledImageIndex.from_images(train)
    test, val, excluded_count = source.test, source.val, 0
    if not source.is_built_in:
        test, excluded_count = index.exclude_matches(test) if test else (None, 0)
        val = val and index.exclude_matches(val)[0]
    parts = {"train": full, "test": source.test}
    fingerprints = {name: part.compute_fingerprint() for name, part in parts.items() if part}
    return Split(
        source, fingerprints, train, source_indices, hidden_labels, index, test, val, excluded_count
    )


def sample_labeled_indices(
    labels: Tensor, count: Count, seed: int, is_balanced: bool = True
) -> Tensor:
    """Sample `count` labeled indices, at random or round-robin until each class is exhausted.

    The order does not depend on `count`, so a smaller sample is a subset of a larger one.
    """
    order = draw_permutation(len(labels), seed, Stream.LABEL_SPLIT)
    order = order[labels[order] >= 0]
    if count == "all":
        return order
    classes, ranks = labels[order].unique(), torch.empty_like(order)
    if not (min_count := len(classes) if is_balanced else 1) <= count <= len(order):
        raise UserError(
            f"labels={count} is out of range: the data has {len(classes)} classes and "
            f"{len(order):,} labels. Expected {min_count} to {len(order)}, or all."
        )
    if not is_balanced:
        return order[:count]
    for label in classes:
        is_member = labels[order] == label
        ranks[is_member] = torch.arange(int(is_member.sum()))
    return order[ranks.argsort(stable=True)[:count]]


def sample_pool_indices(labels: Tensor, count: Count, seed: int) -> Tensor:
    """Return the labeled indices and `count` unlabeled ones, in ascending order."""
    if count == "all":
        return torch.arange(len(labels))
    order = draw_permutation(len(labels), seed, Stream.POOL_SPLIT)
    pool, labeled = order[labels[order] < 0], order[labels[order] >= 0]
    if count > len(pool):
        raise UserError(
            f"unlabeled={count} is out of range: {len(pool):,} images remain beside the "
            f"{len(labeled):,} labeled ones. Expected 0 to {len(pool)}, or all."
        )
    return torch.cat([labeled, pool[:count]]).sort().values
