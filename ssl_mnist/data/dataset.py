"""Images with their labels, either as tensors or as files that are not yet decoded."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.base.progress import ProgressBar
from ssl_mnist.io.collection import ImageCollection, make_read_error
from ssl_mnist.io.intensity_scale import IntensityScale
from ssl_mnist.preprocessing.normalization import normalize_images

type Images = Tensor | ImageCollection  # a tensor is already preprocessed: uint8 (N, C, H, W)
TENSOR_BATCH_SIZE = 1024


class DecodedBatch(NamedTuple):
    indices: list[int]  # of the images that could be read
    values: Tensor  # one row for each
    failures: list[str]  # a message for each of the others

    def require_complete(self) -> Tensor:
        """Return the values, or raise a UserError that names the unreadable files."""
        if self.failures or not self.indices:
            raise make_read_error(self.failures or ["There are no images."])
        return self.values


class ImageSet(NamedTuple):
    images: Images
    labels: Tensor  # (N,) indices into `classes`, with −1 for an unlabeled image
    classes: list[str]

    @classmethod
    def from_collection(cls, collection: ImageCollection, classes: Sequence[str] = ()) -> ImageSet:
        """Encode the labels. Those that are not in `classes` become further classes, after them."""
        classes = [*classes, *sort_class_names(set(collection.labels) - {"", *classes})]
        class_indices = {name: index for index, name in enumerate(classes)}
        labels = torch.tensor([class_indices.get(label, -1) for label in collection.labels])
        return cls(collection, labels, classes)

    @property
    def labeled_indices(self) -> Tensor:
        return (self.labels >= 0).nonzero()[:, 0]

    @property
    def collection(self) -> ImageCollection:
        """The images as a collection, in which built-in ones are named by their indices."""
        if isinstance(self.images, ImageCollection):
            return self.images
        return ImageCollection.from_array(self.images.permute(0, 2, 3, 1).numpy())

    def with_scale(self, scale: IntensityScale | None) -> ImageSet:
        """Return the set with its files or arrays decoded in `scale`."""
        return self._replace(images=apply_scale(self.images, scale))

    def take_subset(self, indices: Tensor) -> ImageSet:
        """Return the images at `indices`, in that order."""
        images = take_images(self.images, indices.tolist())
        return ImageSet(images, self.labels[indices], self.classes)

    def compute_digests(self, strict: bool = True) -> Tensor:
        """Return an int64 hash (N,) of each image's pixels, which identifies it under any name."""
        digests = self.collection.compute_digests(strict=strict) if len(self.labels) else None
        return self.labels if digests is None else torch.tensor(digests)

    def compute_fingerprint(self) -> str:
        """Return the SHA-256 of all images, labels and class names."""
        digest = hashlib.sha256(self.labels.contiguous().numpy().data)
        digest.update(repr(self.classes).encode())
        if isinstance(self.images, ImageCollection):
            digest.update(b"".join(self.images.compute_content_keys()))
        else:
            digest.update(self.images.contiguous().numpy().data)
        return digest.hexdigest()


def apply_scale(images: Images, scale: IntensityScale | None) -> Images:
    """Return a collection that decodes in `scale`. A tensor is already preprocessed."""
    return (
        images if isinstance(images, Tensor) or images.scale == scale else images.with_scale(scale)
    )


def take_images(images: Images, indices: Sequence[int]) -> Images:
    """Return the images at `indices`, in that order."""
    return images[list(indices)] if isinstance(images, Tensor) else images.take_subset(indices)


def join_batches(batches: Sequence[DecodedBatch]) -> tuple[list[int], list[Tensor], list[str]]:
    """Return the indices that all batches have, each batch's values there, and the failures."""
    indices = sorted(set.intersection(*(set(batch.indices) for batch in batches)))
    masks = (torch.isin(torch.tensor(x.indices), torch.tensor(indices)) for x in batches)
    values = [batch.values[mask] for batch, mask in zip(batches, masks, strict=True)]
    return indices, values, list(dict.fromkeys(x for batch in batches for x in batch.failures))


def sort_class_names(names: Iterable[str]) -> list[str]:
    """Sort class names, with numbers in numeric order."""
    return sorted(names, key=lambda name: (len(name) * name.isdecimal(), name))


def preprocess_batches(
    images: Images, image_format: ImageFormat, indices: Sequence[int] | None = None
) -> Iterator[DecodedBatch]:
    """Yield uint8 images (N, C, H, W) in batches. `indices` selects among a collection's."""
    if isinstance(images, Tensor):
        for batch in torch.arange(len(images)).split(TENSOR_BATCH_SIZE):
            yield DecodedBatch(batch.tolist(), images[batch], [])
        return
    for chunk in images.iterate_chunks(indices):
        values = normalize_images(chunk.images, image_format)
        yield DecodedBatch(chunk.indices, values, chunk.failures)


def preprocess_images(
    images: Images, image_format: ImageFormat, show_progress: bool = False
) -> Tensor:
    """Return uint8 images (N, C, H, W), or raise a UserError that names the unreadable files."""
    return preprocess_readable(images, image_format, show_progress).require_complete()


def preprocess_readable(
    images: Images, image_format: ImageFormat, show_progress: bool = False
) -> DecodedBatch:
    """Return the readable images as uint8 (N, C, H, W)."""
    if isinstance(images, Tensor):
        return DecodedBatch(list(range(len(images))), images, [])
    return concatenate_batches(preprocess_batches(images, image_format), len(images), show_progress)


def concatenate_batches(
    batches: Iterable[DecodedBatch], count: int, show_progress: bool
) -> DecodedBatch:
    """Concatenate the batches of `count` images, in a preallocated tensor."""
    indices: list[int] = []
    values, failures = torch.empty(0), []
    with ProgressBar("reading", count, "image", show_progress, delay=2) as bar:
        for batch in batches:
            if batch.indices:
                values = (
                    values if indices else batch.values.new_empty(count, *batch.values.shape[1:])
                )
                values[len(indices) :][: len(batch.indices)] = batch.values
            indices += batch.indices
            failures += batch.failures
            bar.update(len(batch.indices) + len(batch.failures))
    return DecodedBatch(indices, values[: len(indices)], failures)
