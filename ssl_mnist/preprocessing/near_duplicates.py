"""Detection of lossily re-encoded copies of images, by comparing small thumbnails.

Two images match if their fine detail correlates, and their difference looks like JPEG noise: small
relative to that detail, and much smaller at low frequencies. Distinct images of the same subject
differ in illumination or position, and distinct uniform images have uncorrelated detail. A copy
whose detail the encoder erased is missed: omitting a distinct test image is the worse error.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.image_array import blend_alpha
from ssl_mnist.preprocessing.filters import make_box_matrix
from ssl_mnist.preprocessing.intensity import LUMA_WEIGHTS

THUMBNAIL_SIZE = 16
# The luma, its amplitude, the mean RGB color, and the reduction factor. Checkpoints store this.
SIGNATURE_FIELDS = (THUMBNAIL_SIZE**2, 1, 3, 1)
# The thresholds are in 8-bit levels. They were tuned for JPEG quality 75, on the training splits of
# 15 data sets, which docs/image-formats.md lists.
MIN_CORRELATION = 0.7  # of the high-pass filtered thumbnails
MIN_DETAIL = 0.1  # their root mean square; below it, images cannot be told apart
MAX_COLOR_ERROR = 2  # of each channel's mean
MAX_PEAK_RATIO = 4  # of one pixel's error to the tolerance; a small defect is a difference
BLOCK_ELEMENTS = 4 << 20  # bounds the memory of each intermediate tensor


class _Thumbnails(NamedTuple):
    luma: Tensor  # (N, 16, 16), with mean 0
    detail: Tensor  # (N, 256), the high-pass filtered luma with norm 1, or 0
    color: Tensor  # (N, 3)
    tolerance: Tensor  # (N,), of the root mean square error
    coarse_tolerance: Tensor  # (N,), of that error at 4×4 pixels


def compute_signatures(collection: ImageCollection) -> Tensor:
    """Return a signature of each image in the collection's scale, as uint8 (N, 261).

    An unreadable image gets a signature that matches nothing.
    """
    signatures = torch.zeros(len(collection), sum(SIGNATURE_FIELDS), dtype=torch.uint8)
    for indices, images, _ in collection.iterate_chunks():
        if indices:
            batches = [images] if isinstance(images, np.ndarray) else [x[None] for x in images]
            signatures[indices] = torch.cat([_encode_images(batch) for batch in batches])
    return signatures


def find_near_duplicates(queries: ImageCollection, reference_signatures: Tensor) -> Tensor:
    """Find the queries that are re-encoded copies of a reference image.

    The time is proportional to the number of queries times the number of references, and the memory
    to their sum. Images without detail never match, so exact copies also need `compute_digests`.

    Args:
        queries: The images to test, in the same scale as the references.
        reference_signatures: `compute_signatures` of the references, (M, 261).

    Returns:
        A boolean mask, (N,). It is false for an unreadable image.
    """
    is_duplicate = torch.zeros(len(queries), dtype=torch.bool)
    if len(reference_signatures) and len(queries):
        pairs = match_signatures(compute_signatures(queries), reference_signatures.cpu())
        for query_indices, _ in pairs:
            is_duplicate[query_indices] = True
    return is_duplicate


def match_signatures(query_signatures: Tensor, reference_signatures: Tensor) -> Iterator[Tensor]:
    """Yield the query indices and the reference indices of matching pairs, in blocks (2, K)."""
    queries, references = map(_decode_signatures, (query_signatures, reference_signatures))
    query_luma, reference_luma = queries.luma.flatten(1), references.luma.flatten(1)
    reference_norms = reference_luma.square().sum(1)
    max_distances = THUMBNAIL_SIZE**2 * queries.tolerance.square() - query_luma.square().sum(1)
    block_size = max(BLOCK_ELEMENTS // len(reference_signatures), 1)
    for start in range(0, len(query_signatures), block_size):
        block = slice(start, start + block_size)
        # Squared distances, with the query's squared norm moved into `max_distances`.
        distances = torch.addmm(reference_norms, query_luma[block], reference_luma.T, alpha=-2)
        candidates = (distances <= max_distances[block, None]).nonzero() + torch.tensor([start, 0])
        for pairs in candidates.T.split(BLOCK_ELEMENTS // THUMBNAIL_SIZE**2, 1):
            i, j = pairs
            error = queries.luma[i] - references.luma[j]
            coarse_error = error.view(-1, 4, 4, 4, 4).mean((2, 4))
            is_match = (
                ((queries.detail[i] * references.detail[j]).sum(1) >= MIN_CORRELATION)
                & (error.abs().amax((1, 2)) <= MAX_PEAK_RATIO * queries.tolerance[i])
                & (_compute_rms(coarse_error) <= queries.coarse_tolerance[i])
                & ((queries.color[i] - references.color[j]).abs().amax(1) <= MAX_COLOR_ERROR)
            )
            yield pairs[:, is_match]


def _encode_images(images: np.ndarray) -> Tensor:
    """Return the signatures of decoded images (N, H, W, C)."""
    values = torch.tensor(images, dtype=torch.float32) / (255 if images.dtype == np.uint8 else 1)
    if values.shape[3] in (2, 4):
        values = blend_alpha(values[..., :-1], values[..., -1])
    thumbnails = 255 * F.adaptive_avg_pool2d(values.permute(0, 3, 1, 2), THUMBNAIL_SIZE)
    colors = thumbnails.expand(-1, 3, -1, -1).flatten(2)
    luma = colors.mT @ torch.tensor(LUMA_WEIGHTS)
    luma = luma - luma.mean(1, keepdim=True)
    amplitude = luma.abs().amax(1, keepdim=True).ceil().clamp(1, 255)  # preserves faint detail
    factor = torch.full_like(amplitude, math.sqrt(math.prod(images.shape[1:3])) / THUMBNAIL_SIZE)
    fields = [128 + 127 * luma / amplitude, amplitude, colors.mean(2), factor]
    return torch.cat(fields, 1).round().clamp(0, 255).to(torch.uint8)


def _decode_signatures(signatures: Tensor) -> _Thumbnails:
    levels, amplitude, color, factor = signatures.float().split(SIGNATURE_FIELDS, 1)
    luma = ((levels - 128) * amplitude / 127).view(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    blur = F.normalize(make_box_matrix(THUMBNAIL_SIZE, 1), p=1)
    detail = luma - blur @ luma @ blur.T
    strength = _compute_rms(detail)
    # JPEG noise averages out in a large image's thumbnail, unless it is clipped at black or white.
    attenuation = (4 / factor[:, 0].clamp(min=4)).sqrt()
    intensity = luma + (color @ torch.tensor(LUMA_WEIGHTS))[:, None, None]
    clipped_fraction = ((intensity < 8) | (intensity > 247)).float().mean((1, 2))
    return _Thumbnails(
        luma,
        F.normalize(detail.flatten(1)) * (strength >= MIN_DETAIL)[:, None],
        color,
        tolerance=(0.6 + 0.11 * strength).clamp(max=5) * attenuation,
        coarse_tolerance=0.24 + (0.009 + 0.07 * clipped_fraction) * strength,
    )


def _compute_rms(images: Tensor) -> Tensor:
    return images.square().mean((1, 2)).sqrt()
