"""Which bands of an image are colors, which is transparency, and which are not used."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from ssl_mnist.base.errors import UserError

WHITE_LEVELS = (1, 255, 65535)
DISPLAY_NAMES = {1: "gray", 2: "magenta and green", 3: "red, green and blue"}


def get_default_bands(band_count: int) -> tuple[int, ...]:
    """Return the bands that are used unless `data.bands` is set: the first three."""
    return tuple(range(min(band_count, 3)))


def expand_bands(bands: Sequence[int]) -> list[int]:
    """Return the band of each output channel. Two bands become magenta and green."""
    return [*bands, bands[0]] if len(bands) == 2 else list(bands)


def validate_bands(bands: Sequence[int], band_count: int) -> tuple[int, ...]:
    """Return `data.bands` as a tuple, or raise a UserError if it does not fit `band_count`."""
    is_list = isinstance(bands, Sequence | np.ndarray) and not isinstance(bands, str)
    indices = list(bands) if is_list else []
    is_integral = all(isinstance(i, Integral) and not isinstance(i, bool) for i in indices)
    if not (1 <= len(indices) <= 3 and is_integral and all(0 <= i < band_count for i in indices)):
        raise UserError(
            f"data.bands={indices if is_list else bands} is invalid: it must list 1 to 3 band "
            f"indices from 0 to {band_count - 1}, because the images have {band_count} "
            f"band{'s' * (band_count > 1)}."
        )
    return tuple(map(int, indices))


def describe_bands(bands: Sequence[int], band_count: int) -> str:
    """Return the notice that states which of `band_count` bands are used."""
    unused = sorted(set(range(band_count)) - set(bands))
    if len(unused) == 1:
        remainder = f", and band {unused[0]} is not used"
    else:
        remainder = f", and the other {len(unused)} are not used" if unused else ""
    return (
        f"The images have {band_count} bands, numbered from 0: {list(bands)} "
        f"{'are' if len(bands) > 1 else 'is'} read as {DISPLAY_NAMES[len(bands)]}{remainder}. "
        "In training, data.bands selects the bands."
    )


def normalize_alpha(alpha: np.ndarray) -> np.ndarray:
    """Scale each alpha band (..., H, W) to [0, 1], by the first white level that covers it."""
    alpha = np.nan_to_num(alpha.astype(np.float32))
    peak = alpha.max((-2, -1), keepdims=True)
    opaque = np.select([peak <= white for white in WHITE_LEVELS], WHITE_LEVELS, peak)
    return (alpha / opaque).clip(0, 1).astype(np.float32)


def is_transparency(image: np.ndarray) -> bool:
    """Return whether the last band of a two-band or four-band image (H, W, C) behaves as alpha.

    That is the case if it is opaque everywhere, if the other bands are constant, if it is mostly
    clear or opaque and hides only a constant color, or if it is a binary mask over RGB. A measured
    band, such as near infrared or a second stain, does none of these.
    """
    colors = image[..., :-1]
    alpha = image[..., -1] / 255 if image.dtype == np.uint8 else normalize_alpha(image[..., -1])
    is_clear, is_opaque = alpha == 0, alpha >= 0.99
    if is_opaque.all() or (colors == colors[0, 0]).all():
        return True
    if not is_opaque.any():
        return False
    binary_fraction, hidden_colors = (is_clear | is_opaque).mean(), colors[is_clear]
    if image.shape[2] == 4 and binary_fraction > 0.9 and is_opaque.mean() > 0.05:
        return True
    return bool(
        binary_fraction > 0.5 and is_clear.any() and (hidden_colors == hidden_colors[0]).all()
    )
