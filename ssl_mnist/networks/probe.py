"""A linear classifier on frozen embeddings."""

from torch import Tensor, nn

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.networks.base import Network


class LinearProbe(Network):
    """A linear head on embeddings (N, size), with no decoder.

    Args:
        image_format: Unused; every network is constructed with it.
        classes: Number of classes.
        size: Number of embedding dimensions.
        gain: Scale of the embeddings, whose unit norm would otherwise require very large weights.
    """

    uses_embeddings = True

    def __init__(self, *, image_format: ImageFormat, classes: int, size: int, gain: float) -> None:
        super().__init__(nn.Identity(), None, size, classes)
        self.gain = gain
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # random values would persist along zero-variance directions

    def load_linear(self, weight: Tensor, bias: Tensor) -> None:
        """Become the classifier with this weight (classes, size) and bias (classes,)."""
        self.head.load_state_dict({"weight": weight / self.gain, "bias": bias})

    def to_latent(self, encoding: Tensor) -> Tensor:
        return self.gain * encoding
