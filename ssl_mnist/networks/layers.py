"""Activations and fully connected layers that several networks use."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from torch import nn

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import ImageFormat

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": partial(nn.ReLU, inplace=True),
    "gelu": nn.GELU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
}


def build_activation(name: str) -> nn.Module:
    """Return a new activation module, or raise `UserError` if `name` is not in `ACTIVATIONS`."""
    if name not in ACTIVATIONS:
        raise UserError(f"model.activation={name} must be one of {', '.join(ACTIVATIONS)}.")
    return ACTIVATIONS[name]()


def build_dense_layers(widths: Sequence[int], activation: str, batch_norm: bool) -> list[nn.Module]:
    """Return a linear layer, optional batch norm and an activation per consecutive width pair."""
    layers: list[nn.Module] = []
    for in_features, out_features in pairwise(widths):
        layers.append(nn.Linear(in_features, out_features, bias=not batch_norm))
        if batch_norm:
            layers.append(nn.BatchNorm1d(out_features))
        layers.append(build_activation(activation))
    return layers


def build_dense_decoder(
    widths: Sequence[int], activation: str, image_format: ImageFormat
) -> nn.Sequential:
    """Return an MLP from latents (N, widths[0]) to pixel logits (N, C, H, W)."""
    return nn.Sequential(
        *build_dense_layers(widths, activation, batch_norm=False),
        nn.Linear(widths[-1], image_format.pixels),
        nn.Unflatten(1, image_format.shape),
    )
