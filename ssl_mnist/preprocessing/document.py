"""Normalization of a glyph on photographed or scanned paper to MNIST's format.

Ruled lines, specks and the surface around the sheet are removed, and a blank image becomes zero.
Inputs are square canvases (N, S, S) in [0, 1]. Lengths are fractions of S.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ssl_mnist.preprocessing import glyph
from ssl_mnist.preprocessing.filters import apply_opening, compute_median, make_blur_matrix
from ssl_mnist.preprocessing.lines import erase_lines
from ssl_mnist.preprocessing.specks import Box, erase_specks

MIN_DARK_CONTRAST = 0.07  # of dark ink, relative to the paper's brightness
MIN_BRIGHT_CONTRAST = 0.15  # of bright ink, absolute; a highlight on blank paper stays below this
MAX_THUMBNAIL_SIZE = 32


def normalize_document(images: Tensor, spacing: Tensor) -> Tensor:
    """Like `normalize_glyph`, but exclude boxes, specks and the sheet's surroundings.

    Args:
        images: The canvases, (N, S, S).
        spacing: The height and width of a canvas pixel in pixels of the original image, (N, 2).

    Returns:
        The glyphs, (N, 28, 28).
    """
    if images.shape[1] > MAX_THUMBNAIL_SIZE:
        return glyph.center_foreground(_extract_writing(images, spacing), spacing, images)
    # A thumbnail on pure black or white comes from a data set that has already been cleaned.
    level = glyph.compute_border_median(images)
    is_clean = ((level == 0) | (level == 1)) & (images.amin((1, 2), True) < 0.5)
    ink = _replace_where(images, is_clean, lambda i: _normalize_polarity(images[i]))
    ink = _replace_where(ink, ~is_clean, lambda i: _extract_writing(images[i], spacing[i]))
    return glyph.center_foreground(ink, spacing, images)


def _replace_where(images: Tensor, mask: Tensor, compute: Callable[..., Tensor]) -> Tensor:
    """Replace the images in `mask` (N, 1, 1) by `compute(indices)`. ONNX has to compute all."""
    if torch.compiler.is_exporting():
        return torch.where(mask, compute(slice(None)), images)
    indices = mask.flatten().nonzero()[:, 0]
    return images.index_copy(0, indices, compute(indices)) if len(indices) else images


def _normalize_polarity(images: Tensor) -> Tensor:
    """Return bright ink of peak 1 on a dark background."""
    ink = torch.where(glyph.has_bright_foreground(images), images, 1 - images)
    return ink / ink.amax((1, 2), True).clamp(min=1e-3)


def _extract_writing(images: Tensor, spacing: Tensor) -> Tensor:
    """Return the glyph's ink in [0, 1]."""
    edges = _compute_diagonal_edges(images)
    is_bright_ink = glyph.has_bright_foreground(images) & ~_is_sheet(images, edges)
    darkness = torch.where(is_bright_ink, images, 1 - images)
    ink, is_paper, min_contrast = _extract_marks(darkness, is_bright_ink)
    peak = ink.amax((1, 2), True).clamp(min=1e-6)
    writing = erase_specks(erase_lines(ink / peak, is_paper), spacing) * peak
    writing = _sharpen_strokes(writing * (writing.amax((1, 2), True) > min_contrast))
    is_close_up = _is_close_up(darkness, writing, edges)
    return _replace_where(writing, is_close_up, lambda i: glyph.extract_foreground(images[i]))


