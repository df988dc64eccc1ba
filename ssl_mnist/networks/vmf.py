"""The hyperspherical VAE, with a von Mises-Fisher posterior and a uniform prior."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.networks.variational import VariationalNetwork
from ssl_mnist.vmf import UniformSphere, VonMisesFisher


class VonMisesFisherVAE(VariationalNetwork):
    """A VAE whose latents are unit vectors.

    Args:
        kappa: The posterior's concentration, or "learned" to predict one per image as the last
            entry of the encoding.
        **architecture: The keyword arguments of `VariationalNetwork`.

    Raises:
        UserError: If `kappa` is neither a finite number of at least 0 nor "learned".
    """

    def __init__(self, *, kappa: float | str, **architecture: Any) -> None:
        is_learned = kappa == "learned"
        if not is_learned and (isinstance(kappa, str) or not 0 <= kappa < math.inf):
            raise UserError(f"model.kappa={kappa} must be a finite number >= 0, or 'learned'.")
        super().__init__(int(is_learned), **architecture)
        self.kappa = None if is_learned else float(kappa)
        if self.kappa is not None:  # a fixed κ gives every image the same KL divergence
            _, divergence = super().sample(torch.ones(self.latent_size))
            self.fixed_divergence = float(divergence)

    def to_latent(self, encoding: Tensor) -> Tensor:
        return F.normalize(encoding[..., : self.latent_size].float(), dim=-1)

    def get_posterior(self, encoding: Tensor) -> VonMisesFisher:
        kappa: Tensor | float | None = self.kappa
        if kappa is None:
            # Log scale, since a trained κ is in the thousands. The clamp keeps float32 accurate.
            kappa = 1 + (encoding[..., -1].float() + 3).clamp(max=14).exp()
        return VonMisesFisher(self.to_latent(encoding), kappa, validate_args=False)

    def get_prior(self) -> UniformSphere:
        return UniformSphere(self.latent_size, next(self.parameters()).device)

    def sample(self, encoding: Tensor) -> tuple[Tensor, Tensor | float]:
        if self.kappa is None:
            return super().sample(encoding)
        return self.get_posterior(encoding).rsample(), self.fixed_divergence

    def interpolate_latents(self, start: Tensor, end: Tensor, fraction: Tensor) -> Tensor:
        """Interpolate along the great circle at constant angular velocity (slerp)."""
        cosine = (start * end).sum(-1, keepdim=True).clamp(-1, 1)
        tangent, angle = F.normalize(end - cosine * start, dim=-1), cosine.acos() * fraction
        return angle.cos() * start + angle.sin() * tangent
