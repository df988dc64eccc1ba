"""A lazily decoded collection of images from any source, with their names and labels."""

import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.bands import describe_bands
from ssl_mnist.io.directories import list_directory
from ssl_mnist.io.image_array import ImageArray
from ssl_mnist.io.image_files import has_generic_bands
from ssl_mnist.io.in_memory import Pixels, convert_python_images
from ssl_mnist.io.intensity_scale import IntensityScale
from ssl_mnist.io.labels import parse_labels
from ssl_mnist.io.names import NameIndex
from ssl_mnist.io.samples import Alpha
from ssl_mnist.io.scaling import convert_images, find_bands

MAX_CHUNK_IMAGES = 500  # the maximum number of images in a chunk
CHUNK_VALUES = 32 << 20  # pixels times channels: about 30 reduced photographs
MAX_LISTED_FAILURES = 20  # in one error message
BAND_SAMPLE_SIZE = 32  # the number of images that `with_scale` inspects for unused bands

type Indices = Iterable[int]
type _Batch = tuple[Sequence[int], ImageArray]  # the images' indices and their samples


class ImageChunk(NamedTuple):
    """Consecutively decoded images.

    Attributes:
        indices: The collection's indices of the images that could be decoded.
        images: Those images, each (H, W, C). Those of an array are usually one (N, H, W, C).
        failures: An error message for each image that could not be decoded.
    """

    indices: list[int]
    images: Sequence[np.ndarray]
    failures: list[str]


