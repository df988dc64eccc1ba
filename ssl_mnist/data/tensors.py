"""Preprocessed samples, as the network and the loss terms receive them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.errors import UserError

if TYPE_CHECKING:
    from ssl_mnist.ensemble.fitting import Ensemble
    from ssl_mnist.propagation.propagator import Propagation

MAX_REPEATS = 4  # of one label in an epoch, so that a mistyped class stays small


@dataclass(frozen=True, kw_only=True)
class SampleSet:
    labels: Tensor  # (N,), with −1 for an unlabeled sample
    images: Tensor | None = None  # uint8 (N, C, H, W); None if the network takes embeddings
    embeddings: Tensor | None = None  # unit vectors (N, D); None if no stage needs them

    @property
    def inputs(self) -> Tensor:
        """What the network takes: the images, or else the embeddings."""
        inputs = self.embeddings if self.images is None else self.images
        assert inputs is not None
        return inputs

    def with_inputs(self, inputs: Tensor) -> Self:
        """Return a copy with these images (N, C, H, W), or these embeddings (N, D)."""
        return (
            replace(self, images=inputs) if inputs.dim() == 4 else replace(self, embeddings=inputs)
        )

    def to_device(self, device: torch.device) -> Self:
        """Return a copy whose inputs and labels are on `device`."""
        return replace(self, labels=self.labels.to(device)).with_inputs(self.inputs.to(device))


@dataclass(frozen=True, kw_only=True)
class TrainingData(SampleSet):
    """All that training may see: no hidden label, and no test image."""

    class_count: int
    propagation: Propagation | None = None
    ensemble: Ensemble | None = None  # if it is what propagated the labels

    @property
    def indices(self) -> Tensor:
        return torch.arange(len(self.labels), device=self.labels.device)

    @cached_property
    def labeled_indices(self) -> Tensor:
        return (self.labels >= 0).nonzero()[:, 0]

    @cached_property
    def pool_indices(self) -> Tensor:
        return (self.labels < 0).nonzero()[:, 0]

    @cached_property
    def class_balanced_indices(self) -> Tensor:
        """The labeled indices, with smaller classes repeated up to the size of the largest.

        Label counts are mostly arbitrary, and under self-training a class with fewer collapses.
        """
        if not len(labels := self.labels[self.labeled_indices]):
            return self.labeled_indices
        ranks, sizes = labels.argsort(stable=True).argsort(), labels.bincount()[labels]
        quotas = (MAX_REPEATS * sizes).clamp(max=int(sizes.max()))
        repeats = quotas // sizes + (ranks % sizes < quotas % sizes)
        return self.labeled_indices.repeat_interleave(repeats)

    @property
    def propagated_probabilities(self) -> Tensor:
        """(N, classes): the result of label propagation or, with an empty pool, the labels."""
        if self.propagation is None and len(self.pool_indices):
            raise UserError("A term trains on propagated labels, but method.propagation is null.")
        if self.propagation is None:
            return F.one_hot(self.labels, self.class_count).float()
        return self.propagation.probabilities
