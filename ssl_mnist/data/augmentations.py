"""torchvision v2 transforms that sample parameters per image and process a whole batch at once.

A built-in v2 transform samples once per call, so `Augmentation` applies those to one image at a
time.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms import v2

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.hardware import disable_autocast
from ssl_mnist.base.images import make_gaussian_windows, make_grid_axis

ELASTIC_GRID_SIZE = 5  # control points per axis of the elastic displacement field


class BatchTransform(v2.Transform):
    """A v2 transform of one float batch (N, C, H, W) in [0, 1], with parameters for each image.

    Subclasses implement v2's `transform` hook and sample their parameters in it, so `params` is
    empty.
    """

    def __post_init__(self) -> None:
        super().__init__()  # a dataclass's generated __init__ does not call nn.Module's


@dataclass(eq=False)
class RandomWarp(BatchTransform):
    """A random affine and elastic deformation, applied in one bilinear `grid_sample`.

    The affine parameters are uniform between the negative and the positive of their limit.

    Args:
        degrees: Limit of the rotation.
        log_scale: Limit of the log scale, sampled independently for each axis.
        shear: Limit of the horizontal shear.
        shift: Limit of the translation, as a fraction of the image size.
        elastic: Standard deviation of the elastic displacement, as a fraction of the image size.
        mirror: Whether to flip horizontally with probability 0.5.
        padding: "zeros", "border" or "reflection".
    """

    degrees: float = 0.0
    log_scale: float = 0.0
    shear: float = 0.0
    shift: float = 0.0
    elastic: float = 0.0
    mirror: bool = False
    padding: str = "zeros"

    def sample_coefficients(self, count: int, device: torch.device) -> Tensor:
        """Return the coefficients (count, 2, 3 + 25) of sampling grids in `_make_warp_basis`."""
        angle, x_scale, y_scale, shear, x_shift, y_shift, flip = _sample_uniform(device, 7, count)
        angle, shear = angle * math.radians(self.degrees), shear * self.shear
        x_scale, y_scale = (x_scale * self.log_scale).exp(), (y_scale * self.log_scale).exp()
        if self.mirror:
            x_scale = x_scale.copysign(flip)
        cos, sin, max_shift = angle.cos(), angle.sin(), 2 * self.shift  # the grid spans [−1, 1]
        x_row = cos * x_scale, (shear * cos - sin) * y_scale, x_shift * max_shift
        y_row = sin * x_scale, (shear * sin + cos) * y_scale, y_shift * max_shift
        affine = torch.stack([*x_row, *y_row], dim=1).view(count, 2, 3)
        field = torch.randn(count, 2, ELASTIC_GRID_SIZE**2, device=device) * (2 * self.elastic)
        return torch.cat([affine, field], dim=2)

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        size, coefficients = images.shape[2:], self.sample_coefficients(len(images), images.device)
        grid = (coefficients @ _make_warp_basis(*size, images.device)).view(-1, 2, *size)
        grid = grid.permute(0, 2, 3, 1)
        return F.grid_sample(images, grid, padding_mode=self.padding, align_corners=False)


@cache
def _make_warp_basis(height: int, width: int, device: torch.device) -> Tensor:
    """Return the basis (3 + 25, H·W) of all grids: x, y, 1 and each control point's weights."""
    x, y = torch.meshgrid([make_grid_axis(size, device) for size in (width, height)], indexing="xy")
    control_points = torch.eye(ELASTIC_GRID_SIZE**2).view(1, -1, *[ELASTIC_GRID_SIZE] * 2)
    weights = F.interpolate(control_points, (height, width), mode="bicubic")[0].to(device)
    return torch.cat([torch.stack([x, y, torch.ones_like(x)]), weights]).flatten(1)


