"""Images passed from Python: arrays, and lists of paths, PIL images or arrays."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.image_array import SHAPE_HINT, ImageArray

# One array for all images, or for each image a path or an array of length 1.
type Pixels = ImageArray | list[str | ImageArray]


def convert_python_images(X: Any, is_batch: bool) -> Pixels:
    """Validate `X` without decoding its files.

    Args:
        X: An array, a PIL image, a one-column table of paths, or an iterable of paths, PIL images
            or arrays.
        is_batch: Whether the first axis is known to index images, even if the shape is ambiguous.

    Raises:
        UserError: If `X` has an unsupported dtype or shape.
    """
    if isinstance(X, Image.Image):
        X = [X]
    X = list(X) if isinstance(X, Iterable) and not hasattr(X, "shape") else np.asarray(X)
    if isinstance(X, np.ndarray) and X.shape[1:] == (1,) and X.dtype.kind in "OU":
        X = X[:, 0]
    is_list = not isinstance(X, np.ndarray) or (X.ndim == 1 and X.dtype.kind in "OU")
    if is_list and not _can_stack(X):
        return [_convert_image(item, f"X[{index}]") for index, item in enumerate(X)]
    array = np.asarray(list(X) if is_list else X)
    if array.dtype == object:  # such as a DataFrame with columns of several dtypes
        try:
            array = array.astype(np.float32)
        except TypeError, ValueError:
            raise UserError(f"X contains non-numeric values. {SHAPE_HINT}") from None
    if not is_batch:
        require_batch(array, "X")
    return ImageArray.from_array(array, "X")


def require_batch(array: np.ndarray, source: object) -> None:
    """Raise a UserError if `array` may be a single image, whose rows would be read as images."""
    shape, ndim = array.shape, array.ndim
    is_gray = ndim == 2 and shape[0] == shape[1] >= 16 and math.isqrt(shape[1]) ** 2 == shape[1]
    is_color = ndim == 3 and shape[2] <= 4 < shape[1]
    if is_gray or is_color:
        raise UserError(
            f"{source} has shape {shape}, which may be a single image. If so, add a batch axis: "
            "image[None]. Otherwise reshape it to N×H×W×C."
        )


def _can_stack(items: Any) -> bool:
    if any(isinstance(item, str | os.PathLike | Image.Image) for item in items):
        return False
    return len({(np.shape(item), getattr(item, "dtype", None)) for item in items}) <= 1


def _convert_image(item: Any, source: str) -> str | ImageArray:
    if isinstance(item, str | os.PathLike):
        return os.fsdecode(item)
    if isinstance(item, Image.Image):
        return ImageArray.from_image(item)
    return ImageArray.from_array(np.asarray(item)[None], source)
