"""Resampling, smoothing and morphological filters that can be exported to ONNX."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def resize_bilinear(images: Tensor, height: int, width: int) -> Tensor:
    """Resize gray levels (N, H, W) as Pillow's bilinear filter does, rounding after each axis."""
    if not torch.compiler.is_exporting():
        if images.shape[1:] == (height, width):
            return images
        if images.shape[1] - height > max(2 * (images.shape[2] - width), 0):  # Pillow's axis order
            return _resize_rows(_resize_rows(images.mT, height).mT, width)
    return _resize_rows(_resize_rows(images, width).mT, height).mT


def _resize_rows(images: Tensor, width: int) -> Tensor:
    weights = (1 - _compute_distances(images.shape[2], width)).clamp_(min=0)
    weights = weights / weights.sum(1, keepdim=True)
    weights = weights.mul_(2**22).add_(0.5).floor_() / 2**22  # Pillow's fixed point decides ties
    return (images.double() @ weights.T).add_(0.5).floor_()


def resize_bicubic(images: Tensor, height: int, width: int) -> Tensor:
    """Resize uint8 (N, C, H, W) with antialiasing."""
    if not torch.compiler.is_exporting():  # ten times as fast, but ONNX has no such operator
        return F.interpolate(images, (height, width), mode="bicubic", antialias=True)
    rows = (images.float() @ _make_cubic_weights(images.shape[3], width).T).round().clamp(0, 255)
    resized = _make_cubic_weights(images.shape[2], height) @ rows
    return resized.round().clamp(0, 255).to(torch.uint8)


def _make_cubic_weights(source_size: int, target_size: int) -> Tensor:
    x = _compute_distances(source_size, target_size).float().clamp(max=2)  # Keys's kernel, a = −0.5
    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    return weights / weights.sum(1, keepdim=True)


def _compute_distances(source_size: int, target_size: int) -> Tensor:
    """Return pixel center distances (target_size, source_size), in pixels of the coarser grid."""
    step = torch.scalar_tensor(source_size, dtype=torch.float64) / target_size
    centers = (torch.arange(target_size).double() + 0.5) * step - 0.5
    return (centers[:, None] - torch.arange(source_size)).abs_() / step.clamp(min=1)


def apply_max_filter(images: Tensor, height: int, width: int) -> Tensor:
    """Return the maximum over each `height` × `width` window of (N, H, W), without padding.

    The window grows by repeated doubling, which is much faster than max pooling.
    """
    if torch.compiler.is_exporting():  # two operators export faster than dozens
        pooled = F.max_pool2d(images[:, None], (height, 1), stride=1)
        return F.max_pool2d(pooled, (1, width), stride=1)[:, 0]
    for dim, window_size in (1, height), (2, width):
        covered_size = 1
        while covered_size < window_size:
            step = min(covered_size, window_size - covered_size)
            length = images.shape[dim] - step
            images = torch.maximum(images.narrow(dim, 0, length), images.narrow(dim, step, length))
            covered_size += step
    return images


def apply_opening(images: Tensor, size: int) -> Tensor:
    """Remove bright structures narrower than `size` from (N, H, W), with replicate padding."""
    padded = F.pad(images[:, None], [size - 1] * 4, mode="replicate")[:, 0]
    return apply_max_filter(-apply_max_filter(-padded, size, size), size, size)


def compute_median(values: Tensor) -> Tensor:
    """Return the lower median of each row of (N, K), as (N, 1, 1)."""
    if torch.compiler.is_exporting():  # ONNX has no median operator
        return values.sort(1).values[:, (values.shape[1] - 1) // 2, None, None]
    return values.median(1).values[:, None, None]


def make_box_matrix(size: int, radius: int) -> Tensor:
    """Return a banded matrix `b` (size, size) such that `b @ image @ b` is a box sum."""
    return torch.from_numpy(np.abs(np.arange(size)[:, None] - np.arange(size)) <= radius).float()


def make_blur_matrix(size: int, radius: int) -> Tensor:
    """Return triangular weights `b` (size, size) of radius 2·`radius`: `b @ image @ b.T` blurs."""
    box = make_box_matrix(size, radius)
    return F.normalize(box @ box, p=1)
