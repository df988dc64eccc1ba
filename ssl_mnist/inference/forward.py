"""The fp32, evaluation-mode forward pass that all scoring and prediction use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.base.batches import map_batches
from ssl_mnist.base.hardware import disable_autocast
from ssl_mnist.base.images import to_float
from ssl_mnist.base.seeding import use_seed
from ssl_mnist.networks.base import Network

BATCH_SIZE = 250  # small enough for the activations to stay in the processor's cache


class Outputs(NamedTuple):
    logits: Tensor  # (N, classes)
    latents: Tensor  # (N, latent_size)
    encodings: Tensor  # the latents, or in a VAE the posterior's parameters


def compute_outputs(network: Network, inputs: Tensor) -> Outputs:
    """Run the network on one batch of float inputs."""
    encodings = network.encode(inputs)
    return Outputs(network.classify(encodings), network.to_latent(encodings), encodings)


@contextmanager
def use_eval_mode(network: Network) -> Iterator[torch.device]:
    """Enter evaluation mode, without gradients or autocast. Yields the network's device."""
    device = next(network.eval().parameters()).device
    with torch.no_grad(), disable_autocast(device):
        yield device


def run_inference(network: Network, inputs: Tensor) -> Outputs:
    """Run the network on any number of uint8 or float inputs, with results on their device."""
    with use_eval_mode(network) as device:
        parts = map_batches(
            lambda x: compute_outputs(network, to_float(x.to(device))), inputs, BATCH_SIZE
        )
    return Outputs(*parts)


def reconstruct_images(network: Network, encodings: Tensor) -> Tensor:
    """Return pixel logits (N, C, H, W). A VAE decodes one seeded posterior sample."""
    with use_eval_mode(network), use_seed(0):
        return map_batches(lambda batch: [network.reconstruct(batch)], encodings, BATCH_SIZE)[0]
