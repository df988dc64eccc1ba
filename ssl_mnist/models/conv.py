"""The convolutional autoencoders: `model=conv`, `model=dual` and `model=mirror`."""

from typing import ClassVar

from PIL import Image
from torch import nn

from ssl_mnist.data.tensors import SampleSet
from ssl_mnist.models.base import AutoencoderModule
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.conv import ConvAutoencoder
from ssl_mnist.networks.dual import DualAutoencoder
from ssl_mnist.networks.mirror import MirrorAutoencoder
from ssl_mnist.reporting.figures import draw_signed_mosaic


class ConvModule(AutoencoderModule):
    network_class: ClassVar[type[Network] | None] = ConvAutoencoder

    def pictures(self, network: Network, shown: SampleSet) -> dict[str, Image.Image]:
        layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
        return {"first_filters": draw_signed_mosaic(layers[0].weight)} if layers else {}


class DualModule(ConvModule):
    network_class = DualAutoencoder


class MirrorModule(ConvModule):
    network_class = MirrorAutoencoder