@dataclass(eq=False)
class RandomGain(BatchTransform):
    """Scale each image's intensities about a gray level, and clamp them to [0, 1].

    Args:
        log_gain: The log of the gain is uniform in ±`log_gain`.
        around: The invariant gray level: 0 varies brightness, and 0.5 varies contrast.
        invert: Whether to negate the gain with probability 0.5.
    """

    log_gain: float
    around: float = 0.0
    invert: bool = False

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        exponent, sign = _sample_uniform(images.device, 2, len(images), 1, 1, 1)
        gain = (exponent * self.log_gain).exp()
        if self.invert:
            gain = gain.copysign(sign)
        return torch.addcmul(self.around * (1 - gain), images, gain).clamp_(0, 1)


@dataclass(eq=False)
class RandomOverlay(BatchTransform):
    """Add a scaled, vertically flipped copy of a random image of the batch.

    Without it, self-training on photographs learns to classify by the background.

    Args:
        strength: The weight of the overlay is uniform in ±`strength`.
    """

    strength: float

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        overlays = images[torch.randperm(len(images), device=images.device)].flip(2)
        weight = self.strength * _sample_uniform(images.device, len(images), 1, 1, 1)
        return ((overlays - 0.5) * weight).add_(images).clamp_(0, 1)


@dataclass(eq=False)
class RandomColor(BatchTransform):
    """Scale each image's saturation, and add an offset to each of its channels.

    Args:
        log_saturation: The log of the saturation factor is uniform in ±`log_saturation`.
        cast: The offsets are uniform in ±`cast`.
    """

    log_saturation: float
    cast: float

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        noise = _sample_uniform(images.device, len(images), 1 + images.shape[1], 1, 1)
        saturation, offsets = (noise[:, :1] * self.log_saturation).exp(), noise[:, 1:] * self.cast
        return images.mean(1, keepdim=True).lerp(images, saturation).add_(offsets).clamp_(0, 1)


@dataclass(eq=False)
class RandomSharpness(BatchTransform):
    """Blur or sharpen: interpolate toward a blurred copy, with a weight uniform in [−1, 1).

    Args:
        sigma: Standard deviation of the Gaussian blur, in pixels.
    """

    sigma: float

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        weight = _sample_uniform(images.device, len(images), 1, 1, 1)
        normalizer = _apply_gaussian(torch.ones_like(images[:1, :1]), self.sigma)
        return images.lerp(_apply_gaussian(images, self.sigma) / normalizer, weight).clamp_(0, 1)


@dataclass(eq=False)
class RandomCutout(BatchTransform):
    """Fill a square whose center is uniform over the image.

    Args:
        size: Edge length of the square, as a fraction of the image size.
        fill: The intensity to fill with.
    """

    size: float
    fill: float = 0.0

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        y, x = _sample_uniform(images.device, len(images), 2, 1).unbind(1)
        y_mask = (make_grid_axis(images.shape[2], images.device) - y).abs() < self.size
        x_mask = (make_grid_axis(images.shape[3], images.device) - x).abs() < self.size
        return images.masked_fill(y_mask[:, None, :, None] & x_mask[:, None, None, :], self.fill)


class RandomBinarize(BatchTransform):
    """Replace each pixel by a Bernoulli sample whose probability is the pixel's intensity."""

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        return torch.rand_like(images).lt_(images)


