"""The standard VAE, with a diagonal Gaussian posterior."""

from typing import Any

from torch import Tensor
from torch.distributions import Independent, Normal

from ssl_mnist.networks.variational import VariationalNetwork


class GaussianVAE(VariationalNetwork):
    """A VAE whose encoding is the posterior's mean followed by its log variance.

    Args:
        **architecture: The keyword arguments of `VariationalNetwork`.
    """

    def __init__(self, **architecture: Any) -> None:
        super().__init__(architecture["bottleneck"], **architecture)

    def to_latent(self, encoding: Tensor) -> Tensor:
        return encoding[..., : self.latent_size].float()

    def get_posterior(self, encoding: Tensor) -> Independent:
        std = (encoding[..., self.latent_size :].float() / 2).exp()
        return _make_diagonal_normal(self.to_latent(encoding), std)

    def get_prior(self) -> Independent:
        zeros = next(self.parameters()).new_zeros(self.latent_size)
        return _make_diagonal_normal(zeros, zeros + 1)

    def interpolate_latents(self, start: Tensor, end: Tensor, fraction: Tensor) -> Tensor:
        return start + (end - start) * fraction


def _make_diagonal_normal(mean: Tensor, std: Tensor) -> Independent:
    return Independent(Normal(mean, std, validate_args=False), 1, validate_args=False)
