"""The convolutional autoencoder, and the convolutional layers that other networks reuse."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.layers import build_activation, build_dense_layers


class ConvAutoencoder(Network):
    """A convolutional encoder with a small pixel-shuffle decoder.

    Args:
        image_format: Input format. Height and width must be multiples of 4, and at least 12.
        classes: Number of classes.
        widths: Channel counts of the three stages.
        depth: Number of encoder convolutions. Those beyond 3 follow the second stage.
        bottleneck: Number of latent dimensions.
        activation: A key of `ACTIVATIONS`.
        batch_norm: Whether the encoder uses batch normalization.
    """

    def __init__(
        self,
        *,
        image_format: ImageFormat,
        classes: int,
        widths: Sequence[int],
        depth: int,
        bottleneck: int,
        activation: str,
        batch_norm: bool,
    ) -> None:
        encoder = build_encoder(image_format, widths, depth, bottleneck, activation, batch_norm)
        super().__init__(encoder, build_decoder(image_format, bottleneck), bottleneck, classes)
        self.to(memory_format=torch.channels_last)


def build_encoder(
    image_format: ImageFormat,
    widths: Sequence[int],
    depth: int,
    bottleneck: int,
    activation: str,
    batch_norm: bool,
) -> nn.Sequential:
    """Return three stages that each halve the resolution, followed by a linear bottleneck.

    The first stage is strided, since pooling at full resolution takes a third of a CPU step.
    The arguments are those of `ConvAutoencoder`.
    """
    validate_architecture(image_format, widths)
    height, width = (math.ceil((size // 4 - 1) / 2) for size in image_format.shape[1:])
    build_block = partial(build_conv_block, activation=activation, batch_norm=batch_norm)
    return nn.Sequential(
        build_block(image_format.channels, widths[0], size=6, stride=2, padding=2),  # 28 → 14
        build_block(widths[0], widths[1], pool=True, padding=0),  # → 6
        *(build_block(widths[1], widths[1], padding=1) for _ in range(depth - 3)),
        build_block(widths[1], widths[2], pool=True, padding=1),  # → 3
        FlattenChannelsLast(),
        *build_dense_layers([height * width * widths[2], bottleneck], activation, batch_norm),
    )


def build_decoder(image_format: ImageFormat, bottleneck: int) -> nn.Sequential:
    """Return a decoder that runs at 1/4 resolution, and shuffles channels into 4×4 patches."""
    height, width = image_format.height // 4, image_format.width // 4
    return nn.Sequential(
        nn.Linear(bottleneck, height * width * 16),
        UnflattenChannelsLast(height, width),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 16 * image_format.channels, 3, padding=1),
        nn.PixelShuffle(4),
    )


def validate_architecture(image_format: ImageFormat, widths: Sequence[int]) -> None:
    """Raise `UserError` unless the widths and the image size fit a three-stage encoder."""
    if len(widths) != 3:
        raise UserError(f"model.widths={widths} must be three channel counts, such as [32,32,64].")
    for size in image_format.height, image_format.width:
        if size % 4 or size < 12:
            raise UserError(f"data.size={size}: this model requires a multiple of 4, at least 12.")


def build_conv_block(
    in_channels: int,
    out_channels: int,
    activation: str,
    batch_norm: bool,
    size: int = 3,
    pool: bool = False,
    **conv_options: Any,
) -> nn.Sequential:
    """Return convolution, max pooling, batch norm and activation, in that order.

    Pooling first reduces the work of the last two layers to a quarter.

    Args:
        in_channels: Number of input channels.
        out_channels: Number of output channels.
        activation: A key of `ACTIVATIONS`.
        batch_norm: Whether to include batch normalization.
        size: Kernel size of the convolution.
        pool: Whether to include 2×2 max pooling.
        **conv_options: Further arguments of `nn.Conv2d`.
    """
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, size, bias=not batch_norm, **conv_options),
        *([nn.MaxPool2d(2, ceil_mode=True)] if pool else []),
        *([nn.BatchNorm2d(out_channels)] if batch_norm else []),
        build_activation(activation),
    )


class FlattenChannelsLast(nn.Module):
    """Flatten (N, C, H, W) to (N, H·W·C), which needs no copy in channels-last memory format."""

    def forward(self, feature_maps: Tensor) -> Tensor:
        return feature_maps.permute(0, 2, 3, 1).flatten(1)


class UnflattenChannelsLast(nn.Module):
    """The inverse of `FlattenChannelsLast`: (N, H·W·C) to (N, C, H, W)."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.size = height, width

    def forward(self, features: Tensor) -> Tensor:
        return features.unflatten(1, (*self.size, -1)).permute(0, 3, 1, 2)
