"""An autoencoder with two encoders of complementary errors, one head and one decoder."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.base.hardware import disable_autocast
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.embeddings.histograms import HISTOGRAM_SIZE, compute_histograms
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.conv import build_decoder, build_encoder
from ssl_mnist.networks.layers import build_dense_layers


class DualAutoencoder(Network):
    """A convolutional encoder of the pixels, and an MLP encoder of their gradient histograms.

    The arguments not listed here are those of `ConvAutoencoder`.

    Args:
        hidden: Width of the histogram encoder's hidden layer.
        deskew: Whether images are deskewed before their histograms are computed.
        bottleneck: Number of latent dimensions, divided equally between the two encoders.
    """

    def __init__(
        self,
        *,
        image_format: ImageFormat,
        classes: int,
        widths: Sequence[int],
        depth: int,
        hidden: int,
        deskew: bool,
        bottleneck: int,
        activation: str,
        batch_norm: bool,
    ) -> None:
        dense_size = bottleneck // 2
        conv_size = bottleneck - dense_size
        conv_encoder = build_encoder(image_format, widths, depth, conv_size, activation, batch_norm)
        layers = build_dense_layers([HISTOGRAM_SIZE, hidden, dense_size], activation, batch_norm)
        encoder = AlternatingEncoders(conv_encoder, nn.Sequential(HistogramLayer(deskew), *layers))
        super().__init__(encoder, build_decoder(image_format, bottleneck), bottleneck, classes)
        self.conv_size, self.dense_size = conv_size, dense_size
        self.to(memory_format=torch.channels_last)

    def reconstruct(self, encoding: Tensor) -> Tensor:
        """Return pixel logits (N, C, H, W). In eval mode, use the convolutional latents only.

        The histogram latents do not retain an image's slant and scale.
        """
        if not self.training:
            encoding = F.pad(2 * encoding[:, : self.conv_size], (0, self.dense_size))
        return self.decode(encoding)


class AlternatingEncoders(nn.Module):
    """Concatenate the latents of two encoders. In training, use only one encoder per image.

    Even indices use `first` and odd indices `second`, with zeros for the other's latents, as in
    dropout. Each encoder thus learns to classify independently, at half the cost. At inference
    both outputs are halved, so that a linear head averages the two encoders' logits.
    """

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, images: Tensor) -> Tensor:
        if not (self.training and torch.is_grad_enabled()) or len(images) < 4:
            return torch.cat([self.first(images), self.second(images)], dim=1) / 2
        even, odd = self.first(images[::2]), self.second(images[1::2])
        latents = even.new_zeros(len(images), even.shape[1] + odd.shape[1])
        latents[::2, : even.shape[1]], latents[1::2, even.shape[1] :] = even, odd
        return latents


class HistogramLayer(nn.Module):
    """The k-NN graph's gradient histograms, (N, HISTOGRAM_SIZE), as a non-differentiable layer."""

    def __init__(self, deskew: bool) -> None:
        super().__init__()
        self.deskew = deskew

    def forward(self, images: Tensor) -> Tensor:
        with disable_autocast(images.device):
            return 10 * compute_histograms(images.detach(), deskew=self.deskew, signed=True)
