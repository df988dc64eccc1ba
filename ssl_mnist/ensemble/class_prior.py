"""The classes' frequencies in the pool, which a few labels per class do not reveal."""

from typing import NamedTuple

import torch
from torch import Tensor

EM_ROUNDS = 30
LABEL_PRIOR_WEIGHT = 0.1  # in each round of EM, which keeps a class from vanishing
# The G statistic per degree of freedom that sampling and the classifier's bias alone reach.
NOISE_STATISTIC = 1.5


class ClassPrior(NamedTuple):
    probabilities: Tensor  # (classes,), by which to shift logits that assume equal frequencies
    frequencies: Tensor  # (classes,), the same if the classifier were fully confident
    label_agreement: float  # 1 if the label counts could be a random sample of the pool


def estimate_class_prior(logits: Tensor, label_counts: Tensor) -> ClassPrior:
    """Combine the label counts with the EM estimate on the pool (Saerens et al., 2002).

    Both steps shrink as James and Stein do: the labels' frequencies toward uniform, and the pool's
    toward the labels', each by the share of the difference that noise explains. The pool
    counts in proportion to the classifier's mean confidence, since a weak classifier's bias toward
    a class looks like a high frequency, and would hide the rare classes.

    Args:
        logits: (N, classes), of the pool, under equal frequencies. With none, the labels decide.
        label_counts: (classes,).
    """
    counts = label_counts.float()
    dispersion = float(counts.var() / counts.mean().clamp(min=1e-9))  # 1 for Poisson counts
    sampled = (counts + 0.5) / (counts + 0.5).sum()
    base = sampled.lerp(sampled.mean(), 1 / max(dispersion, 1))
    if not len(logits):
        return ClassPrior(base, base, 1.0)
    likelihoods, pool = logits.softmax(1), base
    for _ in range(EM_ROUNDS):
        joint = likelihoods * pool
        pool = (joint / joint.sum(1, keepdim=True)).mean(0).lerp(base, LABEL_PRIOR_WEIGHT)
    statistic = 2 * float(counts.sum() * torch.xlogy(pool, pool / base).sum()) / (len(counts) - 1)
    agreement = NOISE_STATISTIC / max(statistic, NOISE_STATISTIC)
    agreement *= min(dispersion, 1)  # counts that vary less than a sample's were made even

    def move_to_pool(weight: float) -> Tensor:
        return base.log().lerp(pool.log(), weight * (1 - agreement)).softmax(0)

    confidence = float(likelihoods.amax(1).mean()) / (1 if counts.any() else 2)  # else uncalibrated
    return ClassPrior(move_to_pool(confidence), move_to_pool(1), agreement)


def align_distribution(logits: Tensor, prior: Tensor, strength: float) -> Tensor:
    """Return a bias (classes,) between the log prior and the one that makes it the mean prediction.

    Sinkhorn scaling finds the latter, which corrects a classifier's bias toward some classes.
    """
    bias = prior.log()
    for _ in range(6 if len(logits) else 0):
        bias = bias + (prior / (logits + bias).softmax(1).mean(0).clamp(min=1e-9)).log()
    return prior.log().lerp(bias, strength)
