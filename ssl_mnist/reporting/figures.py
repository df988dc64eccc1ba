"""Image grids and Matplotlib figures of a run, as PIL images.

Matplotlib is imported inside the functions, because `generate` does not need it and it is slow to
import.
"""

import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ssl_mnist.base.images import to_bytes
from ssl_mnist.reporting.gallery import get_drawable_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_mosaic(images: Tensor, columns: int | None = None, cell_size: int = 56) -> Image.Image:
    """Arrange images in a grid.

    Args:
        images: (N, C, H, W), in [0, 1].
        columns: Number of images per row; by default the grid is about square.
        cell_size: Each image is upscaled by an integer factor to about this width in pixels.
    """
    columns = columns or math.ceil(math.sqrt(len(images)))
    scale = max(round(cell_size / images.shape[-1]), 1)
    cells = F.interpolate(images.detach().float().contiguous(), scale_factor=scale)
    cells = F.pad(cells, (1, 1, 1, 1, 0, 0, 0, -len(images) % columns), value=0.3)
    grid = cells.unflatten(0, (-1, columns)).permute(0, 3, 1, 4, 2)  # (rows, H, columns, W, C)
    return Image.fromarray(to_bytes(grid.flatten(2, 3).flatten(0, 1).squeeze(2)).numpy())


def draw_signed_mosaic(patterns: Tensor) -> Image.Image:
    """Draw signed patterns (N, C, H, W), each scaled to the full range, with zero as mid-gray."""
    return draw_mosaic(0.5 + patterns / (2 * patterns.abs().amax((1, 2, 3), keepdim=True) + 1e-12))


def draw_reconstructions(images: Tensor, decoded: Tensor, columns: int = 16) -> Image.Image:
    """Draw each full row of `images` above the same row of `decoded`, both (N, C, H, W)."""
    columns = min(columns, len(images))
    count = len(images) // columns * columns
    rows = [batch[:count].unflatten(0, (-1, columns)) for batch in (images, decoded)]
    return draw_mosaic(torch.stack(rows, dim=1).flatten(0, 2), columns)


def create_figure(width: float, height: float) -> Figure:
    """Create a figure of this size in inches, without pyplot's global state."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=100, layout="tight")


def render_figure(figure: Figure) -> Image.Image:
    """Rasterize a figure to an RGB image."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_parse_math(False)  # a class named $x$ is not a formula
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Tight layout")
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def draw_confusion_matrix(confusion: Tensor, classes: Sequence[str]) -> Image.Image:
    """Draw counts (true class, predicted class).

    Only the errors are colored, because the diagonal would dominate the color scale.
    """
    size, names = min(3 + 0.3 * len(classes), 16), get_drawable_names(classes)
    figure = create_figure(size, size)
    axes = figure.subplots(subplot_kw={"xlabel": "predicted", "ylabel": "true"})
    errors = confusion.clone().fill_diagonal_(0)
    axes.imshow(errors.numpy(), cmap="Reds", vmin=0, vmax=1.5 * max(int(errors.max()), 1))
    if len(names) <= 100:
        axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 2 else 0)
        axes.set_yticks(range(len(names)), names)
    if len(names) <= 40:
        for row, column in confusion.nonzero().tolist():
            axes.text(column, row, f"{confusion[row, column]}", ha="center", va="center", size=8)
    return render_figure(figure)


def draw_sphere_map(latents: Tensor, labels: Tensor, classes: Sequence[str]) -> Image.Image:
    """Plot the directions of `latents` (N, 3) by class, in the Hammer equal-area projection."""
    x, y, z = F.normalize(latents).unbind(1)
    longitude, latitude = torch.atan2(y, x), z.clamp(-1, 1).asin()
    figure = create_figure(10, 5)
    axes = figure.add_subplot(projection="hammer", xticklabels=[], yticklabels=[])
    masks, names = [labels == label for label in range(len(classes))], get_drawable_names(classes)
    handles = [axes.scatter(longitude[mask], latitude[mask], s=3) for mask in masks]
    axes.grid(alpha=0.3)
    axes.legend(handles, names, loc="center left", bbox_to_anchor=(1, 0.5), markerscale=4)
    return render_figure(figure)
