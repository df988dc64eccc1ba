"""Pixels as features: weaker than gradient histograms, but with different errors."""

import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.embeddings.encoder import Encoder


class PixelEncoder(Encoder):
    """The square root of each pixel, which emphasizes dark textures."""

    def __init__(self, image_format: ImageFormat) -> None:
        super().__init__(image_format, {"whitening": 0.3})

    def extract_features(self, images: Tensor) -> Tensor:
        return F.normalize(images.sqrt().flatten(1))[:, None]
