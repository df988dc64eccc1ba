"""The base class of the autoencoders' LightningModules."""

from torch import Tensor

from ssl_mnist.methods.term import ReconstructionLoss
from ssl_mnist.models.classifier import ClassifierModule
from ssl_mnist.networks.pixel_losses import PIXEL_LOSSES


class AutoencoderModule(ClassifierModule):
    """A `ClassifierModule` whose network can also reconstruct its input."""

    def reconstruction_loss(self, encodings: Tensor, images: Tensor) -> Tensor:
        """Return the loss of reconstructing `images` (N, C, H, W) from their `encodings`."""
        return self.compute_pixel_loss(self.network.reconstruct(encodings), images)

    def compute_pixel_loss(self, logits: Tensor, images: Tensor) -> Tensor:
        """Return `model.reconstruction_loss`, summed over pixels and averaged over images."""
        loss = PIXEL_LOSSES[self.config.model.reconstruction_loss]
        return loss(logits.float(), images) / len(images)

    def get_reconstruction_loss(self) -> ReconstructionLoss | None:
        return None if self.network.decoder is None else self.reconstruction_loss
