"""Gray conversion, alpha removal and contrast standardization.

Input images are (N, H, W, C) with gray, gray and alpha, RGB or RGBA channels. They are uint8, or
floats with white at 1.
"""

import torch
from torch import Tensor

from ssl_mnist.base.images import to_bytes, to_float
from ssl_mnist.io.image_array import blend_alpha

LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # ITU-R BT.601


def to_gray_levels(images: Tensor) -> Tensor:
    """Return integer-valued floats (N, H, W), scaled so that each image's maximum is 255.

    Runs of format 1 store digests of these values, so they must not change.
    """
    colors, alpha = _split_alpha(images)
    gray = _scale_to_peak(colors)
    if colors.shape[3] == 3:
        gray = _scale_to_peak(_to_luma(_quantize_levels(gray)))
    if alpha is not None:
        gray = blend_alpha(gray, _scale_to_peak(alpha))
    return _quantize_levels(gray[..., 0])


def to_opaque_colors(images: Tensor, channel_count: int) -> Tensor:
    """Return opaque uint8 (N, C, H, W) of unchanged brightness.

    C is 1 if the images are gray or `channel_count` is 1, and otherwise 3.
    """
    colors, alpha = _split_alpha(images)
    if alpha is not None:
        colors = blend_alpha(to_float(colors), to_float(alpha))
    if colors.shape[3] > channel_count:
        colors = _to_luma(to_float(colors))
    return (colors if colors.dtype == torch.uint8 else to_bytes(colors)).permute(0, 3, 1, 2)


def standardize_contrast(images: Tensor, min_std: float) -> Tensor:
    """Give each image (N, C, H, W) mean 0.5 and standard deviation 0.2; `min_std` caps the gain."""
    centered = images - images.mean((1, 2, 3), keepdim=True)
    return 0.5 + 0.2 * centered / centered.std((1, 2, 3), keepdim=True).clamp(min=min_std)


def _split_alpha(images: Tensor) -> tuple[Tensor, Tensor | None]:
    return (images, None) if images.shape[3] % 2 else (images[..., :-1], images[..., -1])


def _to_luma(colors: Tensor) -> Tensor:
    return (colors @ torch.tensor(LUMA_WEIGHTS))[..., None]


def _scale_to_peak(values: Tensor) -> Tensor:
    """Scale each image to a maximum of 1, after shifting a negative minimum to 0."""
    dims = tuple(range(1, values.ndim))
    if values.dtype != torch.uint8:
        values = values - values.amin(dims, True).clamp(max=0)
    values = values.float()
    return values / values.amax(dims, True).clamp(min=1e-30)


def _quantize_levels(values: Tensor) -> Tensor:
    return (values * 255).add_(0.499).floor_()  # below 0.5, so that float error cannot flip a tie