def _extract_marks(darkness: Tensor, is_bright_ink: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the structures no wider than a stroke, a paper mask, and ink's minimum contrast."""
    background = apply_opening(darkness, glyph.get_max_stroke_width(darkness))
    brightness = (1 - background.amin((1, 2), True)).clamp(min=1e-3)
    light, marks = (1 - background) / brightness, (darkness - background) / brightness
    noise_level = compute_median(marks[:, 1::3, 1::3].flatten(1))
    marks = (marks - noise_level) / light.clamp(min=0.5)  # a shadow scales ink and paper equally
    texture = (0.75 - light).clamp(0.0, 0.25)  # a dim region may be a coarsely textured tabletop
    threshold = torch.where(is_bright_ink, MIN_BRIGHT_CONTRAST / brightness, MIN_DARK_CONTRAST)
    ringing = 0.08 * (1 - light.amin((1, 2), True))  # JPEG artifacts beside a dark edge
    threshold = threshold + 2.5 * noise_level + ringing
    return (marks - texture).relu() * (light > 0.3), light > 0.7, threshold


def _sharpen_strokes(ink: Tensor) -> Tensor:
    """Reopen the loops that blur has filled by unsharp masking, and rescale to [0, 1]."""
    blur = make_blur_matrix(ink.shape[1], max(ink.shape[1] // 32, 1))
    ink = 2 * ink - blur @ ink @ blur.T
    return ((ink / ink.amax((1, 2), True).clamp(min=1e-6) - 0.2) / 0.7).clamp(0, 1)


def _compute_diagonal_edges(images: Tensor) -> Tensor:
    """Return the strength of diagonal edges, (N, S−2, S−2), which ruled lines and sheets lack.

    The sum is proportional to their length, and about 1 for a digit that fills the image.
    """
    size = images.shape[1]
    blur = make_blur_matrix(size, max(size // 64, 1))
    derivative, blur = (blur[2:] - blur[:-2]) / (2 * size), blur[1:-1]
    images = images / (images.amax((1, 2), True) - images.amin((1, 2), True)).clamp(min=0.25)
    dy, dx = (derivative @ images @ blur.T).abs(), (blur @ images @ derivative.T).abs()
    return (3 * torch.minimum(dy, dx) - 0.9 * torch.maximum(dy, dx) - 0.05 / size).relu()


def _is_sheet(images: Tensor, edges: Tensor) -> Tensor:
    """Return whether the bright region is a large rectangle, and thus paper and not ink."""
    mask = (images > (images.amin((1, 2), True) + images.amax((1, 2), True)) / 2).float()
    area, box_area = mask.mean((1, 2)), Box.from_mask(mask).size.prod(1)
    height, width = mask.mean(1).amax(1), mask.mean(2).amax(1)
    is_rectangle = (area > 0.6 * box_area) & (height * width > 0.68 * box_area)
    is_large = torch.minimum(height, width) > 0.35
    is_sheet = is_rectangle & is_large & (edges.sum((1, 2)) < 0.7)
    return (is_sheet | (area > 0.55))[:, None, None]


def _is_close_up(darkness: Tensor, writing: Tensor, edges: Tensor) -> Tensor:
    """Return whether the glyph fills the image, so that the detected lines are its own strokes."""
    minimum, maximum = darkness.amin((1, 2), True), darkness.amax((1, 2), True)
    mask = (darkness > 0.4 * minimum + 0.6 * maximum).float()
    blur = make_blur_matrix(writing.shape[1], writing.shape[1] // 50)  # removes a line's residue
    box, mask_box = Box.from_mask((blur @ writing @ blur.T > 0.3).float()), Box.from_mask(mask)
    touches_border = torch.minimum(box.start, 1 - box.stop).amin(1) < 0.05
    covers_mask = box.expand(0.2).mask_images(mask).sum((1, 2)) > 0.85 * mask.sum((1, 2))
    fills_image = touches_border & covers_mask & (box.size.amax(1) > 0.65)
    is_central = (mask_box.start[:, 1] > 0.3) & (mask_box.stop[:, 1] < 0.7)
    is_vertical_stroke = is_central & (mask_box.size[:, 0] > 0.9) & (box.size[:, 0] == 0)  # a 1
    is_close_up = fills_image | is_vertical_stroke | _has_widespread_edges(edges)
    return is_close_up[:, None, None] & (maximum - minimum > 0.2)


def _has_widespread_edges(edges: Tensor) -> Tensor:
    cumulative = torch.stack([edges.sum(2), edges.sum(1)], 1).cumsum(2)
    total = cumulative[..., -1:]
    span = ((cumulative > 0.1 * total) & (cumulative < 0.9 * total)).float().mean(2).amax(1)
    return (span > 0.62) & (total[:, 0, 0] > 0.42)
