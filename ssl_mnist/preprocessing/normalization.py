"""Normalization of decoded images of any size to a network's input format.

A decoded image is an array (H, W, C) with gray, gray and alpha, RGB or RGBA channels. It is uint8,
or float32 with white at 1. A run stores the name of its normalization, so these functions are part
of the checkpoint format: a change to their output requires a new name.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import ImageFormat, to_bytes, to_float
from ssl_mnist.preprocessing.document import normalize_document
from ssl_mnist.preprocessing.filters import resize_bicubic, resize_bilinear
from ssl_mnist.preprocessing.glyph import MNIST_SIZE, normalize_glyph
from ssl_mnist.preprocessing.intensity import standardize_contrast, to_gray_levels, to_opaque_colors

BATCH_PIXELS = 250_000  # a batch of this size fits in the CPU cache
CANVAS_SIZES = (MNIST_SIZE, 32, 64, 128)
MIN_SCALE = 0.9  # an image uses the smallest canvas that scales it by at least this factor

type Shape = tuple[int, int, int]
type DecodedImages = Sequence[np.ndarray] | np.ndarray


class Normalization(NamedTuple):
    """A resize to a common canvas, after which images of all sizes are processed in batches.

    Attributes:
        resize: Maps images (N, H, W, C) and the canvas's shape to uint8 canvases.
        postprocess: Maps float canvases and their pixel spacing (N, 2) to the output.
        canvas_sizes: The square canvases to choose from. If empty, the canvas is the output's size.
    """

    resize: Callable[[Tensor, Shape], Tensor]
    postprocess: Callable[[Tensor, Tensor], Tensor] | None = None
    canvas_sizes: tuple[int, ...] = ()


def _resize_gray(images: Tensor, shape: Shape) -> Tensor:
    return resize_bilinear(to_gray_levels(images), *shape[1:])[:, None].to(torch.uint8)


def _resize_gray_bicubic(images: Tensor, shape: Shape) -> Tensor:
    return resize_bicubic(to_gray_levels(images)[:, None].to(torch.uint8), *shape[1:])


def _resize_color(images: Tensor, shape: Shape) -> Tensor:
    return resize_bicubic(to_opaque_colors(images, shape[0]), *shape[1:])


def _crop_and_resize_color(images: Tensor, shape: Shape) -> Tensor:
    height, width = images.shape[1:3]
    size = torch.sym_min(height, width)
    square = images.narrow(1, (height - size) // 2, size).narrow(2, (width - size) // 2, size)
    return _resize_color(square, shape)


NORMALIZATIONS = {
    "paper": Normalization(
        _resize_gray_bicubic, lambda x, spacing: normalize_document(x[:, 0], spacing), CANVAS_SIZES
    ),
    "glyph": Normalization(
        _resize_gray, lambda x, spacing: normalize_glyph(x[:, 0], spacing), CANVAS_SIZES
    ),
    "contrast": Normalization(_resize_gray, lambda x, _: standardize_contrast(x, min_std=1e-3)),
    # A uniform image keeps its hue, and its noise is amplified at most five times.
    "color": Normalization(_resize_color, lambda x, _: standardize_contrast(x, min_std=0.04)),
    "resize": Normalization(_resize_gray),
    "exact": Normalization(_resize_color),
    "center_crop": Normalization(_crop_and_resize_color),
}


def normalize_images(images: DecodedImages, image_format: ImageFormat) -> Tensor:
    """Normalize each image independently of the others.

    Args:
        images: Decoded images (H, W, C) of any sizes, or one array (N, H, W, C).
        image_format: The output's shape and the name of the normalization.

    Returns:
        uint8 (N, C, H, W).

    Raises:
        UserError: If the normalization is unknown, or cannot produce the format's shape.
    """
    normalization = _get_normalization(image_format)
    output = torch.empty(len(images), *image_format.shape, dtype=torch.uint8)
    for shape, indices in _iterate_batches(images, _list_canvas_shapes(image_format)):
        order, canvases, sizes = [], [], []
        for group in _group_indices(images, indices):
            stacked = torch.from_numpy(np.stack([images[index] for index in group]))
            canvases.append(normalization.resize(stacked, shape).expand(-1, *shape))
            sizes += [stacked.shape[1:3]] * len(group)
            order += group
        output[order] = _postprocess_batch(torch.cat(canvases), torch.tensor(sizes), image_format)
    return output


class RawInput(nn.Module):
    """`normalize_images` as an ONNX graph, from one uint8 image (H, W, 3) to floats (1, C, H, W).

    Export it with `optimize=False`: that pass takes longer than the rest of the export, and
    onnxruntime repeats it.
    """

    def __init__(self, image_format: ImageFormat) -> None:
        super().__init__()
        self.image_format, self.normalization = image_format, _get_normalization(image_format)

    def forward(self, image: Tensor) -> Tensor:
        size = torch.stack([torch.scalar_tensor(length) for length in image.shape[:2]])[None]
        # The graph cannot branch on the size, so it computes every canvas and then selects one.
        *smaller_shapes, largest_shape = _list_canvas_shapes(self.image_format)
        output = self._normalize_on_canvas(image, size, largest_shape)
        for shape in reversed(smaller_shapes):
            fits = size.max() * MIN_SCALE <= shape[1]
            output = torch.where(fits, self._normalize_on_canvas(image, size, shape), output)
        return output

    def _normalize_on_canvas(self, image: Tensor, size: Tensor, shape: Shape) -> Tensor:
        canvas = self.normalization.resize(image[None], shape).expand(1, *shape)
        return to_float(_postprocess_batch(canvas, size, self.image_format))


def _get_normalization(image_format: ImageFormat) -> Normalization:
    name = image_format.normalization
    if name not in NORMALIZATIONS:
        raise UserError(f"Unknown normalization {name!r}. Use {', '.join(NORMALIZATIONS)}.")
    if NORMALIZATIONS[name].canvas_sizes and image_format.shape != (1, MNIST_SIZE, MNIST_SIZE):
        raise UserError(
            f"The normalization {name!r} requires the image shape 1×{MNIST_SIZE}×{MNIST_SIZE}, not "
            f"{'×'.join(map(str, image_format.shape))}. Use that shape, or 'contrast'."
        )
    return NORMALIZATIONS[name]


def _list_canvas_shapes(image_format: ImageFormat) -> list[Shape]:
    sizes = _get_normalization(image_format).canvas_sizes
    return [(1, size, size) for size in sizes] or [image_format.shape]


def _postprocess_batch(canvases: Tensor, sizes: Tensor, image_format: ImageFormat) -> Tensor:
    postprocess = _get_normalization(image_format).postprocess
    if postprocess is None:
        return canvases
    output = postprocess(to_float(canvases), sizes / canvases.shape[2])
    return to_bytes(output).reshape(-1, *image_format.shape)


def _iterate_batches(images: DecodedImages, shapes: list[Shape]) -> Iterator[tuple[Shape, list]]:
    """Yield a canvas shape and the indices of images that use it, in batches of bounded memory."""
    indices_by_shape: dict[Shape, list[int]] = defaultdict(list)
    max_pixels: dict[Shape, int] = defaultdict(int)
    for indices in _group_indices(images, range(len(images))):
        height, width = images[indices[0]].shape[:2]
        min_size = MIN_SCALE * max(height, width)
        shape = next((shape for shape in shapes if shape[1] >= min_size), shapes[-1])
        indices_by_shape[shape] += indices
        max_pixels[shape] = max(max_pixels[shape], height * width // 16, shape[1] * shape[2])
    for shape, indices in indices_by_shape.items():
        batch_size = max(BATCH_PIXELS // max_pixels[shape], 1)
        for start in range(0, len(indices), batch_size):
            yield shape, indices[start : start + batch_size]


def _group_indices(images: DecodedImages, indices: Sequence[int]) -> list[list[int]]:
    """Group `indices` by the shape and dtype of their images."""
    groups = defaultdict(list)
    for index in indices:
        groups[images[index].shape, images[index].dtype].append(index)
    return list(groups.values())
