"""Decoding of one image file: any still format that Pillow reads, HEIF, and scientific TIFF."""

import functools
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.deep_color import HEADER_SIZE, decode_16_bit_color, is_16_bit_color
from ssl_mnist.io.samples import (
    REDUCED_SIZE,
    Alpha,
    Samples,
    check_pixel_count,
    make_samples,
    to_reduced_array,
)

# Pillow only identifies these formats, or they are videos, or it runs another program on them.
EXCLUDED_FORMATS = {"BUFR", "EPS", "FLI", "GRIB", "HDF5", "MPEG", "WMF"}
HEIF_SUFFIXES = (".heic", ".heif", ".hif")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@functools.cache
def _list_formats() -> tuple[str, ...]:
    Image.preinit()  # registers the common formats, so that they are tried first
    Image.init()
    return tuple(name for name in Image.ID if name not in EXCLUDED_FORMATS)


@functools.cache
def get_image_suffixes() -> frozenset[str]:
    """Return the lowercase suffixes, such as `.png`, of the supported image formats."""
    formats = {*_list_formats(), "MPO"}  # the JPEG plugin opens MPO files
    suffixes = (suffix for suffix, name in Image.registered_extensions().items() if name in formats)
    return frozenset([*suffixes, *HEIF_SUFFIXES])


def read_samples(path: Path | str) -> Samples:
    """Decode a file, or raise a UserError that names it and the cause."""
    with _open_file(path) as (file, header):
        if _is_scientific_tiff(file, header):
            from ssl_mnist.io.tiff import read_tiff

            return read_tiff(file)
        with _open_image(file, header) as image:
            if is_16_bit_color(image, header):
                values = decode_16_bit_color(file, image)
                alpha = Alpha.NO if values.shape[2] == 3 else Alpha.YES
                return make_samples(values, _read_orientation(image), alpha)
            try:
                return extract_samples(image)
            except OSError:
                if image.format in ("JPEG", "MPO") and (samples := _read_unterminated_jpeg(file)):
                    return samples
                raise


def count_plain_bands(path: Path | str) -> int | None:
    """Inspect a file's header without decoding it.

    Returns:
        The number of bands of an ordinary 8-bit image, or None for any other image.

    Raises:
        UserError: If the header cannot be read.
    """
    with _open_file(path) as (file, header):
        if _is_scientific_tiff(file, header):
            return None
        with _open_image(file, header) as image:
            mode = _choose_mode(image)
            return None if mode == "F" or is_16_bit_color(image, header) else len(mode)


def has_generic_bands(path: Path | str) -> bool:
    """Return whether the file is a TIFF with bands other than gray or RGB, without decoding it."""
    if not str(path).lower().endswith((".tif", ".tiff")):
        return False
    from ssl_mnist.io.tiff import is_multiband_tiff

    with _open_file(path) as (file, header):
        return header.startswith(TIFF_SIGNATURES) and is_multiband_tiff(file)


def extract_samples(image: Image.Image) -> Samples:
    """Decode a PIL image. Its alpha channel, if any, is transparency."""
    mode, orientation = _choose_mode(image), _read_orientation(image)
    if mode != "F":
        values = to_reduced_array(image if image.mode == mode else image.convert(mode), orientation)
        return Samples(values, alpha=Alpha.YES if mode == "RGBA" else Alpha.NO)
    values = np.atleast_3d(np.asarray(image))
    is_16_bit_pgm = (image.format, image.mode) == ("PPM", "I")
    return make_samples(
        values.astype(np.uint16) if is_16_bit_pgm else values, orientation, Alpha.NO
    )


@contextmanager
def _open_file(path: Path | str) -> Iterator[tuple[BinaryIO, bytes]]:
    """Yield the file and its first bytes, and convert every exception to a UserError."""
    try:
        # Given a path, Pillow memory-maps an uncompressed TIFF, which corrupts a rotated one.
        with warnings.catch_warnings(action="ignore"), Path(path).open("rb") as file:
            header = file.read(HEADER_SIZE)
            file.seek(0)
            yield file, header
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise UserError(f"{path} exceeds Pillow's limit of {limit:,} pixels. Resize it.") from None
    except Image.UnidentifiedImageError:
        reason = "not an image" if header else "empty"
        raise UserError(f"Cannot read {path}: it is {reason}. Replace or remove it.") from None
    except UserError as error:
        raise UserError(f"Cannot read {path}. {error}") from None
    except MemoryError:
        raise UserError(f"Cannot read {path}: not enough memory to decode it. Crop it.") from None
    except Exception as error:  # the decoders raise arbitrary exception types for a corrupt file
        reason = str(getattr(error, "strerror", None) or error).strip()
        raise UserError(f"Cannot read {path}: {reason}. Replace or remove it.") from None


def _open_image(file: BinaryIO, header: bytes) -> Image.Image:
    """Parse the header, and configure the decoder to reduce the image where the format can."""
    image: Image.Image
    file.seek(0)
    if header[4:8] == b"ftyp" and header[8:12] in HEIF_BRANDS and b"avif" not in header[:64]:
        from pillow_heif import HeifImageFile

        image = HeifImageFile(file)
    else:
        image = Image.open(file, formats=_list_formats())
    # The primary image of an HEIF or MPO file and the composite of a PSD file stand for the file.
    # The TIFF reader has counted the pages, without thumbnails.
    if image.format not in ("HEIF", "MPO", "PSD", "TIFF") and getattr(image, "is_animated", False):
        frame_count = getattr(image, "n_frames", 2)
        raise UserError(f"It has {frame_count} pages or frames. Save each as its own file.")
    image.draft(None, (REDUCED_SIZE, REDUCED_SIZE))
    check_pixel_count(*image.size)
    return image


def _choose_mode(image: Image.Image) -> str:
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which mode "L" would clip
        return "F"
    if image.has_transparency_data:
        return "RGBA"
    return "L" if image.mode in ("1", "L") else "RGB"


def _read_orientation(image: Image.Image) -> int:
    """`ImageOps.exif_transpose` is not used: it rewrites the tags, and fails on malformed ones."""
    image.load()  # applies and removes a TIFF's orientation tag
    with suppress(Exception):  # corrupt metadata does not affect the pixels
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _is_scientific_tiff(file: BinaryIO, header: bytes) -> bool:
    if not header.startswith(TIFF_SIGNATURES):
        return False
    from ssl_mnist.io.tiff import is_plain_tiff

    is_plain = is_plain_tiff(file)
    file.seek(0)
    return not is_plain


def _read_unterminated_jpeg(file: BinaryIO) -> Samples | None:
    """Decode a JPEG file that lacks its end marker. Return None if it also lacks image data.

    libjpeg silently pads missing data. The file is therefore decoded with two different paddings,
    and it is complete if neither affects the pixels. The paddings contain all eight restart
    markers, in case the file ends where one is expected.
    """
    file.seek(0)
    content, results = file.read().rstrip(b"\xff"), []
    for filler in b"\x00" * 64, b"\xaa" * 64:
        padding = filler + b"".join(bytes([0xFF, 0xD0 + index]) + filler for index in range(8))
        with _open_image(io.BytesIO(content + padding + b"\xff\xd9"), content) as image:
            results.append(extract_samples(image))
    return results[0] if np.array_equal(results[0].values, results[1].values) else None
