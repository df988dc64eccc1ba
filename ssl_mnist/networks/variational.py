"""The base class of the variational autoencoders."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.distributions import Distribution, kl_divergence

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.layers import build_dense_decoder, build_dense_layers


class VariationalNetwork(Network):
    """A VAE with an MLP encoder and decoder. Subclasses define the posterior and the prior.

    Args:
        scale_size: Number of scale parameters, which follow the posterior's location in the
            encoding (N, bottleneck + scale_size).
        image_format: Input format.
        classes: Number of classes.
        widths: Widths of the encoder's hidden layers; the decoder has them in reverse order.
        bottleneck: Number of latent dimensions.
        activation: A key of `ACTIVATIONS`.
        batch_norm: Whether the encoder uses batch normalization.

    Raises:
        UserError: If `bottleneck` is less than 2.
    """

    def __init__(
        self,
        scale_size: int,
        *,
        image_format: ImageFormat,
        classes: int,
        widths: Sequence[int],
        bottleneck: int,
        activation: str,
        batch_norm: bool,
    ) -> None:
        if bottleneck < 2:
            raise UserError(f"model.bottleneck={bottleneck} must be at least 2 for a VAE.")
        sizes, encoding_size = [image_format.pixels, *widths], bottleneck + scale_size
        hidden_layers = build_dense_layers(sizes, activation, batch_norm)
        encoder = nn.Sequential(nn.Flatten(), *hidden_layers, nn.Linear(sizes[-1], encoding_size))
        decoder = build_dense_decoder([bottleneck, *widths[::-1]], activation, image_format)
        super().__init__(encoder, decoder, bottleneck, classes)
        for layer in self.modules():  # Keras's default initialization of a dense layer
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def get_posterior(self, encoding: Tensor) -> Distribution:
        """Return q(z | x), with batch shape (N,) and event shape (latent_size,)."""
        raise NotImplementedError

    def get_prior(self) -> Distribution:
        """Return p(z), with event shape (latent_size,)."""
        raise NotImplementedError

    def interpolate_latents(self, start: Tensor, end: Tensor, fraction: Tensor) -> Tensor:
        """Return latents on the geodesic from `start` to `end`.

        Args:
            start: Latents (..., latent_size).
            end: Latents (..., latent_size).
            fraction: Positions (..., 1) in [0, 1], broadcast against `start` and `end`.
        """
        raise NotImplementedError

    def sample(self, encoding: Tensor) -> tuple[Tensor, Tensor | float]:
        """Sample the posterior, with reparameterized gradients.

        Returns:
            The latents (N, latent_size), and KL(posterior ‖ prior): a tensor (N,), or a float if
            it does not depend on the encoding.
        """
        posterior = self.get_posterior(encoding)
        return posterior.rsample(), kl_divergence(posterior, self.get_prior())

    def reconstruct(self, encoding: Tensor) -> Tensor:
        """Return the pixel logits (N, C, H, W) of one posterior sample per image."""
        return self.decode(self.sample(encoding)[0])
