"""Decoded images: upright arrays (H, W, C) with their original colors and brightness.

The channels are gray, gray and alpha, RGB or RGBA. The dtype is uint8, or float32 with white at 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.bands import WHITE_LEVELS, expand_bands, get_default_bands, is_transparency
from ssl_mnist.io.bit_depth import FLOAT_OVERSHOOT
from ssl_mnist.io.image_files import extract_samples, read_samples
from ssl_mnist.io.samples import MAX_PIXELS, Alpha

if TYPE_CHECKING:
    from torch import Tensor

SHAPE_HINT = "Expected N×H×W, N×H×W×C, N×C×H×W or flattened squares."


@dataclass(frozen=True, eq=False)
class ImageArray:
    """The stored samples of equally sized images.

    Attributes:
        values: (N, H, W, C), with all bands. NaN marks no-data.
        sample_type: The name of the dtype in which the samples were stored.
        alpha: Whether the last band is transparency.
        black: The black level of this array or file, which is used without an `IntensityScale`.
        white: The corresponding white level.
        nodata: The value that the file had in place of NaN.
        rgba: Replaces `values` if the possible alpha band is transparency; see `Samples`.
    """

    values: np.ndarray
    sample_type: str
    alpha: Alpha
    black: float = 0
    white: float = 255
    nodata: float = np.nan
    rgba: np.ndarray | None = None

    @classmethod
    def from_array(cls, array: np.ndarray, source: object) -> Self:
        """Validate a batch of images of any accepted shape and range; errors name `source`."""
        values = _to_channels_last(array, source)
        alpha = Alpha.POSSIBLE if values.shape[3] in (2, 4) else Alpha.NO
        if values.dtype == np.uint8 or not len(values):
            return cls(values, values.dtype.name, alpha)
        low, high = _find_finite_range(values)
        if low > high:
            raise UserError(f"All pixels in {source} are NaN or infinite. Replace them.")
        levels = _infer_levels(low, high, values.dtype.kind == "f")
        return cls(values, values.dtype.name, alpha, *levels)

    @classmethod
    def from_image(cls, image: Path | str | Image.Image) -> Self:
        """Decode one image file or PIL image."""
        samples = extract_samples(image) if isinstance(image, Image.Image) else read_samples(image)
        white: float | None = {"uint8": 255, "uint16": 65535}.get(samples.sample_type)
        black, white = (
            (0, white) if white else _infer_levels(*_find_finite_range(samples.values), True)
        )
        array = cls(samples.values[None], samples.sample_type, samples.alpha, black, white)
        rgba = None if samples.rgba is None else samples.rgba[None]
        return replace(array, nodata=samples.nodata, rgba=rgba)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def band_count(self) -> int:
        """The number of bands, including alpha."""
        return self.values.shape[3]

    def take_subset(self, indices: list[int] | slice) -> Self:
        """Return the images at `indices`, with the same levels."""
        rgba = None if self.rgba is None else self.rgba[indices]
        return replace(self, values=self.values[indices], rgba=rgba)

    def has_transparency(self) -> bool:
        """Return whether the first image's last band is transparency, by its tag or its samples."""
        if self.alpha is Alpha.POSSIBLE:
            return is_transparency(self.values[0])
        return self.alpha is Alpha.YES

    def read_images(self) -> np.ndarray:
        """Return the decoded images (N, H, W, C) in the array's own levels.

        This is how runs without an `IntensityScale` were trained: a possible alpha band is alpha.
        """
        if self.rgba is not None:
            return self.rgba
        if self.band_count in (1, 3) or self.alpha is not Alpha.NO:
            return self._normalize_values(self.values)
        bands = expand_bands(get_default_bands(self.band_count))
        return self._normalize_values(self.values.take(bands, 3))

    def serialize_images(self) -> Iterator[bytes]:
        """Yield bytes for each image that are equal for all its lossless encodings."""
        if self.rgba is not None:
            return map(_serialize_image, self.rgba)
        # Stored digests omit the extra samples of 8-bit RGB TIFF files, which Pillow drops.
        is_padded = self.sample_type == "uint8" and self.alpha is Alpha.NO and self.band_count <= 6
        return map(
            _serialize_image, self._normalize_values(self.values[..., : 3 if is_padded else None])
        )

    def _normalize_values(self, values: np.ndarray) -> np.ndarray:
        if values.dtype == np.uint8:
            return values
        span = self.white - self.black
        with np.errstate(over="ignore"):
            images = (values.astype(np.float32) - self.black) / span
        if np.isfinite(images).all():
            return images
        fill = self.nodata / span if self.sample_type == "uint16" and self.nodata > 0 else 0
        return np.nan_to_num(images, nan=fill, posinf=0, neginf=0)


