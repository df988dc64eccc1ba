"""Reconstruction losses between pixel logits and images in [0, 1], both of the same shape."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def compute_squared_error(logits: Tensor, images: Tensor) -> Tensor:
    """Return the squared error of `sigmoid(logits)`, summed over all elements."""
    return F.mse_loss(logits.sigmoid(), images, reduction="sum")


def compute_pixel_entropies(logits: Tensor, images: Tensor) -> Tensor:
    """Return the elementwise binary cross-entropy relu(x) − xy − log σ(|x|), without a gradient."""
    entropies = logits.abs().sigmoid_().log_().neg_()
    return entropies.add_(logits.relu()).addcmul_(logits, images, value=-1)


class _BinaryCrossEntropy(torch.autograd.Function):
    """`F.binary_cross_entropy_with_logits` with sum reduction, without its slow CPU `log1p`.

    Forward and backward on 256×784 logits take 1.2 ms, against 1.9 ms for torch 2.16's, on one
    AVX2 thread. The difference is at least 5% of a `vmf_fast` step.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, images: Tensor) -> Tensor:
        ctx.save_for_backward(logits, images)
        return compute_pixel_entropies(logits, images).sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        logits, images = ctx.saved_tensors
        return logits.sigmoid().sub_(images).mul_(gradient), None


def compute_binary_cross_entropy(logits: Tensor, images: Tensor) -> Tensor:
    """Return the binary cross-entropy summed over all elements, differentiable in `logits`."""
    return _BinaryCrossEntropy.apply(logits, images)


PIXEL_LOSSES = {"mse": compute_squared_error, "bce": compute_binary_cross_entropy}
