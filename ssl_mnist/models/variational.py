"""The variational autoencoders: `model=vmf` and `model=gaussian`."""

from PIL import Image
from torch import Tensor

from ssl_mnist.data.tensors import SampleSet
from ssl_mnist.inference.forward import run_inference
from ssl_mnist.inference.generation import decode_prior_grid
from ssl_mnist.models.base import AutoencoderModule
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.gaussian import GaussianVAE
from ssl_mnist.networks.variational import VariationalNetwork
from ssl_mnist.networks.vmf import VonMisesFisherVAE
from ssl_mnist.reporting.figures import draw_mosaic, draw_sphere_map


class VariationalModule(AutoencoderModule):
    network: VariationalNetwork

    def reconstruction_loss(self, encodings: Tensor, images: Tensor) -> Tensor:
        """Return the negative ELBO: the pixel loss of one posterior sample, plus the KL term."""
        latents, divergence = self.network.sample(encodings)
        error = self.compute_pixel_loss(self.network.decode(latents), images)
        return error + (divergence.mean() if isinstance(divergence, Tensor) else divergence)

    def pictures(self, network: Network, shown: SampleSet) -> dict[str, Image.Image]:
        figures = {"prior_grid": draw_mosaic(decode_prior_grid(network))}
        if network.latent_size == 3:
            latents = run_inference(network, shown.inputs).latents
            figures["sphere"] = draw_sphere_map(latents, shown.labels, self.student.classes)
        return figures


class GaussianModule(VariationalModule):
    network_class = GaussianVAE


class VonMisesFisherModule(VariationalModule):
    network_class = VonMisesFisherVAE