def _find_finite_range(values: np.ndarray) -> tuple[float, float]:
    """Return the minimum and the maximum, or (inf, −inf) if no value is finite."""
    low, high = float(values.min()), float(values.max())
    if np.isfinite([low, high]).all():
        return low, high
    is_finite = np.isfinite(values)
    low = float(values.min(where=is_finite, initial=np.inf))
    return low, float(values.max(where=is_finite, initial=-np.inf))


def _infer_levels(low: float, high: float, is_float: bool) -> tuple[float, float]:
    """Return the black and white levels. A standard range is preferred, so dark data stays dark."""
    if low > high:  # only no-data
        return 0, 1
    if low < 0:  # centered or standardized data has no standard range
        return low, max(high, low + 1)
    overshoot = FLOAT_OVERSHOOT if is_float else 1
    return 0, max(high, next((white for white in WHITE_LEVELS if high <= white * overshoot), high))


def _to_channels_last(array: np.ndarray, source: object) -> np.ndarray:
    shape = array.shape
    if array.dtype.kind not in "buif":
        raise UserError(f"The pixels in {source} have dtype {array.dtype}. Expected numbers.")
    if array.ndim == 2 and (image_size := round(shape[1] ** 0.5)) ** 2 == shape[1]:
        array = array.reshape(len(array), image_size, image_size)
    if array.ndim == 3:
        array = array[..., None]
    elif array.ndim == 4 and _is_channels_first(*shape[1:]):
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or not array.shape[3] or min(array.shape[1:3]) < 2:
        raise UserError(
            f"The images in {source} have shape {shape}. {SHAPE_HINT} "
            "A single image needs a batch axis: image[None]."
        )
    if array.shape[1] * array.shape[2] > MAX_PIXELS:
        raise UserError(f"The images in {source} exceed the limit of {MAX_PIXELS:,} pixels.")
    return array


def _is_channels_first(first: int, second: int, third: int) -> bool:
    """Up to four channels are recognized by their count, and more by the images being square."""
    if min(first, third) <= 4:
        return first == 1 or third > 4
    return first != second and (second == third or first < third)


def blend_alpha[T: (np.ndarray, Tensor)](colors: T, alpha: T) -> T:
    """Composite each image over black or white.

    A mostly transparent image is ink, and gets the opposite background. A mostly opaque one is a
    sheet of paper, which the background continues.

    Args:
        colors: Floats in [0, 1], (N, H, W, C).
        alpha: Floats in [0, 1], (N, H, W).

    Returns:
        The opaque images, (N, H, W, C).
    """
    is_dark = (colors.mean(3) * alpha).sum((1, 2)) < alpha.sum((1, 2)) / 2
    is_white = is_dark != (alpha.mean((1, 2)) > 0.6)
    return colors * alpha[..., None] + (is_white[:, None, None] * (1 - alpha))[..., None]


def to_rgb_image(image: np.ndarray) -> Image.Image:
    """Convert a decoded image (H, W, C) to an opaque RGB image for display, without brightening."""
    values = image[None].astype(np.float32) / (255 if image.dtype == np.uint8 else 1)
    has_alpha = image.shape[2] in (2, 4)
    colors = values[..., :-1] if has_alpha else values
    if has_alpha:
        colors = blend_alpha(colors, values[..., -1] / values[..., -1].max(initial=1e-30))
    levels = np.rint(colors[0].clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(np.broadcast_to(levels, (*image.shape[:2], 3)))


def _serialize_image(image: np.ndarray) -> bytes:
    if image.dtype == np.uint8:
        levels = image.astype("<u2") * 257
    else:
        levels = np.rint(image * 65535).astype("<u2")
    channels = list(levels.transpose(2, 0, 1))
    if len(channels) in (2, 4) and channels[-1].min() == 65535:  # opaque
        channels.pop()
    if len(channels) >= 3 and (levels[..., 1:3] == levels[..., :1]).all():  # gray
        del channels[1:3]
    return b"%dx%d " % image.shape[:2] + b"".join(channel.tobytes() for channel in channels)
