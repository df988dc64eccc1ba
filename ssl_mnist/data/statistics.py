"""Image statistics for model selection."""

from typing import NamedTuple

import torch

from ssl_mnist.base.images import ImageFormat, to_float
from ssl_mnist.base.seeding import draw_sample
from ssl_mnist.data.dataset import ImageSet, preprocess_images
from ssl_mnist.preprocessing.normalization import normalize_images

THUMBNAIL_FORMAT = ImageFormat(3, 32, 32, "exact")
SAMPLE_SIZE = 200


class ImageStatistics(NamedTuple):
    image_size: float  # the median of the shorter sides
    is_color: bool
    has_plain_background: bool  # as ink on paper has


def compute_image_statistics(image_set: ImageSet) -> ImageStatistics:
    """Measure a sample of the images. Unreadable files are skipped here, and reported later."""
    sample = image_set.take_subset(draw_sample(torch.arange(len(image_set.labels)), SAMPLE_SIZE))
    sizes, parts = [], []
    for chunk in sample.collection.iterate_chunks():
        sizes += [min(image.shape[:2]) for image in chunk.images]
        parts.append(normalize_images(chunk.images, THUMBNAIL_FORMAT))
    parts = parts if sizes else [preprocess_images(sample.images, THUMBNAIL_FORMAT)]  # raises
    images = to_float(torch.cat(parts))
    gray = images.mean(1, keepdim=True)
    chroma = (images - gray).abs().mean((1, 2, 3)) / gray.mean((1, 2, 3)).clamp(min=0.05)
    border = torch.cat([gray[:, 0, [0, -1]], gray[:, 0, :, [0, -1]].mT], 1).flatten(1)
    contrast = (gray.flatten(1) - border.median(1, keepdim=True).values).abs()
    background_fractions = (contrast <= 0.1 * contrast.amax(1, keepdim=True)).float().mean(1)
    return ImageStatistics(
        float(torch.tensor(sizes).median()),
        is_color=float((chroma > 0.03).float().mean()) > 0.1,
        has_plain_background=float(background_fractions.median()) > 0.45,
    )


def score_intensity(labeled: ImageSet) -> float:
    """Return the leave-one-out 1-NN accuracy on each channel's mean and standard deviation."""
    if len(labeled.labels.unique()) < 2:
        return 0.0
    images = to_float(preprocess_images(labeled.images, THUMBNAIL_FORMAT))
    moments = torch.cat([images.mean((2, 3)), images.std((2, 3))], 1)
    neighbors = torch.cdist(moments, moments).fill_diagonal_(torch.inf).argmin(1)
    return float((labeled.labels[neighbors] == labeled.labels).float().mean())