@dataclass(frozen=True, eq=False)
class ImageCollection:
    """Named and optionally labeled images. Files are decoded on demand.

    A method's `indices` selects images, and defaults to all of them.

    Attributes:
        names: Each image's path relative to its directory, or its index in an array.
        labels: Each image's class name, or "" if it is unlabeled.
        pixels: The arrays or the file paths.
        notes: Messages for the user about how the input was interpreted.
        scale: The intensity scale of the decoded images. If None, each file or array has its own.
    """

    names: Sequence[str] = field(repr=False)
    labels: Sequence[str] = field(repr=False)
    pixels: Pixels = field(repr=False)
    notes: Sequence[str] = ()
    scale: IntensityScale | None = None

    @classmethod
    def from_array(cls, images: np.ndarray, labels: Any = None, source: object = "X") -> Self:
        """Return the images of one array, named by index. Errors refer to it as `source`."""
        pixels = ImageArray.from_array(images, source)
        return cls(_make_index_names(pixels), parse_labels(len(pixels), labels, source), pixels)

    @classmethod
    def from_files(cls, paths: Sequence[Path | str]) -> Self:
        """Return unlabeled image files, named by their paths."""
        names = [str(path) for path in paths]
        return cls(names, [""] * len(names), list(names))

    @classmethod
    def from_directory(cls, directory: Path) -> tuple[Self, list[str]]:
        """Return all images under `directory`, and the split of each: train, val or test."""
        names, labels, splits, notes = list_directory(directory)
        prefix = "" if directory == Path() else f"{directory}{os.sep}"
        return cls(names, labels, [prefix + name for name in names], notes), splits

    @classmethod
    def from_python(cls, X: Any, y: Any = None, *, is_batch: bool = False) -> Self:
        """Convert the arguments of the Python API.

        Args:
            X: An array, an iterable of images or paths, a one-column table of paths, one image or
                path, or a directory.
            y: A label for each image.
            is_batch: Whether the first axis is known to index images, which `y` also implies. A
                64×64 array, for example, may be one image or 64 flattened squares.

        Raises:
            UserError: If `X` is empty, invalid or ambiguous, or `y` does not match it.
        """
        if not isinstance(X, str | os.PathLike):
            pixels = convert_python_images(X, is_batch or y is not None)
            images = cls(_make_index_names(pixels), [""] * len(pixels), pixels)
        else:
            path = Path(X)
            images = cls.from_directory(path)[0] if path.is_dir() else cls.from_files([path])
        if not images:
            raise UserError("X contains no images.")
        return images if y is None else replace(images, labels=parse_labels(len(images), y, "y"))

    @classmethod
    def concatenate_collections(cls, collections: Sequence[Self]) -> Self:
        """Return the images of all `collections`, in order. They may have at most one scale."""
        if len(collections) == 1:
            return collections[0]
        scales = {collection.scale for collection in collections} - {None}
        if len(scales) > 1:
            raise ValueError(f"Cannot concatenate collections with different scales: {scales}.")
        return cls(
            [name for collection in collections for name in collection.names],
            [label for collection in collections for label in collection.labels],
            _concatenate_pixels([collection.pixels for collection in collections]),
            list(dict.fromkeys(note for collection in collections for note in collection.notes)),
            next(iter(scales), None),
        )

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def name_index(self) -> NameIndex:
        """The lookup from a name in a label file to an image index."""
        return NameIndex(self.names, self.get_path)

    def take_subset(self, indices: Indices) -> Self:
        """Return the images at `indices`, in that order."""
        indices = self._list_indices(indices)
        names, labels = [self.names[i] for i in indices], [self.labels[i] for i in indices]
        if isinstance(self.pixels, ImageArray):
            return replace(
                self, names=names, labels=labels, pixels=self.pixels.take_subset(indices)
            )
        return replace(self, names=names, labels=labels, pixels=[self.pixels[i] for i in indices])

    def with_scale(self, scale: IntensityScale | None) -> Self:
        """Return the collection decoded in `scale`, with a note if it is not plain gray or RGB."""
        note = self._describe_bands(scale) if scale else None
        notes = [*self.notes, note] if note and note not in self.notes else self.notes
        return replace(self, scale=scale, notes=notes)

    def get_item(self, index: int) -> str | ImageArray:
        """Return the image's path, or its stored samples as an array of length 1."""
        return _get_item(self.pixels, index)

    def is_file(self, index: int) -> bool:
        """Return whether the image is a file, as opposed to an element of an array."""
        return isinstance(self.pixels, list) and isinstance(self.pixels[index], str)

    def get_path(self, index: int) -> Path | None:
        """Return the image's file, or None if it is an element of an array."""
        item = self.get_item(index)
        return Path(item) if isinstance(item, str) else None

    def iterate_chunks(self, indices: Indices | None = None) -> Iterator[ImageChunk]:
        """Decode the images in chunks of bounded memory. Unreadable images do not raise."""
        for batches, failures in _iterate_batches(self.pixels, self._list_indices(indices)):
            decoded_indices, images = [], []
            for batch_indices, array in batches:
                converted, reasons = convert_images(array, self.scale)
                for offset, index in enumerate(batch_indices):
                    if offset in reasons:
                        source = self.get_path(index) or f"image {self.names[index]}"
                        failures.append(f"Cannot read {source}. {reasons[offset]}")
                    else:
                        decoded_indices.append(index)
                images.append(converted)
            is_array = isinstance(self.pixels, ImageArray)
            chunk_images: Any = images[0] if is_array else list(itertools.chain(*images))
            yield ImageChunk(decoded_indices, chunk_images, failures)

    def read_images(self, indices: Indices | None = None) -> list[np.ndarray]:
        """Return the decoded images (H, W, C), or raise a UserError that names unreadable ones."""
        chunks = list(self.iterate_chunks(indices))
        if failures := [failure for chunk in chunks for failure in chunk.failures]:
            raise make_read_error(failures)
        return [image for chunk in chunks for image in chunk.images]

    def compute_digests(self, indices: Indices | None = None, strict: bool = True) -> np.ndarray:
        """Return an int64 hash of each image's samples, equal for all its lossless encodings.

        The hash does not depend on `scale`. An unreadable file raises a UserError or, unless
        `strict`, gets the hash 0.
        """
        indices, failures = self._list_indices(indices), []
        digests = dict.fromkeys(indices, bytes(8))
        for batches, chunk_failures in _iterate_batches(self.pixels, indices):
            for batch_indices, array in batches:
                for index, content in zip(batch_indices, array.serialize_images(), strict=True):
                    digests[index] = hashlib.sha256(content).digest()[:8]
            failures += chunk_failures
        if failures and strict:
            raise make_read_error(failures)
        return np.frombuffer(bytearray().join(digests[index] for index in indices), "<i8")

    def compute_content_keys(self, indices: Indices | None = None) -> list[bytes]:
        """Return a 16-byte cache key of each image's stored content, without decoding it."""
        return [_hash_content(self.get_item(i)) for i in self._list_indices(indices)]

    def _list_indices(self, indices: Indices | None) -> list[int]:
        return list(range(len(self)) if indices is None else map(int, indices))

    def _describe_bands(self, scale: IntensityScale) -> str | None:
        if scale.bands is not None:
            return describe_bands(scale.bands, scale.band_count)
        for item in map(self.get_item, range(0, len(self), len(self) // BAND_SAMPLE_SIZE + 1)):
            with suppress(UserError):  # an unreadable file is reported when it is decoded
                if not _has_generic_bands(item):
                    continue
                array = _decode_item(item)
                selection = find_bands(array, scale)
                if selection and not selection.has_alpha:
                    return describe_bands(selection.bands, array.band_count)
                break
        return None


def make_read_error(failures: Sequence[str]) -> UserError:
    """Combine the `failures` of any number of chunks into one error of bounded length."""
    omitted_count = len(failures) - MAX_LISTED_FAILURES
    suffix = f"\n…and {omitted_count:,} more." if omitted_count > 0 else ""
    return UserError("\n".join(failures[:MAX_LISTED_FAILURES]) + suffix)


def _iterate_batches(
    pixels: Pixels, indices: list[int]
) -> Iterator[tuple[list[_Batch], list[str]]]:
    """Yield the stored samples of each chunk, and the messages of its unreadable files."""
    if isinstance(pixels, ImageArray):
        max_count = CHUNK_VALUES // 4 // max(pixels.values[:1].size, 1)  # 4 bytes per float32
        for batch in itertools.batched(
            indices, min(max(max_count, 1), MAX_CHUNK_IMAGES), strict=False
        ):
            yield [(batch, pixels.take_subset(list(batch)))], []
        return
    batches: list[_Batch] = []
    failures, value_count = [], 0
    for count, index in enumerate(indices, 1):
        try:
            array = _decode_item(pixels[index])
            batches.append(([index], array))
            value_count += array.values.size
        except UserError as error:
            failures.append(str(error))
        if len(batches) == MAX_CHUNK_IMAGES or value_count >= CHUNK_VALUES or count == len(indices):
            yield batches, failures
            batches, failures, value_count = [], [], 0


def _make_index_names(pixels: Pixels) -> list[str]:
    return [str(index) for index in range(len(pixels))]


def _get_item(pixels: Pixels, index: int) -> str | ImageArray:
    if isinstance(pixels, ImageArray):
        return pixels.take_subset(slice(index, index + 1))
    return pixels[index]


def _decode_item(item: str | ImageArray) -> ImageArray:
    return ImageArray.from_image(item) if isinstance(item, str) else item


def _has_generic_bands(item: str | ImageArray) -> bool:
    return has_generic_bands(item) if isinstance(item, str) else item.band_count not in (1, 3)


def _concatenate_pixels(parts: Sequence[Pixels]) -> Pixels:
    """Arrays of equal layout are merged, because one array is read faster than a list."""
    arrays = [part for part in parts if isinstance(part, ImageArray)]
    if len(arrays) == len(parts) and len(set(map(_describe_layout, arrays))) == 1:
        return replace(arrays[0], values=np.concatenate([array.values for array in arrays]))
    return [_get_item(part, index) for part in parts for index in range(len(part))]


def _describe_layout(array: ImageArray) -> str:
    return f"{array.values.shape[1:]} {array.values.dtype.str} {array.black} {array.white}"


def _hash_content(item: str | ImageArray) -> bytes:
    if isinstance(item, ImageArray):
        layout = _describe_layout(item) + " alpha" * (item.alpha is Alpha.YES)
        return hashlib.sha256(layout.encode() + item.values.tobytes()).digest()[:16]
    try:
        return hashlib.sha256(Path(item).read_bytes()).digest()[:16]
    except OSError:
        return os.urandom(16)  # a cache miss, so that decoding reports the failure
