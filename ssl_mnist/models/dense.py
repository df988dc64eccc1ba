"""The fully connected autoencoders: `model=dense` and `model=dense_deep`."""

import torch
from PIL import Image
from torch import nn

from ssl_mnist.data.tensors import SampleSet
from ssl_mnist.models.base import AutoencoderModule
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.dense import DenseAutoencoder
from ssl_mnist.reporting.figures import draw_signed_mosaic


class DenseModule(AutoencoderModule):
    network_class = DenseAutoencoder

    def pictures(self, network: Network, shown: SampleSet) -> dict[str, Image.Image]:
        image_format = self.student.image_format
        first_layer = next(layer for layer in network.modules() if isinstance(layer, nn.Linear))
        if first_layer.in_features != image_format.pixels:
            return {}
        filters = first_layer.weight.view(-1, *image_format.shape)
        return {"first_filters": draw_signed_mosaic(filters)}


class DeepDenseModule(DenseModule):
    def pictures(self, network: Network, shown: SampleSet) -> dict[str, Image.Image]:
        """Add each latent unit's contribution to the output, since it has no pixel weights."""
        units = torch.eye(network.latent_size)
        contributions = network.decode(units) - network.decode(0 * units)
        return super().pictures(network, shown) | {"code_units": draw_signed_mosaic(contributions)}
