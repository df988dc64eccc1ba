"""The convolutional autoencoder of Duclos's paper, whose decoder mirrors its encoder."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.networks import conv
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.layers import build_activation


class MirrorAutoencoder(Network):
    """Three convolution and pooling stages; then one convolution and three upsampling ones.

    The latents are the last stage's flattened feature maps. The arguments are as in
    `ConvAutoencoder`.
    """

    def __init__(
        self,
        *,
        image_format: ImageFormat,
        classes: int,
        widths: Sequence[int],
        activation: str,
        batch_norm: bool,
    ) -> None:
        conv.validate_architecture(image_format, widths)
        quarter_size = image_format.height // 4
        map_size = (quarter_size + 1) // 2
        blocks = [
            conv.build_conv_block(*channels, activation, batch_norm, pool=True, padding=1)
            for channels in pairwise([image_format.channels, *widths])
        ]
        encoder = nn.Sequential(*blocks, conv.FlattenChannelsLast())
        decoder = nn.Sequential(
            conv.UnflattenChannelsLast(map_size, map_size),
            nn.Conv2d(widths[2], widths[2], 3, padding=1),
            build_activation(activation),
            UpsampledConv(widths[2], widths[1], padding=1),  # 4 → 8
            build_activation(activation),
            UpsampledConv(widths[1], widths[0], padding=1 - quarter_size % 2),  # → 14
            build_activation(activation),
            UpsampledConv(widths[0], image_format.channels, padding=1),  # → 28
        )
        super().__init__(encoder, decoder, map_size * map_size * widths[2], classes)
        self.to(memory_format=torch.channels_last)


class UpsampledConv(nn.Conv2d):
    """Nearest-neighbor 2× upsampling and a 3×3 convolution, fused into one operation.

    A 3×3 window of the upsampled image covers only 2×2 distinct pixels, so the weights that apply
    to the same pixel are summed first. The result is a transposed 4×4 convolution of stride 2,
    with 4/9 of the multiplications.
    """

    bias: Tensor

    def __init__(self, in_channels: int, out_channels: int, padding: int) -> None:
        super().__init__(in_channels, out_channels, 3, padding=padding)
        axis_map = torch.tensor([[0.0, 0, 1, 1], [0, 1, 1, 0], [1, 1, 0, 0]])
        self.kernel_map = nn.Buffer(torch.kron(axis_map, axis_map), persistent=False)  # (9, 16)

    def forward(self, input: Tensor) -> Tensor:
        kernel, crop = self.weight.reshape(-1, 9) @ self.kernel_map, 2 - int(self.padding[0])
        if self.out_channels > 1:
            kernel = kernel.view(self.out_channels, -1, 4, 4).transpose(0, 1)
            return F.conv_transpose2d(input, kernel, self.bias, 2, crop)
        # A convolution with one output channel underuses SIMD lanes; matmul and fold is faster.
        batch_size, channels, size, _ = input.shape
        pixels = input.permute(0, 2, 3, 1).reshape(-1, channels)
        patches = (pixels @ kernel).view(batch_size, -1, 16).mT.float()
        return F.fold(patches, 2 * (size + 1 - crop), 4, padding=crop, stride=2) + self.bias