@dataclass(eq=False)
class RandomStrokes(BatchTransform):
    """Add line segments at the ends of a glyph's strokes, for invariance to serifs and crossbars.

    Args:
        stroke_count: Number of candidate segments per image.
        probability: Probability that a candidate is rendered.
        length: Range of a segment's length, in pixels.
        radius: Range of a segment's half thickness, in pixels.
    """

    stroke_count: int = 2
    probability: float = 0.6
    length: tuple[float, float] = (4.2, 14.0)
    radius: tuple[float, float] = (1.3, 2.0)

    def sample_strokes(self, images: Tensor) -> Tensor:
        """Return (N, stroke_count, 6): center x and y, cosine, sine, half length and radius."""
        anchor = torch.multinomial(_score_endpoints(images), self.stroke_count, replacement=True)
        noise = torch.rand(7, *anchor.shape, device=images.device)
        presence, kind, crossing, anchor_position, angle, length, radius = noise
        # Half of the segments are crossbars: nearly horizontal, and anchored near their midpoint.
        is_bar = kind < 0.5
        angle = torch.where(is_bar, 0.2 * torch.randn_like(angle), 2 * math.pi * angle)
        bar_position = 0.3 + 0.4 * anchor_position
        anchor_position = torch.where(is_bar, bar_position, anchor_position * (crossing < 0.5))
        length = self.length[0] + (self.length[1] - self.length[0]) * length
        radius = self.radius[0] + (self.radius[1] - self.radius[0]) * radius
        cos, sin, center_offset = angle.cos(), angle.sin(), (0.5 - anchor_position) * length
        width = images.shape[3]
        x, y = anchor % width + center_offset * cos, anchor // width + center_offset * sin
        return torch.stack([x, y, cos, sin, length / 2, radius * (presence < self.probability)], 2)

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        x, y, cos, sin, half_length, radius = self.sample_strokes(images)[..., None, None].unbind(2)
        rows, columns = (torch.arange(size, device=images.device) for size in images.shape[2:])
        dx, dy = columns - x, rows[:, None] - y
        axial_distance = (dx * cos + dy * sin).abs_().sub_(half_length).clamp_(min=0)
        distance = torch.hypot(axial_distance, dy * cos - dx * sin)  # (N, stroke_count, H, W)
        return torch.maximum(images, (radius - distance).amax(1, keepdim=True).clamp_(0, 1))


def _score_endpoints(images: Tensor) -> Tensor:
    """Return weights (N, H·W) on foreground pixels, largest where the local density is lowest."""
    density = _apply_gaussian(images[:, :1], sigma=3.0).flatten(1) + 1e-3
    pixels = images[:, 0].flatten(1)
    is_foreground = pixels >= pixels.amax(1, keepdim=True) / 2
    return is_foreground / density.pow(3).square()


@dataclass(eq=False)
class RandomDropout(BatchTransform):
    """Inverted dropout. It is the only transform that also applies to embeddings (N, D).

    Args:
        probability: Probability that an element is set to zero.
    """

    probability: float

    def transform(self, images: Tensor, params: dict[str, Any]) -> Tensor:
        return images * (torch.rand_like(images) >= self.probability) / (1 - self.probability)


def _sample_uniform(device: torch.device, *shape: int) -> Tensor:
    """Return samples of the uniform distribution on [−1, 1)."""
    return torch.rand(shape, device=device) * 2 - 1


def _apply_gaussian(images: Tensor, sigma: float) -> Tensor:
    """Convolve with an unnormalized Gaussian of peak 1, with zero padding."""
    vertical, horizontal = (
        make_gaussian_windows(torch.arange(size, device=images.device), size, sigma)
        for size in images.shape[2:]
    )
    return vertical @ images @ horizontal


class Augmentation:
    """A sequence of named transforms, each with independent random parameters for every image.

    Args:
        transforms: Transforms by name, applied in order. An entry that is None is skipped.
    """

    def __init__(self, transforms: Mapping[str, Callable[[Tensor], Tensor] | None]) -> None:
        self.transforms = {name: value for name, value in transforms.items() if value is not None}

    def __call__(self, images: Tensor) -> Tensor:
        """Augment float images (N, C, H, W) or embeddings (N, D).

        Raises:
            UserError: If a transform changes the shape.
        """
        shape = images.shape
        for name, transform in self.transforms.items():
            if images.dim() == 2 and not isinstance(transform, RandomDropout):
                continue  # geometric and color transforms are undefined for embeddings
            with disable_autocast(images.device):
                if isinstance(transform, BatchTransform):
                    images = transform(images)
                else:
                    images = torch.stack([transform(image) for image in images])
            if images.shape != shape:
                raise UserError(f"Transform {name!r} must preserve {shape}; got {images.shape}.")
        return images
