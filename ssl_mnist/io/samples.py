"""The stored samples of one image, as the decoders return them."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from PIL import Image

from ssl_mnist.base.errors import UserError

MAX_PIXELS = 80_000_000
REDUCED_SIZE = 512  # a larger image is reduced by an integer factor toward this shorter side
TRANSPOSES = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Alpha(Enum):
    """Whether the last band of a two-band or four-band image is transparency."""

    NO = auto()
    POSSIBLE = auto()  # arrays have no tag, and GDAL tags any fourth 8-bit band as alpha
    YES = auto()


class Samples(NamedTuple):
    """An upright, possibly reduced image in the units of its file.

    Attributes:
        values: (H, W, C); uint8 for 8-bit images, and otherwise float32 with NaN for no-data.
        sample_type: The name of the dtype in the file, such as "uint16".
        alpha: Whether the last band is transparency.
        nodata: The value that marks missing samples in the file.
        rgba: The image to use if an 8-bit TIFF file's possible alpha band is transparency. It is
            not premultiplied, and its reduction weights the colors by alpha.
    """

    values: np.ndarray
    sample_type: str = "uint8"
    alpha: Alpha = Alpha.NO
    nodata: float = np.nan
    rgba: np.ndarray | None = None


def check_pixel_count(width: int, height: int) -> None:
    """Raise a UserError if an image of this size is too large to decode."""
    if width * height > MAX_PIXELS:
        raise UserError(f"Its {width}×{height} pixels exceed the limit of {MAX_PIXELS:,}. Crop it.")


def to_reduced_array(image: Image.Image, orientation: int) -> np.ndarray:
    """Apply the EXIF `orientation`, reduce toward `REDUCED_SIZE`, and return (H, W, C)."""
    if orientation in TRANSPOSES:
        image = image.transpose(TRANSPOSES[orientation])
    factor = min(image.size) // REDUCED_SIZE
    return np.atleast_3d(np.array(image.reduce(factor) if factor > 1 else image))


def make_samples(
    values: np.ndarray, orientation: int, alpha: Alpha, nodata: float = np.nan
) -> Samples:
    """Mask, orient and reduce a decoded array (H, W, C) of any dtype, one band at a time.

    Raises:
        UserError: If no sample is finite.
    """
    if values.dtype.kind == "f" and not np.isfinite(values).any():
        raise UserError("All its pixels are NaN or infinite. Replace or remove it.")
    bands = []
    for band in values.transpose(2, 0, 1):
        if values.dtype != np.uint8:
            with np.errstate(over="ignore"):  # float64 no-data values become infinite
                band = np.where(band == nodata, np.nan, band).astype(np.float32)
        bands.append(to_reduced_array(Image.fromarray(band), orientation))
    return Samples(np.concatenate(bands, 2), values.dtype.name, alpha, nodata)
