"""The black and white levels of images whose sample type may differ from a data set's.

Every decision uses one image's own samples, so that its pixels do not depend on its batch.
"""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ssl_mnist.io.intensity_scale import IntensityScale

FLOAT_OVERSHOOT = 1.5  # resampling and noise push floats beyond the white level
MAX_14_BIT = 2**14 - 1  # a 16-bit file often contains 10, 12 or 14 bits
OUTLIER_FRACTION = 0.01  # of an image's samples, such as hot pixels


def find_levels(values: np.ndarray, sample_type: str, scale: IntensityScale) -> np.ndarray:
    """Find the sample values that correspond to the black and white of `scale`.

    Args:
        values: The samples of each image as float32 (N, K), with NaN for no-data.
        sample_type: The name of the dtype in which they were stored.
        scale: The data set's scale.

    Returns:
        The black and white level of each image, (N, 2), or NaN where they are ambiguous.
    """
    low, high = np.fmin.reduce(values, 1), np.fmax.reduce(values, 1)
    is_blank = np.isnan(high) | ((low == 0) & (high == 0) & (scale.black >= 0))
    levels = np.full((len(values), 2), np.nan, np.float32)
    is_normalized = np.full(len(values), sample_type == "bool")
    if sample_type.startswith("float"):
        is_normalized = (low >= 0) & (high <= 1)
        if (scale.black, scale.white) != (0, 1) and scale.sample_type != "uint8":
            is_normalized[is_normalized] = _is_preprocessed(values[is_normalized], scale)
    levels[is_normalized] = 0, 1
    levels[is_blank & ~is_normalized] = scale.black, scale.white

    remaining = np.flatnonzero(np.isnan(levels[:, 0]))
    if scale.sample_type != "uint8":
        has_units = _has_same_units(values[remaining], high[remaining], sample_type, scale)
        levels[remaining[has_units]] = scale.black, scale.white
        remaining = remaining[~has_units]
    if scale.has_standard_range or scale.is_low_depth:
        white = _infer_white(values[remaining], low[remaining], high[remaining], sample_type, scale)
        levels[remaining] = np.stack([white * 0, white], 1)
    return levels


def is_on_grid(values: np.ndarray, step: float, origin: float = 0) -> np.ndarray:
    """Return whether each row of (N, K) contains only `origin` + k·`step`, or NaN."""
    multiples = (values - origin) / step
    return ~(np.abs(multiples - np.rint(multiples)) > 1e-3).any(1)


def _is_preprocessed(values: np.ndarray, scale: IntensityScale) -> np.ndarray:
    """Recognize 8-bit levels divided by 255, as `prepare` returns them, among floats in [0, 1]."""
    is_8_bit = is_on_grid(values, 1 / 255)
    if not scale.sample_type.startswith("float"):
        return is_8_bit
    is_data = is_on_grid(values, scale.step, scale.black) if scale.step else is_on_grid(values, 1)
    return is_8_bit & ~is_data


def _is_centered(values: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Recognize images in [−1, 1] or standardized ones, as opposed to noise around black."""
    return (high < 32) & ((values < -0.25).mean(1) > 0.1)


def _has_same_units(
    values: np.ndarray, high: np.ndarray, sample_type: str, scale: IntensityScale
) -> np.ndarray:
    """Return whether the samples are plausible as measurements in the data set's own units."""
    if sample_type == "uint8":
        return (high <= FLOAT_OVERSHOOT * scale.white) & scale.is_low_depth
    is_float, span = sample_type.startswith("float"), scale.white - scale.black
    is_unit = (high <= FLOAT_OVERSHOOT) & is_float & (scale.black >= 0)
    if sample_type == scale.sample_type or (is_float and scale.sample_type.startswith("float")):
        # Outliers are clipped, unless that would saturate most of the image's foreground.
        clipped = ((values > scale.white + 3 * span) | (values < scale.black - 3 * span)).mean(1)
        foreground = ((values != 0) & ~np.isnan(values)).mean(1)
        is_plausible = clipped <= np.maximum(foreground / 2, OUTLIER_FRACTION)
        if is_float and scale.step == 1:  # integers stored as floats, given floats in [0, 1]
            is_plausible[is_unit] &= is_on_grid(values[is_unit], 1)
        elif is_float and scale.white == 1:  # and the reverse
            is_plausible &= is_unit | (high <= 1) | (high > 255) | ~is_on_grid(values, 1)
    else:
        clipped = ((values > scale.white + span) | (values < scale.black - span)).mean(1)
        is_plausible = (clipped <= OUTLIER_FRACTION) & ~is_unit & (scale.step == 1 or span > 2)
    if scale.black == 0 and scale.has_standard_range:
        is_plausible &= ~_is_centered(values, high)
    return is_plausible


def _infer_white(
    values: np.ndarray, low: np.ndarray, high: np.ndarray, sample_type: str, scale: IntensityScale
) -> np.ndarray:
    """Return the white level of the one standard range that each image can have, or NaN."""
    is_partial_depth = 255 * FLOAT_OVERSHOOT < scale.white < 2 * MAX_14_BIT
    if sample_type == "uint8":  # a very dark image may be just the high byte of 12-bit data
        is_high_byte = (high <= scale.white / 256 + 1) & is_partial_depth
        return np.where(is_high_byte, np.nan, 255)
    if is_partial_depth or sample_type == scale.sample_type == "uint16":
        return np.full(len(values), np.nan)  # floats may have been divided by 4,095 or by 65,535
    is_16_bit = ((values > MAX_14_BIT).mean(1) > OUTLIER_FRACTION) & (low >= 0) & (high <= 65535)
    if sample_type == "uint16":
        return np.where(is_16_bit | is_on_grid(values, 257), 65535, np.nan)
    if not sample_type.startswith("float"):
        return np.select([(low >= 0) & (high <= 255), is_16_bit], [255, 65535], np.nan)
    is_unit = (low >= 1 - FLOAT_OVERSHOOT) & (high <= FLOAT_OVERSHOOT)
    is_8_bit = (low >= -high / 2) & (high <= 255 * FLOAT_OVERSHOOT)
    is_dim = high < 4  # fractions up to 4 may be either range
    is_8_bit[is_dim] &= is_on_grid(values[is_dim], 1)
    conditions = [_is_centered(values, high), is_unit, is_8_bit, is_16_bit]
    return np.select(conditions, [np.nan, 1, 255, 65535], np.nan)
