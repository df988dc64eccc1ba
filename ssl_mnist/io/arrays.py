"""Images and labels in `.npz`, `.npy` and IDX files."""

import gzip
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple, cast

import numpy as np
from numpy.lib import format as npy

from ssl_mnist.base.errors import UserError

MAX_BYTES = 8 << 30  # of one decompressed array
IDX_DTYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
IMAGE_KEYS = ("images", "x", "data", "image", "imgs")
LABEL_KEYS = ("labels", "y", "label", "targets", "target")
SPLIT_AFFIXES = {  # as in x_test or test_images
    "train": ("", "train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


class LabeledArray(NamedTuple):
    """Unvalidated images and labels, with messages about how the file was interpreted."""

    images: np.ndarray
    labels: np.ndarray | list[str] | None = None
    notes: tuple[str, ...] = ()


def read_decompressed(path: Path) -> bytes:
    """Return the content of a file that may be gzipped. Its size is checked before it is loaded."""
    with _convert_gzip_errors(path), _open_decompressed(path) as file:
        # A gzip stream has no reliable size. Seeking discards the data, and stops at the end.
        is_gzip = isinstance(file, gzip.GzipFile)
        _check_size(file.seek(MAX_BYTES + 1) if is_gzip else path.stat().st_size, path)
        file.seek(0)
        return file.read()


@contextmanager
def _convert_gzip_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise UserError(f"{path} is a damaged or truncated gzip file. Copy it again.") from None


@contextmanager
def convert_memory_error(source: object) -> Iterator[None]:
    """Convert a MemoryError to a UserError that names `source`."""
    try:
        yield
    except MemoryError:
        raise UserError(
            f"{source} does not fit in the available memory. Split it, or save it as image files, "
            "which are decoded on demand."
        ) from None


def _open_decompressed(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    return cast(BinaryIO, gzip.open(path)) if is_gzip else path.open("rb")


def is_idx(path: Path) -> bool:
    """Return whether the file, which may be gzipped, starts with an IDX magic number."""
    with _convert_gzip_errors(path), _open_decompressed(path) as file:
        magic = file.read(3)
    return len(magic) == 3 and magic[:2] == b"\0\0" and magic[2] in IDX_DTYPES


def read_idx(path: Path) -> np.ndarray:
    """Return the array in an IDX file that may be gzipped."""
    with _open_decompressed(path) as file:
        return parse_idx(file, path)


def parse_idx(file: BinaryIO, source: object) -> np.ndarray:
    """Return the array in an IDX stream, or raise a UserError that names `source`."""
    try:
        _, type_code, ndim = struct.unpack(">HBB", file.read(4))
        dtype = np.dtype(IDX_DTYPES[type_code])
        shape = struct.unpack(f">{ndim}I", file.read(4 * ndim))
        byte_count = math.prod(shape) * dtype.itemsize
        _check_size(byte_count, source)
        with convert_memory_error(source):
            return np.frombuffer(file.read(byte_count + 1), dtype).reshape(shape)
    except UserError:
        raise
    except struct.error, KeyError, ValueError, EOFError, zlib.error, gzip.BadGzipFile:
        raise UserError(f"{source} is not an IDX file, or is truncated. Copy it again.") from None


def read_npy(path: Path) -> np.ndarray:
    """Return the array in an `.npy` file. A pickled array raises a UserError."""
    with _convert_numpy_errors(path), path.open("rb") as file:
        return _read_array(file, path.stat().st_size, path)


def _read_array(file: IO[bytes], byte_count: int, path: Path) -> np.ndarray:
    """Check the header against the stream's `byte_count`, so that a MemoryError is genuine."""
    _check_size(byte_count, path)
    is_version_1 = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0)(
        file
    )
    if math.prod(shape) * dtype.itemsize > byte_count and not dtype.hasobject:
        raise EOFError
    file.seek(0)
    with convert_memory_error(path):
        return npy.read_array(file, allow_pickle=False)


def read_npz(path: Path) -> dict[str, LabeledArray]:
    """Return the splits in an `.npz` file, under the keys train, val and test."""
    with _convert_numpy_errors(path), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}

        def read_member(key: str) -> np.ndarray:
            with archive.open(members[key]) as file:
                return _read_array(file, members[key].file_size, path)

        split_keys = _find_split_keys(list(members), path)
        used_keys = {key for pair in split_keys.values() for key in pair}
        unused_keys = ", ".join(key for key in members if key not in used_keys)
        notes = (f"Not read from {path}: the arrays {unused_keys}.",) if unused_keys else ()
        return {
            split: LabeledArray(read_member(images), read_member(labels) if labels else None, notes)
            for split, (images, labels) in split_keys.items()
        }


def _find_split_keys(keys: list[str], path: Path) -> dict[str, tuple[str, str | None]]:
    """Return the key of the images and the key of the labels for each split."""
    keys_by_name = {key.casefold().replace("_", ""): key for key in keys}

    def find_key(split: str, stems: tuple[str, ...]) -> str | None:
        pairs = [(stem, affix) for affix in SPLIT_AFFIXES[split] for stem in stems]
        names = (name for stem, affix in pairs for name in (stem + affix, affix + stem))
        return next((keys_by_name[name] for name in names if name in keys_by_name), None)

    image_keys = {split: key for split in SPLIT_AFFIXES if (key := find_key(split, IMAGE_KEYS))}
    if image_keys:
        return {split: (key, find_key(split, LABEL_KEYS)) for split, key in image_keys.items()}
    if keys in (["arr_0"], ["arr_0", "arr_1"]):  # np.savez(path, X, y)
        return {"train": ("arr_0", "arr_1" if len(keys) == 2 else None)}
    raise UserError(
        f"{path} has no array named images, X or x_train. It has: {', '.join(keys) or 'none'}."
    )


@contextmanager
def _convert_numpy_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise UserError(
                f"{path} contains a pickled array, which could run code, so it was not loaded. "
                "Save the images as numbers, and the labels as numbers or strings."
            ) from None
        raise UserError(
            f"{path} is damaged, pickled, or not {path.suffix} data. Use numpy.savez or numpy.save."
        ) from None


def _check_size(byte_count: int, source: object) -> None:
    if byte_count > MAX_BYTES:
        raise UserError(f"{source} exceeds {MAX_BYTES >> 30} GiB when decompressed. Split it.")
