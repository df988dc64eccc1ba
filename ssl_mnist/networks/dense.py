"""The fully connected autoencoder."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.layers import build_dense_decoder, build_dense_layers


class DenseAutoencoder(Network):
    """An MLP encoder, and a decoder with the same widths in reverse order.

    Args:
        image_format: Input format.
        classes: Number of classes.
        widths: Widths of the encoder's hidden layers.
        bottleneck: Number of latent dimensions.
        activation: A key of `ACTIVATIONS`.
        batch_norm: Whether the encoder uses batch normalization.
        tied: Whether the decoder uses the transposes of the encoder's weight matrices.
    """

    def __init__(
        self,
        *,
        image_format: ImageFormat,
        classes: int,
        widths: Sequence[int],
        bottleneck: int,
        activation: str,
        batch_norm: bool,
        tied: bool,
    ) -> None:
        sizes = [image_format.pixels, *widths, bottleneck]
        encoder = nn.Sequential(nn.Flatten(), *build_dense_layers(sizes, activation, batch_norm))
        decoder = build_dense_decoder(sizes[:0:-1], activation, image_format)
        if tied:
            encoder_layers = [layer for layer in encoder if isinstance(layer, nn.Linear)]
            for index, layer in enumerate(decoder):
                if isinstance(layer, nn.Linear):
                    decoder[index] = TransposedLinear(encoder_layers.pop())
        super().__init__(encoder, decoder, bottleneck, classes)


class TransposedLinear(nn.Module):
    """A linear layer whose weight is tied to the transpose of `layer`'s, with a separate bias."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight
        self.bias = nn.Parameter(layer.weight.new_zeros(layer.in_features))

    def forward(self, inputs: Tensor) -> Tensor:
        return F.linear(inputs, self.weight.T, self.bias)
