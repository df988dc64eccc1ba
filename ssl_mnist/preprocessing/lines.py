"""Removal of ruled lines and boxes: long straight runs of ink that may be tilted or cross a glyph.

Only horizontal lines are detected, in each image and in its transpose. The canvas is divided into
vertical strips and sheared by several slopes, so that a line is constant along the strip axis of
`runs`, (N, 2, strips, slopes, rows). Lengths are in strips.
"""

import functools

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.preprocessing.filters import apply_max_filter, make_blur_matrix

STRIP_COUNT = 16
MAX_SLOPE = 0.11  # about six degrees
MIN_LINE_LENGTH = 9
MAX_LINE_THICKNESS = 0.55  # `_measure_thickness` of a dark line of 1/20 of the canvas's width


def erase_lines(ink: Tensor, is_paper: Tensor) -> Tensor:
    """Erase lines, except where a stroke crosses them and makes them thicker.

    Args:
        ink: The foreground with peak 1, (N, S, S).
        is_paper: The mask of the sheet, (N, S, S).

    Returns:
        The remaining ink, (N, S, S).
    """
    thickness = _measure_thickness(ink)
    line_thickness = _estimate_line_thickness(thickness, is_paper)
    is_stroke = thickness > 1.25 * line_thickness + 0.04
    ink = ink * (is_stroke[:, 0] & is_stroke[:, 1].mT)
    # The first pass keeps the intersection of two lines. It is isolated, so the second removes it.
    is_stroke = _measure_thickness(ink) > 1.5 * line_thickness + 0.04
    return ink * (is_stroke[:, 0] & is_stroke[:, 1].mT)


