"""Recognizing a run's labeled images, to exclude them from scores and to return their labels."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.base.progress import ProgressBar
from ssl_mnist.config.plugins import import_stored_target
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.io.collection import MAX_CHUNK_IMAGES, ImageCollection
from ssl_mnist.preprocessing.near_duplicates import compute_signatures, find_near_duplicates


class LabeledImageIndex(NamedTuple):
    """Recognizes a run's labeled training images, and re-encoded copies, by their pixels."""

    digests: Tensor
    signatures: Tensor | None = None  # of `near_duplicates`; without them, only exact copies match
    digest_function: str | None = None  # a registry name, if not `ImageSet.compute_digests`
    labels: list[str] | None = None  # the class name of each image
    content_keys: list[str] | None = None  # a hash of each image's file, which needs no decoding

    @classmethod
    def from_images(cls, images: ImageSet) -> LabeledImageIndex:
        """Index the labeled ones among `images`. Built-in images get no signatures."""
        labeled = images.take_subset(images.labeled_indices)
        digests, labels = labeled.compute_digests(), [images.classes[i] for i in labeled.labels]
        if isinstance(labeled.images, Tensor):
            return cls(digests, labels=labels)
        keys = _compute_content_keys(labeled.images)
        return cls(digests, compute_signatures(labeled.images), labels=labels, content_keys=keys)

    def compute_digests(self, images: ImageSet) -> Tensor:
        """Hash `images` as the indexed images were hashed. An unreadable one matches nothing."""
        name = self.digest_function
        return import_stored_target(name)(images) if name else images.compute_digests(strict=False)

    def find_matches(self, images: ImageSet) -> Tensor:
        """Return a mask (N,) of the `images` that are in the index."""
        is_match = torch.isin(self.compute_digests(images), self.digests)
        if self.signatures is not None:
            is_match |= find_near_duplicates(images.collection, self.signatures)
        return is_match

    def find_labels(self, images: ImageCollection) -> dict[int, str]:
        """Return the class names of the `images` that have an indexed image's pixels, by index.

        A near-duplicate is not matched, because it may be a similar image of another class.
        """
        if not self.labels:
            return {}
        if self.content_keys and images.is_file(0):
            # The training files themselves have cached embeddings, so decoding would dominate.
            keys = _compute_content_keys(images)
            if set(self.content_keys) <= set(keys):
                return _join_labels(keys, self.content_keys, self.labels)
        digests: list[int] = []
        with ProgressBar("matching labels", len(images), "image", True, delay=2) as bar:
            for indices in batched(range(len(images)), MAX_CHUNK_IMAGES, strict=False):
                digests += images.compute_digests(indices, strict=False).tolist()
                bar.update(len(indices))
        return _join_labels(digests, self.digests.tolist(), self.labels)

    def exclude_matches(self, images: ImageSet) -> tuple[ImageSet | None, int]:
        """Return the labeled `images` that are not in the index (or None), and how many are."""
        labeled = images.take_subset(images.labeled_indices)
        is_match = self.find_matches(labeled)
        remaining = None if is_match.all() else labeled.take_subset((~is_match).nonzero()[:, 0])
        return remaining, int(is_match.sum())


def _compute_content_keys(images: ImageCollection) -> list[str]:
    return [key.hex() for key in images.compute_content_keys()]


def _join_labels[Key](
    queries: Sequence[Key], keys: Sequence[Key], labels: Sequence[str]
) -> dict[int, str]:
    """Look up each query's label. Identical images with conflicting labels have none."""
    labels_by_key = defaultdict(set)
    for key, label in zip(keys, labels, strict=True):
        labels_by_key[key].add(label)
    unique = {key: names.pop() for key, names in labels_by_key.items() if len(names) == 1}
    return {index: unique[key] for index, key in enumerate(queries) if key in unique}
