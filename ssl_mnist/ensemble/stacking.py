"""Stacking (Wolpert, 1992): a weighted sum of logits, fitted by the held-out log loss."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.propagation.cross_validation import OutOfFold

# The Gaussian priors, which decide where few labels are held out or all of them are correct.
WEIGHT_PRIOR_DEVIATION = 2.0  # of each log weight, around equal weights
SCALE_PRIOR_MEDIAN = 3.0  # of the weights' sum, whose log has a deviation of 1
MIN_PROBABILITY = 1e-9


def fit_stacking_weights(
    logits: Mapping[str, Tensor], labels: Tensor, offsets: Tensor | float = 0.0
) -> dict[str, float]:
    """Return each candidate's positive weight. Their sum calibrates the combined logits.

    Args:
        logits: Each candidate's out-of-fold logits (H, classes), at a deviation of about 1.
        labels: (H,). With none, the result is the prior's.
        offsets: (classes,), added to the combined logits, such as the labels' log frequencies.
    """
    stacked = torch.stack(list(logits.values()), -1).double()
    parameters = stacked.new_zeros(len(logits) + 1).requires_grad_()
    optimizer = torch.optim.LBFGS(
        [parameters], max_iter=50, tolerance_grad=1e-3, line_search_fn="strong_wolfe"
    )

    def compute_weights() -> Tensor:
        return parameters[:-1].softmax(0) * SCALE_PRIOR_MEDIAN * parameters[-1].exp()

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(stacked @ compute_weights() + offsets, labels, reduction="sum")
        loss += (
            (parameters[:-1] / WEIGHT_PRIOR_DEVIATION).square().sum() + parameters[-1] ** 2
        ) / 2
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return dict(zip(logits, compute_weights().tolist(), strict=True))


def compute_deviation(logits: Tensor) -> float:
    """Return the standard deviation of logits (N, classes) around each sample's mean."""
    return max(float((logits - logits.mean(1, keepdim=True)).std(correction=0)), 1e-6)


class Stack(NamedTuple):
    weights: dict[str, float]  # of the standardized log-probabilities, as descending fractions
    out_of_fold: OutOfFold


def stack_out_of_fold(
    candidates: Mapping[str, OutOfFold], class_prior: Tensor | None = None
) -> Stack:
    """Stack finished candidates, on the labels that all of them held out.

    Args:
        candidates: The predictions by name. The folds need not be the same.
        class_prior: (classes,), if the predictions assume another one than that of the labels.
    """
    first, *others = candidates.values()
    is_shared = torch.ones_like(first.indices, dtype=torch.bool)
    for other in others:
        is_shared &= torch.isin(first.indices, other.indices)
    indices, labels, logits = first.indices[is_shared], first.labels[is_shared], {}
    for name, candidate in candidates.items():
        log_probabilities = candidate.probabilities.clamp(min=MIN_PROBABILITY).log()
        ordered, order = candidate.indices.sort()
        rows = order[torch.searchsorted(ordered, indices)]
        logits[name] = log_probabilities[rows] / compute_deviation(log_probabilities)
    counts = labels.bincount(minlength=first.probabilities.shape[1]) + 0.5
    offsets = 0.0 if class_prior is None else (counts / class_prior).log()
    weights = fit_stacking_weights(logits, labels, offsets)
    combined = torch.stack([weights[name] * logits[name] for name in logits]).sum(0)
    leader = candidates[max(weights, key=weights.__getitem__)]
    out_of_fold = OutOfFold(indices, labels, combined.softmax(1), leader.first_fold_predictions)
    return Stack(normalize_weights(weights), out_of_fold)


def normalize_weights(weights: Mapping[str, float]) -> dict[str, float]:
    """Return the weights as fractions of their sum, in descending order."""
    items = sorted(weights.items(), key=lambda item: -item[1])
    return {name: weight / sum(weights.values()) for name, weight in items}