def _measure_thickness(ink: Tensor) -> Tensor:
    """Average the ink perpendicular to a line, (N, 2, S, S), which is robust to a slight tilt."""
    return make_blur_matrix(ink.shape[1], ink.shape[1] // 32 + 1) @ torch.stack([ink, ink.mT], 1)


def _estimate_line_thickness(thickness: Tensor, is_paper: Tensor) -> Tensor:
    """Return the component of `thickness` that is due to lines."""
    size = thickness.shape[2]
    strip_indices = np.arange(size) * STRIP_COUNT // size  # of each column
    in_strip = np.arange(STRIP_COUNT)[:, None] == strip_indices
    margin = max(size // 32, 1)  # a line touches the border only if it reaches these columns
    in_strip[0, margin:] = in_strip[-1, :-margin] = False
    weights = torch.from_numpy((in_strip / in_strip.sum(1, keepdims=True)).astype(np.float32))
    has_paper = torch.stack([is_paper.any(1), is_paper.any(2)], 1)
    is_off_paper = (has_paper.float() @ weights.T < 0.99)[..., None, None]

    shear, inverse_shear = _make_shear_indices(size)
    runs = _gather_values(weights @ thickness.mT, shear)
    lines = _gather_values(_select_lines(runs, is_off_paper), inverse_shear).amax(3).flatten(0, 1)
    lines = apply_max_filter(F.pad(lines, (1, 1, 1, 1)), 3, 3)  # a line may end within a strip
    return lines.index_select(1, torch.from_numpy(strip_indices)).mT.reshape(thickness.shape)


def _make_shear_indices(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return flat indices that shear (strips, rows) to (strips, slopes, rows), and the inverse."""
    slopes = np.linspace(-MAX_SLOPE, MAX_SLOPE, size // 32 * 2 + 3)
    strip, slope, row = np.ogrid[:STRIP_COUNT, : len(slopes), :size]
    shift = np.rint(slopes[slope] * ((strip + 0.5) / STRIP_COUNT - 0.5) * size).astype(int)
    shear = strip * size + (row + shift).clip(0, size - 1)
    return shear, (strip * len(slopes) + slope) * size + (row - shift).clip(0, size - 1)


def _gather_values(values: Tensor, indices: np.ndarray) -> Tensor:
    gathered = values.flatten(0, 1).flatten(1).index_select(1, torch.from_numpy(indices.ravel()))
    return gathered.view(-1, 2, *indices.shape)


def _select_lines(runs: Tensor, is_off_paper: Tensor) -> Tensor:
    """Separate lines from strokes, which are shorter, thicker, less uniform or more central."""
    size = runs.shape[4]
    y = (torch.arange(size) + 0.5) / size
    inset = 0.5 - (y - 0.5).abs()
    long_runs = _filter_runs(runs, MIN_LINE_LENGTH)
    level, spanning = long_runs.amax(2, True), (runs + is_off_paper).amin(2, True)
    is_thin = _dilate_rows(level) < MAX_LINE_THICKNESS
    is_line = is_thin & (level > 0.04) & ((runs < 1.3 * long_runs).float().sum(2, True) > 6)
    # An inner line has an end inside the image. A clipped one has its other end at the border.
    is_inner = is_line & (level > 1.3 * _dilate_rows(spanning.amax(3, True)))
    is_clipped = is_inner & (torch.maximum(long_runs[:, :, :1], long_runs[:, :, -1:]) > level / 2)
    is_horizontal = torch.tensor([True, False])[:, None, None, None]
    is_underline = is_horizontal & (y > 0.65) & (_dilate_rows(is_line.float()) > 0)
    candidates = [
        torch.minimum(long_runs, spanning),  # from one edge of the paper to the other
        long_runs * (is_thin & _is_box_edge(is_line, is_inner, is_clipped, y)),
        _filter_border_runs(runs, 10) * (is_thin & (inset < 0.2 + 0.1 * is_horizontal)),
        _filter_border_runs(runs, 5) * (inset < 0.15),
        _filter_runs(runs, 11) * is_underline,
    ]
    return functools.reduce(torch.maximum, candidates)


def _is_box_edge(is_line: Tensor, is_inner: Tensor, is_clipped: Tensor, y: Tensor) -> Tensor:
    """A box has four edges of which two are inner lines, or three inner lines and the border.

    This excludes a glyph with a headline and two stems, and a stem between ruled lines.
    """
    edge_count, inner_count = _count_box_edges(is_line, y), _count_box_edges(is_inner, y)
    has_clipped = is_clipped.float().amax((1, 2, 3, 4), True) > 0
    has_box = ((edge_count == 4) & (inner_count >= 2)) | ((inner_count == 3) & has_clipped)
    top = torch.where(is_line, y, 1).amin((3, 4), True)
    bottom = torch.where(is_line, y, 0).amax((3, 4), True)
    return has_box & ((y < top + 0.14) | (y > bottom - 0.14)) & ((y - 0.5).abs() > 0.12)


def _count_box_edges(is_line: Tensor, y: Tensor) -> Tensor:
    outer_thirds = torch.stack([y < 0.35, y > 0.65])
    return (is_line.float().amax(3, True) * outer_thirds).amax(4, True).sum((1, 3), True)


def _dilate_rows(runs: Tensor) -> Tensor:
    """Return the maximum over the rows within 1/16 of the canvas."""
    radius = runs.shape[4] // 16
    padded = F.pad(runs.flatten(0, 2), (radius, radius))
    return apply_max_filter(padded, 1, 2 * radius + 1).view(runs.shape)


def _filter_border_runs(runs: Tensor, min_length: int) -> Tensor:
    return _filter_runs(runs, STRIP_COUNT, padding=STRIP_COUNT - min_length)


def _filter_runs(runs: Tensor, min_length: int, padding: int = 0) -> Tensor:
    """Apply an opening along the strips. A run at the border is extended by `padding` strips."""
    padded = F.pad(-runs.flatten(3).flatten(0, 1), (0, 0, padding, padding), value=-1.0)
    margin = min_length - 1 - padding
    eroded = F.pad(-apply_max_filter(padded, min_length, 1), (0, 0, margin, margin))
    return apply_max_filter(eroded, min_length, 1).view(runs.shape)
