"""Histograms of oriented gradients. Nothing is learned or downloaded."""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.images import ImageFormat, make_gaussian_windows, make_grid_axis
from ssl_mnist.embeddings.encoder import Encoder

DIRECTION_COUNT = 12
HISTOGRAM_SIZE = 7 * 7 * DIRECTION_COUNT
TYPICAL_WIDTH, TYPICAL_HEIGHT = 0.30, 0.41  # standard deviations of a digit, in grid units


class GradientHistograms(Encoder):
    """Encodes an image by its gradients, pooled on a 7×7 grid in each of 12 directions.

    Args:
        image_format: The data's own preprocessing, which the network shares.
        projection: The arguments of `PcaProjection`.
        deskew: Normalize the slant and size first, as suits handwriting.
        signed: Distinguish an image from its negative.
        power: The exponent of each bin. A lower one weights faint texture more than outlines.
    """

    def __init__(
        self,
        image_format: ImageFormat,
        projection: Mapping[str, Any] = {},
        deskew: bool = False,
        signed: bool = False,
        power: float = 0.5,
    ) -> None:
        super().__init__(image_format, projection, deskew=deskew, signed=signed, power=power)
        self.deskew, self.signed, self.power = deskew, signed, power

    def extract_features(self, images: Tensor) -> Tensor:
        bins = compute_histograms(images, deskew=self.deskew, signed=self.signed, power=self.power)
        return bins[:, None]


def compute_histograms(images: Tensor, *, deskew: bool, signed: bool, power: float = 0.5) -> Tensor:
    """Return unit vectors (N, bins) for float images (N, C, H, W).

    `model=dual` takes these as input, so changing their values requires a new checkpoint format.
    """
    gray = images if images.shape[1] == 1 else images.mean(1, keepdim=True)
    pixels = _deskew_images(gray) if deskew else gray
    return F.normalize(_pool_gradients(pixels, signed).pow_(power))


def _deskew_images(images: Tensor) -> Tensor:
    """Center the foreground, remove its slant, normalize its height and partly its width."""
    size = images.shape[2:]
    y, x = torch.meshgrid([make_grid_axis(length, images.device) for length in size], indexing="ij")
    monomials = torch.stack([x, y, x * x, x * y, y * y]).flatten(1)
    mass = F.normalize(images.flatten(1), p=1)
    cx, cy, xx, xy, yy = (mass @ monomials.T).unbind(1)
    variance_y = (yy - cy * cy).clamp(min=1e-3)
    shear = (xy - cx * cy) / variance_y
    variance_x = (xx - cx * cx - shear**2 * variance_y).clamp(min=1e-4)
    a, b = (variance_x.sqrt() / TYPICAL_WIDTH).sqrt(), variance_y.sqrt() / TYPICAL_HEIGHT
    affine = torch.stack([a, shear * b, cx, torch.zeros_like(a), b, cy], dim=1).view(-1, 2, 3)
    grid = affine @ torch.stack([x, y, torch.ones_like(x)]).flatten(1)
    return F.grid_sample(images, grid.view(-1, 2, *size).permute(0, 2, 3, 1), align_corners=False)


def _pool_gradients(images: Tensor, signed: bool) -> Tensor:
    """Pool |g| · relu(cos(angle of g − θ))⁸ on a 7×7 grid, for each direction θ.

    The batch is the last dimension of every tensor, which makes pooling two wide matrix products.
    """
    height, width = images.shape[2:]
    padded = F.pad(images[:, 0].permute(1, 2, 0), (0, 0, 1, 1, 1, 1)).contiguous()  # (H, W, N)
    horizontal, vertical = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    gx = (horizontal[:-2] + horizontal[2:]).add_(horizontal[1:-1], alpha=2)  # Sobel
    gy = (vertical[:, :-2] + vertical[:, 2:]).add_(vertical[:, 1:-1], alpha=2)
    to_eighth_root = (gx * gx).addcmul_(gy, gy).clamp_(min=1e-18).log_().mul_(-7 / 16).exp_()
    roots = torch.stack([gx, gy]).mul_(to_eighth_root).flatten(1)  # g, at the length |g|^⅛

    angles = torch.arange(DIRECTION_COUNT, device=images.device) * (2 * math.pi / DIRECTION_COUNT)
    axes = torch.stack([angles.cos(), angles.sin()], dim=1)
    projected = (axes @ roots).relu_() if signed else axes[: DIRECTION_COUNT // 2] @ roots
    response = projected.mul_(projected).mul_(projected).mul_(projected)

    rows = _make_pooling_windows(height, images.device) @ response.view(len(response), height, -1)
    pooled = _make_pooling_windows(width, images.device) @ rows.view(7 * len(response), width, -1)
    return pooled.view(len(response), 7, 7, -1).permute(3, 0, 2, 1).flatten(1)


def _make_pooling_windows(size: int, device: torch.device) -> Tensor:
    """Seven pooling windows along one axis, (7, size), laid out for 28 pixels and scaled."""
    scale = size / 28
    centers = torch.linspace(4, 24, 7, device=device) * scale - 0.5
    return make_gaussian_windows(centers, size, sigma=2.0 * scale)
