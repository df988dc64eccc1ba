"""The interface of a loss term."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.data.datamodule import Batch
from ssl_mnist.data.sampler import IndexGroup
from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.methods.teacher import Teacher
from ssl_mnist.networks.base import Network

type ReconstructionLoss = Callable[[Tensor, Tensor], Tensor]  # of encodings and target images


class Step(NamedTuple):
    """One batch, and the forward pass on its augmented inputs that all terms share."""

    batch: Batch
    network: Network
    teacher: Teacher
    encodings: Tensor  # (N, encoding size)
    logits: Tensor  # (N, classes)
    reconstruction_loss: ReconstructionLoss | None  # None if the model has no decoder


class Term(nn.Module):
    """Maps a `Step` to a scalar loss. Its parameters are trained, and its buffers checkpointed."""

    needs_decoder = False  # if True, the term is dropped for a model without one

    def forward(self, step: Step) -> Tensor:
        raise NotImplementedError

    def scale(self, steps: int) -> float:
        """Return a constant factor for a run of `steps`. The logged weight does not include it."""
        return 1.0

    def setup(self, data: TrainingData) -> None:
        """Prepare for `data`, once, before training."""

    def on_phase_start(self, phase: str, data: TrainingData, teacher: Teacher) -> None:
        """Update the buffers, once, at the start of the named phase."""

    def refresh(self) -> None:
        """Update the buffers that `shares` reads, every 50 steps. It must be idempotent."""

    def shares(self, data: TrainingData) -> Sequence[IndexGroup]:
        """Return the groups from which the unlabeled batch is sampled; by default, the pool."""
        return ()

    def get_pseudo_labels(self) -> dict[str, Tensor]:
        """Return labelings (N,) of the training data to monitor, by name, with −1 for none."""
        return {}


def compute_thresholded_loss(
    logits: Tensor, probabilities: Tensor, threshold: float, label_smoothing: float = 0.0
) -> Tensor:
    """Return mean(1[max q ≥ threshold] · H(arg max q, softmax(logits))), for probabilities q."""
    confidence, targets = probabilities.max(1)
    losses = F.cross_entropy(logits, targets, reduction="none", label_smoothing=label_smoothing)
    return (losses * (confidence >= threshold)).mean()
