"""Conversion of stored samples to decoded images in a data set's intensity scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssl_mnist.io.bands import expand_bands, get_default_bands, normalize_alpha
from ssl_mnist.io.bit_depth import find_levels, is_on_grid
from ssl_mnist.io.image_array import ImageArray
from ssl_mnist.io.intensity_scale import IntensityScale, fill_nodata
from ssl_mnist.io.samples import Alpha

# The images that could be converted, and the reason for each index that could not.
type Conversion = tuple[Sequence[np.ndarray] | np.ndarray, dict[int, str]]


class BandSelection(NamedTuple):
    """The indices of an image's color bands, and whether its last band is alpha."""

    bands: Sequence[int]
    has_alpha: bool = False


def convert_images(array: ImageArray, scale: IntensityScale | None) -> Conversion:
    """Convert each image independently of the others.

    Args:
        array: The stored samples.
        scale: The data set's scale. If None, the levels of the array or file itself are used.

    Returns:
        The images (H, W, C) as uint8, or as float32 in [0, 1], and the failures by index.
    """
    if scale is None:
        return array.read_images(), {}
    is_uniform = array.band_count == scale.band_count or (
        array.band_count in (1, 3) and not scale.bands
    )
    if is_uniform or len(array) == 1:
        return _convert_batch(array, scale)
    results = [_convert_batch(array.take_subset(slice(i, i + 1)), scale) for i in range(len(array))]
    images = [image for converted, _ in results for image in converted]
    return images, {index: failures[0] for index, (_, failures) in enumerate(results) if failures}


def find_bands(array: ImageArray, scale: IntensityScale) -> BandSelection | None:
    """Return the bands to use, or None if the images do not have the data set's bands.

    If the band count is not the data set's, the samples decide, and `array` must be one image.
    """
    count = array.band_count
    if scale.bands is None:
        is_expected = count == scale.band_count and array.alpha is not Alpha.NO
        has_alpha = count in (2, 4) and (is_expected or array.has_transparency())
        return BandSelection(get_default_bands(count - has_alpha), has_alpha)
    has_alpha = array.alpha is Alpha.YES and count - 1 not in scale.bands
    if count == scale.band_count:
        return BandSelection(scale.bands, has_alpha)
    if count in (1, 3) and _is_preprocessed(array):
        return BandSelection(range(count))
    if scale.band_count in (3, 4) and count in (1, 3, 4) and max(scale.bands) < 3:  # both are RGB
        return BandSelection(scale.bands if count > 1 else (0,), has_alpha)
    return None


def _is_preprocessed(array: ImageArray) -> bool:
    """Recognize the output of `prepare`, whose bands have already been selected."""
    values = array.values.reshape(1, -1)
    is_unit = array.sample_type.startswith("float") and 0 <= values.min() <= values.max() <= 1
    return bool(is_unit and is_on_grid(values, 1 / 255).item())


def _convert_batch(array: ImageArray, scale: IntensityScale) -> Conversion:
    selection = find_bands(array, scale)
    if selection is None:
        reason = (
            f"Its band count is {array.band_count}, but the training data's is {scale.band_count}, "
            f"of which the bands {list(scale.bands or ())} are used. Provide the same bands."
        )
        return [], {0: reason}
    bands, has_alpha = expand_bands(selection.bands), selection.has_alpha
    if array.sample_type == "uint8" and scale.white == 255 and scale.black == 0:
        if has_alpha and array.rgba is not None:
            return array.rgba, {}
        channels = [*bands, array.band_count - 1] if has_alpha else bands
        is_identity = channels == list(range(array.band_count))
        return array.values if is_identity else array.values.take(channels, 3), {}

    with np.errstate(over="ignore"):  # float64 no-data values become infinite
        colors = scale.mask_nodata(array.values.take(bands, 3).astype(np.float32), np)
    levels = find_levels(colors.reshape(len(colors), -1), array.sample_type, scale)
    is_failed = np.isnan(levels[:, 0])
    failures = {
        int(index): _describe_mismatch(colors[index], array.sample_type, scale)
        for index in np.flatnonzero(is_failed)
    }
    black, white = np.where(is_failed, [[0], [1]], levels.T).astype(np.float32)[
        ..., None, None, None
    ]
    images = (colors - black) / (white - black)
    images = fill_nodata(images, np) if np.isnan(images).any() else images.clip(0, 1)
    if has_alpha:
        images = np.concatenate([images, normalize_alpha(array.values[..., -1])[..., None]], 3)
    return images[~is_failed] if failures else images, failures


def _describe_mismatch(values: np.ndarray, sample_type: str, scale: IntensityScale) -> str:
    return (
        f"Its samples are {sample_type} from {np.nanmin(values):g} to {np.nanmax(values):g}, but "
        f"the training data's are {scale.sample_type} from {scale.black:g} to {scale.white:g}, and "
        "the conversion is ambiguous. Convert it to the training data's type and range."
    )
