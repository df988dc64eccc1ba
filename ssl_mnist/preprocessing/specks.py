"""Removal of specks: small blobs that are too far from the glyph to be its dots."""

from typing import NamedTuple

import torch
from torch import Tensor

MARGIN = 0.16  # of the image's shorter side; a blob entirely within this margin is not the glyph
MAX_DOT_DISTANCE = 0.25, 0.2  # vertical and horizontal, relative to the glyph's size
MAX_NARROW_DOT_DISTANCE = 0.65  # above a narrow glyph, such as i or j


class Box(NamedTuple):
    """One axis-aligned box per image. Corners are (N, 2), as fractions of the height and width."""

    start: Tensor
    stop: Tensor

    @classmethod
    def from_mask(cls, mask: Tensor) -> Box:
        """Return the bounding boxes of a 0/1 mask (N, S, S). If it is empty, `stop` < `start`."""
        profiles = torch.stack([mask.amax(2), mask.amax(1)], 1)
        stops = torch.arange(1, mask.shape[1] + 1) / mask.shape[1]
        return cls(1 - (profiles * stops.flip(0)).amax(2), (profiles * stops).amax(2))

    @property
    def size(self) -> Tensor:
        """The height and width, (N, 2), which are 0 for an empty box."""
        return (self.stop - self.start).relu()

    def expand(self, margin: Tensor | float) -> Box:
        """Return the boxes enlarged by `margin` in every direction."""
        return Box(self.start - margin, self.stop + margin)

    def mask_images(self, images: Tensor) -> Tensor:
        """Return `images` (N, S, S) with the pixels outside the boxes set to zero."""
        axis = (torch.arange(images.shape[1]) + 0.5) / images.shape[1]
        spans = ((axis > self.start[..., None]) & (axis < self.stop[..., None])).float()
        return images * spans[:, 0, :, None] * spans[:, 1, None]


def erase_specks(ink: Tensor, spacing: Tensor) -> Tensor:
    """Erase the ink that is far from the strokes, which is all of it if there are no strokes.

    Args:
        ink: The foreground, (N, S, S).
        spacing: The height and width of a canvas pixel in pixels of the original image, (N, 2).

    Returns:
        The remaining ink, (N, S, S).
    """
    unit = spacing.amin(1, True) / spacing  # the image's shorter side, as a fraction of each side
    margin = MARGIN * unit
    interior = Box(margin, 1 - margin)
    strokes = _find_strokes((ink > 0.3 * ink.amax((1, 2), True)).float(), interior, unit)
    search_box = Box.from_mask(interior.mask_images(strokes)).expand(0.6 * margin)
    box = Box.from_mask(search_box.mask_images(strokes))
    distance = box.size.amax(1, True) * torch.tensor(MAX_DOT_DISTANCE)
    is_narrow = box.size[:, 1:] < 0.45 * box.size[:, :1]
    top_distance = torch.where(is_narrow, box.size * torch.tensor([MAX_NARROW_DOT_DISTANCE, 0]), 0)
    # Dots at the border are excluded, because an erased line leaves residue there.
    start = (box.start - torch.maximum(distance, top_distance)).clamp(min=0.03)
    stop = (box.stop + distance).clamp(max=0.97)
    return Box(torch.minimum(start, box.start), torch.maximum(stop, box.stop)).mask_images(ink)


def _find_strokes(mask: Tensor, interior: Box, unit: Tensor) -> Tensor:
    """Remove the blobs of up to 1/6 of the shorter side, unless one of them is the glyph itself."""
    large, medium = _remove_small_blobs(mask, unit / 13), _remove_small_blobs(mask, unit / 20)
    central = interior.mask_images(medium)
    size = Box.from_mask(central).size
    is_round = (size / unit).amax(1) < 1.8 * (size / unit).amin(1)
    is_blot = is_round & (central.mean((1, 2)) > 0.55 * size.prod(1))
    has_large = interior.mask_images(large).amax((1, 2)) > 0
    return torch.where((has_large | is_blot)[:, None, None], large, medium)


def _remove_small_blobs(mask: Tensor, radius: Tensor) -> Tensor:
    """Remove the blobs that fit in a rectangle of `radius` (N, 2) with an empty ring around it."""
    size = mask.shape[1]
    offsets = (torch.arange(size)[:, None] - torch.arange(size)).abs().float()
    radius = (radius * size).clamp(min=1.5).round()[..., None, None]  # in pixels
    inner, outer = (offsets <= radius).float(), (offsets <= radius + 1 + size // 100).float()
    is_isolated = outer[:, 0] @ mask @ outer[:, 1] == inner[:, 0] @ mask @ inner[:, 1]
    return mask * (inner[:, 0] @ is_isolated.float() @ inner[:, 1] == 0)
