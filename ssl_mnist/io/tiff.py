"""Decoding of the TIFF files that Pillow misreads or rejects: deep, multi-band, planar, ImageJ."""

import math
from contextlib import suppress
from typing import BinaryIO, NamedTuple, cast

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.samples import Alpha, Samples, check_pixel_count, make_samples, to_reduced_array

MAX_BYTES = 4 << 30  # of all bands of one image
MAX_TRAILING_BANDS = 16  # see `_find_layout`
COLOR_COUNTS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
}
PILLOW_COMPRESSIONS = {
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.JPEG, COMPRESSION.OJPEG),
    *(COMPRESSION.DEFLATE, COMPRESSION.ADOBE_DEFLATE),
}


class _Layout(NamedTuple):
    source: TiffPage | TiffPageSeries
    page: TiffPage  # has the tags
    axes: str  # of `source`, with Y and X for the rows and columns

    @property
    def band_count(self) -> int:
        sizes = zip(self.axes, self.source.shape, strict=True)
        return math.prod(size for axis, size in sizes if axis not in "YX")

    @property
    def is_plain(self) -> bool:
        """Whether Pillow decodes it: 8-bit gray or RGB, or bilevel, palette, YCbCr, CMYK or Lab."""
        page = self.page
        if self.source is not page:
            return False
        if (
            page.photometric not in COLOR_COUNTS
            or page.dtype is None
            or page.bitspersample in (1, 2, 4)
        ):
            return True
        is_supported = page.dtype == np.uint8 and page.compression in PILLOW_COMPRESSIONS
        return is_supported and self.band_count == COLOR_COUNTS[page.photometric]


def is_plain_tiff(file: BinaryIO) -> bool:
    """Return whether Pillow decodes the file correctly. Only the tags are read."""
    with TiffFile(file) as tiff:
        return _find_layout(tiff).is_plain


def is_multiband_tiff(file: BinaryIO) -> bool:
    """Return whether the file has bands beyond those of its color model. Only the tags are read."""
    with TiffFile(file) as tiff:
        layout = _find_layout(tiff)
        return layout.band_count > COLOR_COUNTS.get(layout.page.photometric, layout.band_count)


def read_tiff(file: BinaryIO) -> Samples:
    """Decode all bands of a file for which `is_plain_tiff` is false.

    Raises:
        UserError: If the file has several images, is too large, or has no real-valued samples.
    """
    with TiffFile(file) as tiff:
        source, page, axes = layout = _find_layout(tiff)
        height, width = (source.shape[axes.index(axis)] for axis in "YX")
        check_pixel_count(width, height)
        if source.nbytes > MAX_BYTES:
            raise UserError(f"It exceeds {MAX_BYTES >> 30} GiB when decompressed. Crop it.")
        values = np.moveaxis(source.asarray(), (axes.index("Y"), axes.index("X")), (0, 1))
        values = values.reshape(height, width, layout.band_count)
        orientation, nodata = page.tags.valueof("Orientation", 1), _parse_nodata(page)
    if values.dtype.kind not in "buif":
        raise UserError(f"Its samples are {values.dtype}. Save the magnitude as a float image.")
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        white = 1 if values.dtype.kind == "f" else 2**page.bitspersample - 1
        color_count = layout.band_count - len(page.extrasamples)
        colors = values[..., :color_count]
        colors[...] = np.where(colors == nodata, colors, white - colors)
    return _apply_alpha_tag(values, page, orientation, nodata)


def _find_layout(tiff: TiffFile) -> _Layout:
    """Find the file's one image. Thumbnails, overviews and masks are not further images."""
    keyframes = [cast(TiffPage, page.keyframe) for page in tiff.pages]
    pages = [page for page in keyframes if not (page.is_reduced or page.is_mask)]
    page = (pages or keyframes)[0]
    if len(pages) <= 1 and not tiff.is_imagej and "Z" not in page.axes:
        return _Layout(page, page, page.axes)
    series = tiff.series[0]
    axes, shape = series.axes, series.shape
    # Without further arguments, `tifffile.imwrite` stores an (H, W, C) array as H pages of W×C.
    if (
        axes == "QYX"
        and series.kind == "shaped"
        and shape[2] <= MAX_TRAILING_BANDS < min(shape[:2])
    ):
        axes = "YXS"
    image_count = math.prod(
        size for axis, size in zip(axes, shape, strict=True) if axis not in "YXSC"
    )
    if image_count > 1 or len(series) < len(pages):
        count = max(image_count, len(pages))
        raise UserError(f"It has {count} pages or frames. Save each as its own file.")
    return _Layout(page, page, page.axes) if shape == page.shape else _Layout(series, page, axes)


def _parse_nodata(page: TiffPage) -> float:
    """`page.nodata` is 0 without the tag, which would mask black pixels."""
    with suppress(ValueError):
        return float(page.tags.valueof("GDAL_NODATA", "nan").replace(",", "."))
    return np.nan


def _apply_alpha_tag(
    values: np.ndarray, page: TiffPage, orientation: int, nodata: float
) -> Samples:
    # Without an ExtraSamples tag, a fourth sample is alpha by convention.
    tag = page.extrasamples[-1] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    is_tagged = tag != EXTRASAMPLE.UNSPECIFIED and values.shape[2] == page.samplesperpixel
    if not is_tagged or values.shape[2] not in (2, 4):
        return make_samples(values, orientation, Alpha.NO, nodata)
    samples = make_samples(values, orientation, Alpha.POSSIBLE, nodata)
    if values.dtype != np.uint8:
        return samples
    mode = "LA" if values.shape[2] == 2 else "RGBA"
    stored_mode = mode[:-1] + "a" if tag == EXTRASAMPLE.ASSOCALPHA else mode
    image = Image.frombytes(stored_mode, values.shape[1::-1], values.tobytes()).convert(mode)
    return samples._replace(rgba=to_reduced_array(image.convert("RGBA"), orientation))
