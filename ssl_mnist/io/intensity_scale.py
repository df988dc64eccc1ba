"""A data set's intensity scale: which bands are used, and which values are black and white."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from ssl_mnist.base.errors import UserError
from ssl_mnist.io import bands as band_selection
from ssl_mnist.io.bit_depth import is_on_grid
from ssl_mnist.io.image_array import ImageArray
from ssl_mnist.io.image_files import count_plain_bands
from ssl_mnist.io.samples import Alpha

if TYPE_CHECKING:
    from torch import Tensor

    from ssl_mnist.io.collection import ImageCollection

STANDARD_RANGES = ((0, 1), (-1, 1), *((0, 2**bits - 1) for bits in (8, 10, 12, 14, 16)))
NODATA_VALUES = (-9999, -32768)  # conventional in rasters, and often not declared
MAX_MAGNITUDE = 1e30  # the extremes of float32 also mark no-data
MAX_FILLED_FRACTION = 0.2  # more no-data than this is a background, which stays black
HEADER_SAMPLE_SIZE = 32
SAMPLE_SIZE = 256
MAX_SAMPLE_VALUES = 32 << 20  # large images end the sample early, after `HEADER_SAMPLE_SIZE`
PIXEL_PERCENTILE = 0.1  # this percentage at either end of an image may be outliers
IMAGE_PERCENTILE = 2  # and this percentage of the images
MIN_ALPHA_FRACTION = 0.9  # of the images must look transparent for a band to be alpha


@dataclass(frozen=True)
class IntensityScale:
    """The mapping from stored samples to pixels. The default describes ordinary 8-bit images.

    Attributes:
        sample_type: The name of the data set's dtype, such as "uint16".
        black: The sample value that becomes 0. Lower values are clipped.
        white: The sample value that becomes 1. Higher values are clipped.
        bands: The indices of the 1 to 3 bands in use, or None for gray or RGB with optional alpha.
        band_count: The number of bands of the data set's images, including alpha.
        step: The spacing of the sample values: 1 for integers, a multiple of 1/255 for rescaled
            8-bit data, and otherwise 0. It distinguishes data from preprocessed floats in [0, 1].
    """

    sample_type: str = "uint8"
    black: float = 0.0
    white: float = 255.0
    bands: tuple[int, ...] | None = None
    band_count: int = 3
    step: float = 1.0

    def __post_init__(self) -> None:
        if self.bands is not None:  # JSON and YAML return a list
            object.__setattr__(self, "bands", tuple(self.bands))

    @property
    def has_standard_range(self) -> bool:
        """Whether the levels are within 10% of the range of a common bit depth or float format."""
        return any(
            max(abs(self.black - black), abs(self.white - white)) <= 0.1 * white
            for black, white in STANDARD_RANGES
        )

    @property
    def is_low_depth(self) -> bool:
        """Whether the samples are integers that fit in 8 bits."""
        return self.step == 1 and self.black == 0 and self.white <= 255

    @property
    def is_plain(self) -> bool:
        """Whether 8-bit RGB represents the data, so that an exported model needs no `apply`."""
        is_shallow = self.is_low_depth or (self.has_standard_range and self.white < 512)
        return self.bands is None and is_shallow and self.sample_type != "uint16"

    @property
    def input_band_count(self) -> int:
        """The number of bands that `apply` takes, which excludes alpha."""
        return self.band_count if self.bands or self.band_count % 2 else self.band_count - 1

    def apply(self, images: Tensor) -> Tensor:
        """Select the bands and rescale samples in the data set's units, traceably for ONNX.

        Args:
            images: (H, W, C) or (N, H, W, C), with C = `input_band_count`. The dtype is uint8 if
                that is the `sample_type`, and otherwise any; NaN marks no-data.

        Returns:
            The same pixels as a collection with this scale yields, with 1 or 3 channels: uint8 if
            that is the `sample_type`, and otherwise float32 in [0, 1].
        """
        import torch

        if self.bands is not None:
            images = images.index_select(-1, torch.tensor(band_selection.expand_bands(self.bands)))
        if self.sample_type == "uint8":
            return images
        images = self.mask_nodata(images.float(), torch)
        return fill_nodata((images - self.black) / (self.white - self.black), torch)

    def mask_nodata[T: (np.ndarray, Tensor)](self, values: T, library: ModuleType) -> T:
        """Replace undeclared no-data values by NaN. `library` is NumPy or torch."""
        is_valid = abs(values) < MAX_MAGNITUDE
        for nodata in NODATA_VALUES:
            if nodata < self.black - 0.1 * (self.white - self.black):
                is_valid = is_valid & (values != nodata)
        return library.where(is_valid, values, np.nan)


def fill_nodata[T: (np.ndarray, Tensor)](images: T, library: ModuleType) -> T:
    """Clip (..., H, W, C) to [0, 1], and replace NaN. `library` is NumPy or torch.

    A small gap gets the mean of its band, so that it does not alter the image's contrast.
    """
    is_valid = ~library.isnan(images)
    images = library.where(is_valid, images.clip(0.0, 1.0), 0.0)
    valid_fraction = library.where(is_valid, library.ones_like(images), 0.0).mean((-3, -2))
    mean = images.mean((-3, -2)) / valid_fraction.clip(1e-6, 1.0)
    fill = mean * (valid_fraction >= 1 - MAX_FILLED_FRACTION)
    return library.where(is_valid, images, fill[..., None, None, :])


def estimate_intensity_scale(
    collection: ImageCollection, bands: Sequence[int] | None = None
) -> IntensityScale:
    """Estimate the scale from a seeded sample of the images, skipping unreadable files.

    The most frequent sample type and band count are the data set's. Ordinary 8-bit files are
    recognized by their headers, and are not decoded.

    Args:
        collection: The training images. Their labels and their current scale are ignored.
        bands: The setting `data.bands`: the indices of 1 to 3 bands. By default, the first three
            bands that are not transparency are used.

    Raises:
        UserError: If `bands` does not fit the images.
    """
    order = np.random.default_rng(0).permutation(len(collection)).tolist()
    counts = list(
        itertools.islice(_iterate_plain_band_counts(collection, order), HEADER_SAMPLE_SIZE)
    )
    plain_counts = Counter(count for count in counts if count is not None)
    is_plain = 2 * plain_counts.total() > len(counts)
    images = [] if is_plain else _decode_sample(collection, order)
    if not images:
        if bands is None or not plain_counts:
            return IntensityScale()
        band_count = max(plain_counts)
        return IntensityScale(
            bands=band_selection.validate_bands(bands, band_count), band_count=band_count
        )

    sample_type = Counter(image.sample_type for image in images).most_common(1)[0][0]
    images = [image for image in images if image.sample_type[:5] == sample_type[:5]]
    band_count = Counter(image.band_count for image in images).most_common(1)[0][0]
    images = [image for image in images if image.band_count == band_count]
    if bands is not None:
        bands = band_selection.validate_bands(bands, band_count)
    elif band_count not in (1, 3) and not _has_alpha(images):
        bands = band_selection.get_default_bands(band_count)
    scale = IntensityScale(sample_type, bands=bands, band_count=band_count)
    if sample_type == "uint8":
        return scale
    color_bands = list(bands or range(scale.input_band_count))
    return _estimate_levels(scale, [image.values[0][..., color_bands] for image in images])


def _iterate_plain_band_counts(
    collection: ImageCollection, order: list[int]
) -> Iterator[int | None]:
    """Yield the band count of each readable image, or None if it is not plain 8-bit data."""
    for index in order:
        item = collection.get_item(index)
        if isinstance(item, ImageArray):
            has_plain_bands = item.band_count in (1, 3) or item.alpha is Alpha.YES
            yield item.band_count if item.sample_type == "uint8" and has_plain_bands else None
        else:
            with suppress(UserError):
                yield count_plain_bands(item)


def _decode_sample(collection: ImageCollection, order: list[int]) -> list[ImageArray]:
    images, value_count = [], 0
    for item in map(collection.get_item, order):
        with suppress(UserError):
            images.append(item if isinstance(item, ImageArray) else ImageArray.from_image(item))
            value_count += images[-1].values.size
        is_large = value_count > MAX_SAMPLE_VALUES
        if len(images) >= (HEADER_SAMPLE_SIZE if is_large else SAMPLE_SIZE):
            break
    return images


def _has_alpha(images: list[ImageArray]) -> bool:
    return np.mean([image.has_transparency() for image in images]).item() >= MIN_ALPHA_FRACTION


def _estimate_levels(scale: IntensityScale, images: list[np.ndarray]) -> IntensityScale:
    with np.errstate(over="ignore"):  # float64 no-data values become infinite
        samples = [image.astype(np.float32).ravel() for image in images]
    samples = [x[(abs(x) < MAX_MAGNITUDE) & ~np.isin(x, NODATA_VALUES)] for x in samples]
    samples = [x for x in samples if x.size] or [np.zeros(1, np.float32)]
    black, white = _estimate_range(samples)
    step = _estimate_step(samples, black) if scale.sample_type.startswith("float") else 1.0
    # A standard range is preferred if the data fills most of it, or is 8-bit data divided by 255.
    for level in band_selection.WHITE_LEVELS:
        is_filled = white > level / 2 and white - black >= level / 4
        is_8_bit = (level == 1 and 0 < step < 1) or (level == 255 and step == 1 and white > 127)
        if black >= 0 and white <= level and (is_filled or is_8_bit):
            black, white = 0.0, float(level)
            break
    if 0 <= black <= white / 2 or black == white > 0:  # zero stays black, except under an offset
        black = 0.0
    if 0 < step < 1:
        step = _estimate_step(samples, black)
    return replace(scale, black=black, white=white if white > black else black + 1, step=step)


def _estimate_range(samples: list[np.ndarray]) -> tuple[float, float]:
    """Return the extremes of the samples, ignoring those far beyond the robust percentiles."""
    percentiles = [0, PIXEL_PERCENTILE, 100 - PIXEL_PERCENTILE, 100]
    levels = np.array([np.percentile(x, percentiles, method="nearest") for x in samples], float)
    low = np.percentile(levels[:, 1], IMAGE_PERCENTILE, method="nearest")
    high = np.percentile(levels[:, 2], 100 - IMAGE_PERCENTILE, method="nearest")
    if high > low:  # otherwise the outliers are the only content
        levels = levels[(levels >= low - (high - low) / 4) & (levels <= high + (high - low))]
    return float(levels.min()), float(levels.max())


def _estimate_step(samples: list[np.ndarray], origin: float) -> float:
    """Return the spacing of the float samples from `origin`, if it is a multiple of 1/255."""
    if all((x == np.rint(x)).all() for x in samples):
        return 1.0
    if not all(is_on_grid(x[None].astype(float), 1 / 255).item() for x in samples):
        return 0.0
    multiples = [np.gcd.reduce(np.rint((x - origin) * 255).astype(np.int64)) for x in samples]
    return int(np.gcd.reduce(multiples)) / 255
