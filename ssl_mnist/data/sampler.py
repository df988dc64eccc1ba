"""Loaders that index in-memory tensors. A batch is a function of the seed, step and rank."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.base.images import to_float
from ssl_mnist.base.seeding import Stream, draw_permutation
from ssl_mnist.data.tensors import SampleSet


class IndexGroup(NamedTuple):
    """Indices into the training data, and the fraction of each batch that is sampled from them."""

    indices: Tensor
    fraction: float = 1.0


class Samples(NamedTuple):
    inputs: Tensor
    labels: Tensor  # −1 for an unlabeled sample
    indices: Tensor


class ShuffledEpochs:
    """An endless sequence of shuffled epochs over some indices, with random access."""

    def __init__(self, indices: Tensor, seed: int, stream: Stream, group_index: int) -> None:
        self.indices, self.key = indices, (seed, stream, group_index)
        self.epoch, self.order = -1, indices

    def read(self, start: int, count: int) -> Tensor:
        """Return `count` indices from position `start`."""
        parts = []
        while count:
            epoch, offset = divmod(start, len(self.indices))
            if epoch != self.epoch:
                permutation = draw_permutation(len(self.indices), *self.key, epoch)
                self.epoch, self.order = epoch, self.indices[permutation.to(self.indices.device)]
            parts.append(self.order[offset : offset + count])
            start, count = start + len(parts[-1]), count - len(parts[-1])
        return parts[0] if len(parts) == 1 else torch.cat(parts)


class TrainLoader:
    """Yields `Samples` for each step. Each rank reads its own shard of every epoch."""

    def __init__(
        self, data: SampleSet, length: int, seed: int, stream: Stream, rank: int, world_size: int
    ) -> None:
        self.data, self.length, self.seed, self.stream = data, length, seed, stream
        self.rank, self.world_size = rank, world_size
        self.step = 0  # not reset between epochs
        self.groups: list[tuple[ShuffledEpochs, int]] = []

    def set_groups(self, groups: Sequence[IndexGroup], batch_size: int) -> None:
        """Sample later batches from these groups. The last group fills the rest of the batch."""
        counts = [round(fraction * batch_size) if len(x) else 0 for x, fraction in groups[:-1]]
        counts.append(batch_size - sum(counts))
        device = self.data.labels.device
        self.groups = [
            (ShuffledEpochs(group.indices.to(device), self.seed, self.stream, index), count)
            for index, (group, count) in enumerate(zip(groups, counts, strict=True))
            if count
        ]

    def get_batch(self, step: int) -> Samples:
        """Return this rank's batch for `step`."""
        position = step * self.world_size + self.rank
        inputs, labels = self.data.inputs, self.data.labels
        parts = [epochs.read(position * count, count) for epochs, count in self.groups]
        indices = parts[0] if len(parts) == 1 else torch.cat([labels[:0], *parts])
        return Samples(inputs.index_select(0, indices), labels.index_select(0, indices), indices)

    def __iter__(self) -> Iterator[Samples]:
        for _ in range(self.length):
            self.step += 1
            yield self.get_batch(self.step - 1)

    def __len__(self) -> int:
        return self.length  # without a length, Lightning would prefetch across a phase boundary

    def state_dict(self) -> dict[str, int]:
        return {"step": self.step}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.step = state["step"]


class EvaluationLoader:
    """Yields (inputs, labels) in order. Every rank gets all samples, with no padding."""

    def __init__(self, data: SampleSet, batch_size: int = 250) -> None:
        inputs, labels = data.inputs.split(batch_size), data.labels.split(batch_size)
        self.batches = list(zip(inputs, labels, strict=True))

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        return ((to_float(inputs), labels) for inputs, labels in self.batches)

    def __len__(self) -> int:
        return len(self.batches)
