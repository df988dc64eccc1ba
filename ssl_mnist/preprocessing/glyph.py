"""Normalization of one glyph on a plain background to MNIST's format.

Inputs are square canvases (N, S, S) in [0, 1]. `spacing` (N, 2) is the height and width of a canvas
pixel, in pixels of the original image.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.preprocessing.filters import apply_opening, compute_median, make_box_matrix

MNIST_SIZE = 28
GLYPH_SIZE = 20  # MNIST scales the longer side of each digit's bounding box to this
MIN_STROKE_WIDTH = 1.9  # in output pixels; thinner strokes are thickened


def normalize_glyph(images: Tensor, spacing: Tensor) -> Tensor:
    """Return bright glyphs on black, (N, 28, 28), scaled and centered as in MNIST."""
    return center_foreground(extract_foreground(images), spacing, images)


def center_foreground(foreground: Tensor, spacing: Tensor, images: Tensor) -> Tensor:
    """Scale each glyph to fit 20×20 pixels, and center it by its mass.

    Args:
        foreground: The ink in [0, 1], (N, S, S).
        spacing: The size of a canvas pixel, (N, 2).
        images: The canvases of `foreground`. One that is in MNIST's format is returned unchanged.

    Returns:
        The glyphs, (N, 28, 28).
    """
    strokes = foreground * (foreground > 0.3)  # faint marks must not widen the bounding box
    profiles = F.normalize(torch.stack([strokes.sum(2), strokes.sum(1)], dim=1), p=1, dim=2)
    cumulative = profiles.cumsum(2)  # (N, 2, S): over rows, and over columns
    start, stop = (cumulative < 0.002).sum(2), (cumulative < 0.998).sum(2) + 1  # ignores a speck
    scale = spacing * GLYPH_SIZE / ((stop - start) * spacing).amax(1, keepdim=True)
    stroke_width = _estimate_stroke_width(foreground) * scale.mean(1)  # in output pixels
    thickening = (MIN_STROKE_WIDTH / stroke_width.clamp(min=0.1)).clamp(min=1)[:, None]

    source = torch.arange(foreground.shape[1]) + 0.5
    center = (profiles * source).sum(2)
    corner = (MNIST_SIZE / 2 + 0.5 - (center - start) * scale).round()  # whole pixels, as in MNIST
    target = torch.arange(MNIST_SIZE) + 0.5
    grid = (target - corner[..., None]) / scale[..., None] + start[..., None]
    radius = (thickening.clamp(max=1.4) / scale).clamp(min=1)[..., None, None]
    weights = (1 - (grid[..., None] - source).abs() / radius).clamp(min=0) / radius
    glyphs = weights[:, 0] @ foreground @ weights[:, 1].mT
    peak = glyphs.amax((1, 2)).clamp(min=1e-6)[:, None]
    glyphs = glyphs * torch.maximum(thickening, 1 / peak)[..., None]
    if images.shape[1] != MNIST_SIZE:
        return glyphs
    # Resampling an image that is already in MNIST's format would only blur it.
    is_centered = (center - MNIST_SIZE / 2 - 0.5).abs() < 1
    is_aligned = ((spacing == 1) & ((scale - 1).abs() < 0.2) & is_centered).all(1)[:, None, None]
    return torch.where(is_aligned & (compute_border_median(images) == 0), images, glyphs)


def _estimate_stroke_width(foreground: Tensor) -> Tensor:
    """Return the area divided by half the perimeter, (N,)."""
    dy, dx = foreground.diff(dim=1)[:, :, 1:], foreground.diff(dim=2)[:, 1:]
    perimeter = (dy * dy + dx * dx).sqrt().sum((1, 2))
    return 2 * foreground.sum((1, 2)) / perimeter.clamp(min=1e-6)


def extract_foreground(images: Tensor) -> Tensor:
    """Return the ink in [0, 1], (N, S, S), without the background's level, shadows and noise."""
    images = torch.where(has_bright_foreground(images), images, 1 - images)
    level, peak = compute_border_median(images), images.amax((1, 2), keepdim=True)
    background = apply_opening(images, get_max_stroke_width(images))
    is_bold_stroke = background - level > 0.8 * (peak - level)
    background = torch.where(is_bold_stroke, level, background)
    foreground = (images - background) / (1 - background).clamp(min=0.1)  # shadows multiply
    peak = foreground.amax((1, 2), keepdim=True)
    noise_level = torch.minimum(3.5 * compute_border_median(foreground), peak / 2)
    return ((foreground - noise_level) / (peak - noise_level).clamp(min=1e-3)).clamp(0, 1)


def get_max_stroke_width(images: Tensor) -> int:
    """Return the odd width, in canvas pixels, above which a structure counts as background."""
    return images.shape[1] // 8 * 2 + 1


def has_bright_foreground(images: Tensor) -> Tensor:
    """Return whether the ink is brighter than the background, (N, 1, 1).

    Two cues are summed. Ink is far from the border's intensity, which holds for bold strokes. Ink
    is the rarer intensity in its neighborhood (skewness), which holds under a deep shadow.
    """
    level = compute_border_median(images)
    above, below = images.amax((1, 2), True) - level, level - images.amin((1, 2), True)
    blur = F.normalize(make_box_matrix(images.shape[1], get_max_stroke_width(images) // 2), p=1)
    detail = images - blur @ images @ blur.T
    power = detail.square()
    skewness = (power * detail).mean((1, 2), True) / (power.mean((1, 2), True) ** 1.5 + 1e-12)
    return (above - below) / (above + below + 1e-6) + (skewness / 2).tanh() > 0


def compute_border_median(images: Tensor) -> Tensor:
    """Return the median of the border, (N, 1, 1). Corners, where ink is rarest, weigh more."""
    size = images.shape[1]
    last_row = size * (size - 1)
    edges = [*range(size), *range(last_row, last_row + size)]
    edges += [*range(0, last_row + 1, size), *range(size - 1, last_row + size, size)]
    corners = [0, size - 1, last_row, last_row + size - 1] * (size // 2)
    return compute_median(images.flatten(1).index_select(1, torch.tensor(edges + corners)))
