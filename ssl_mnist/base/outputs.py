"""Signatures and marker files that distinguish this package's outputs from the user's files.

They prevent overwriting a user's file, and reading an output as an input.
"""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ssl_mnist.base.errors import UserError

if TYPE_CHECKING:
    from PIL import Image

SIGNATURE = "Written by ssl-mnist"
SIGNATURE_SEARCH_BYTES = 1 << 16  # at each end of a file
DIRECTORY_MARKER = ".ssl-mnist"  # an empty file in every directory written by --sort-into
RUN_MARKER = "labeled_indices.json"  # present in run directories of every format version


def is_output_directory(file_names: Iterable[str]) -> bool:
    """Return whether a directory with these files is a run directory or a sorted directory."""
    return not {DIRECTORY_MARKER, RUN_MARKER}.isdisjoint(file_names)


def require_replaceable(path: Path, signature: str = SIGNATURE) -> None:
    """Check that `path` is absent, empty, or an earlier output that contains `signature`.

    Raises:
        UserError: If `path` is a directory, or a non-empty file without the signature.
    """
    if path.is_dir():
        raise UserError(f"{path} is a directory; expected the path of a file.")
    if path.is_file() and (size := path.stat().st_size):
        with path.open("rb") as file:
            prefix = file.read(SIGNATURE_SEARCH_BYTES)
            file.seek(max(size - SIGNATURE_SEARCH_BYTES, 0))
            if signature.encode() not in prefix + file.read():
                raise make_overwrite_error(path)


def make_overwrite_error(path: Path) -> UserError:
    """Return the error for an output path that holds one of the user's files."""
    return UserError(
        f"{path} exists, and is not an earlier output of this kind. "
        "Choose another output path, or delete it."
    )


def encode_png(image: Image.Image, **metadata: str) -> bytes:
    """Encode `image` as PNG, with `SIGNATURE` and `metadata` as text chunks."""
    from PIL.PngImagePlugin import PngInfo

    buffer, chunks = io.BytesIO(), PngInfo()
    for key, text in {"Software": SIGNATURE, **metadata}.items():
        chunks.add_text(key, text)
    image.save(buffer, "PNG", pnginfo=chunks, compress_level=3)
    return buffer.getvalue()
