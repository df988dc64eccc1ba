"""Independent random streams, each a pure function of the run's seed and a position in the run."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch


class Stream(IntEnum):
    """The purposes of random numbers. Changing a value changes every seed derived from it."""

    LABEL_SPLIT = 0
    POOL_SPLIT = 1
    WEIGHTS = 2
    LABELED_ORDER = 3
    UNLABELED_ORDER = 4
    STEP = 5
    SAMPLE = 6


def derive_seed(seed: int, stream: Stream, *position: int) -> int:
    """Return a 32-bit seed for one position in one stream.

    Args:
        seed: The run's seed.
        stream: The purpose of the random numbers.
        *position: Indices within the stream, such as the step and the process rank.
    """
    return int(np.random.SeedSequence(seed, spawn_key=(stream, *position)).generate_state(1)[0])


def draw_permutation(count: int, seed: int, stream: Stream, *position: int) -> torch.Tensor:
    """Return a permutation of `range(count)` that is seeded by `derive_seed`."""
    generator = torch.Generator().manual_seed(derive_seed(seed, stream, *position))
    return torch.randperm(count, generator=generator)


def draw_sample(values: torch.Tensor, count: int, seed: int = 0) -> torch.Tensor:
    """Return a seeded sample, without replacement, of at most `count` of `values` (N, ...)."""
    return values[draw_permutation(len(values), seed, Stream.SAMPLE)[:count].to(values.device)]


def seed_device(device: torch.device, seed: int, stream: Stream, *position: int) -> None:
    """Seed the global generators of the CPU and of `device` by `derive_seed`.

    This runs at every training step, for which `torch.manual_seed` is too slow.
    """
    derived_seed = derive_seed(seed, stream, *position)
    torch.default_generator.manual_seed(derived_seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(derived_seed)


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Seed the global CPU generator within the context, and restore its state afterward."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, Stream.SAMPLE))
        yield
