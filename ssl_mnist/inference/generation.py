"""Images decoded from a VAE's prior."""

import torch
from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.seeding import use_seed
from ssl_mnist.inference.forward import use_eval_mode
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.variational import VariationalNetwork


def decode_prior_grid(
    network: Network, size: int = 15, seed: int = 0, interpolate: bool = False
) -> Tensor:
    """Return size² images (N, C, H, W), decoded from samples of the prior.

    With `interpolate`, each row of the grid interpolates between its first and last sample.
    """
    if not isinstance(network, VariationalNetwork):
        raise UserError("This run has no prior to sample. Train model=vmf or model=gaussian.")
    with use_eval_mode(network), use_seed(seed):
        latents = network.get_prior().sample((size, size))
        if interpolate:
            fractions = torch.linspace(0, 1, size)[:, None]
            latents = network.interpolate_latents(latents[:, :1], latents[:, -1:], fractions)
        return network.decode(latents.flatten(0, 1)).sigmoid()
