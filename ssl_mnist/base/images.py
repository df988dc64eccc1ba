"""The image format. Images are stored as uint8 (N, C, H, W), and processed as floats in [0, 1]."""

from typing import NamedTuple

import torch
from torch import Tensor


class ImageFormat(NamedTuple):
    """The input format from which a network is built. The checkpoint stores it.

    Attributes:
        channels: Number of channels.
        height: Height in pixels.
        width: Width in pixels.
        normalization: The `data.normalize` mode that converts an image of any size to this format.
    """

    channels: int
    height: int
    width: int
    normalization: str

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of one image, (C, H, W)."""
        return self.channels, self.height, self.width

    @property
    def pixels(self) -> int:
        """The number of values in one image, C·H·W."""
        return self.channels * self.height * self.width


def to_float(images: Tensor) -> Tensor:
    """Convert to float32. uint8 is scaled to [0, 1], and other dtypes are not scaled."""
    return images.float().div_(255) if images.dtype == torch.uint8 else images.float()


def to_bytes(images: Tensor) -> Tensor:
    """Convert floats in [0, 1] to uint8, with rounding and clamping."""
    return images.mul(255).round_().clamp_(0, 255).to(torch.uint8)


def make_grid_axis(size: int, device: torch.device) -> Tensor:
    """Return the pixel centers (size,) of one axis in `grid_sample`'s coordinates, [−1, 1]."""
    return (2 * torch.arange(size, device=device) + 1) / size - 1


def make_gaussian_windows(centers: Tensor, size: int, sigma: float) -> Tensor:
    """Return Gaussian windows of peak 1, so that `windows @ image @ windows.T` blurs or pools.

    Args:
        centers: Window centers (K,), in pixels.
        size: Length of the axis, in pixels.
        sigma: Standard deviation, in pixels.

    Returns:
        The windows, (K, size).
    """
    offsets = torch.arange(size, device=centers.device) - centers[:, None]
    windows = torch.exp(-0.5 * (offsets / sigma) ** 2)
    return windows * (windows >= 1e-6)  # smaller weights give denormal products, which are slow
