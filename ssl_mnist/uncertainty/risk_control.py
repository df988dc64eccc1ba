"""Thresholds with a finite-sample guarantee on an error rate, from a random audit.

This is Learn then Test (Angelopoulos et al., 2021): a threshold is certified by rejecting the
hypothesis that its error rate exceeds the limit. The tests use e-values, so the guarantee holds
simultaneously at every size of a growing audit (Ramdas et al., 2023), and no state is stored.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from decimal import ROUND_DOWN, Context
from typing import NamedTuple

import torch
from torch import Tensor

SIGNIFICANCE = 0.05
MAX_LABELS_NEEDED = 1_000_000
# The candidates, in the order of the tests: evenly spaced in log odds from 0.9999. The last one
# accepts every prediction among at most 1,000 classes.
THRESHOLDS = torch.tensor(
    [round(1 / (1 + math.exp(-step / 5)), 4) for step in range(46, -16, -1)] + [0.001],
    dtype=torch.float64,
)
# These constants determine the power of the tests, but not their validity. They were tuned on
# synthetic calibrated classifiers with an accuracy of 96%, at 200 images and a limit of 5%.
ALTERNATIVE_PRIOR = (2, 8)  # a beta distribution of the true error rate divided by the limit
START_OFFSET, START_SCALE = 1.0, 0.8  # in log odds; see `_compute_cumulative_weights`


class Certificate(NamedTuple):
    """The result of the tests on one audit."""

    threshold: float | None  # None if no threshold is certified
    coverage: float  # the fraction of the audit that `threshold` accepts; 0 without a threshold
    labels_needed: int | None  # projected additional labels; 0 if certified, None if unattainable


def certify_error_rate(confidences: Tensor, is_correct: Tensor, max_error: float) -> Certificate:
    """Find a low confidence threshold at which the error among accepted images is limited.

    Args:
        confidences: Of the audited images, (N,). A negative value is never accepted.
        is_correct: Whether each prediction equals its audit label, (N,).
        max_error: The limit on the error rate, in (0, 1).
    """
    is_accepted = confidences.double()[:, None] >= THRESHOLDS
    sizes = is_accepted.sum(0).double()
    error_counts = (is_accepted & ~is_correct[:, None]).sum(0).double()
    weights = _compute_cumulative_weights(max_error)

    def find_certified(sizes: Tensor, error_counts: Tensor) -> list[int]:
        return _test_in_sequence(compute_e_values(sizes, error_counts, max_error), weights)

    if certified := find_certified(sizes, error_counts):
        last = certified[-1]
        return Certificate(float(THRESHOLDS[last]), float(sizes[last]) / len(confidences), 0)

    # A prior of 3 / max_error images at the mean alternative stabilizes a small audit's rates.
    prior_error_count = 3 * ALTERNATIVE_PRIOR[0] / sum(ALTERNATIVE_PRIOR)
    error_rates = (error_counts + prior_error_count) / (sizes + 3 / max_error)

    def is_sufficient(label_count: int) -> bool:
        added = sizes * label_count / max(len(confidences), 1)
        return bool(find_certified(sizes + added, error_counts + added * error_rates))

    return Certificate(None, 0.0, _find_min_label_count(is_sufficient))


def certify_miss_rate(scores: Tensor, is_target: Tensor, max_miss_rate: float) -> Certificate:
    """Find a high threshold on a class's probability, below which little of that class lies.

    The miss rate is monotonic in the threshold, so the result is an order statistic of the scores.

    Args:
        scores: The probability of the target class for each audited image, (N,).
        is_target: Whether each audit label is the target class, (N,).
        max_miss_rate: The limit on the fraction of the class below the threshold, in (0, 1).
    """
    target_scores = scores[is_target].sort().values
    target_count = len(target_scores)

    def is_certified(size: float, miss_count: int) -> bool:
        counts = torch.tensor([size, miss_count], dtype=torch.float64)
        return bool(compute_e_values(counts[0], counts[1], max_miss_rate) >= 1 / SIGNIFICANCE)

    if rank := bisect_left(
        range(target_count), True, key=lambda k: not is_certified(target_count, k)
    ):
        # Rounding down keeps the guarantee for the printed value.
        score = float(target_scores[rank - 1])
        threshold = float(Context(4, ROUND_DOWN).create_decimal_from_float(score))
        return Certificate(threshold, float((scores.double() >= threshold).double().mean()), 0)
    prevalence = max(target_count, 1) / max(len(scores), 1)
    count = _find_min_label_count(lambda n: is_certified(int(target_count + n * prevalence), 0))
    return Certificate(None, 0.0, count)


def compute_e_values(sizes: Tensor, error_counts: Tensor, limit: float) -> Tensor:
    """Return the evidence against an error rate of `limit` or more, in the shape of `sizes`.

    It is a mixture of Bernoulli likelihood ratios. Under the null hypothesis that is a nonnegative
    supermartingale, which by Ville's inequality ever reaches 1 / α with probability at most α.
    """
    ratios = (torch.arange(64, dtype=torch.float64) + 0.5) / 64  # alternative rate / limit
    a, b = ALTERNATIVE_PRIOR
    log_prior = ((a - 1) * ratios.log() + (b - 1) * (-ratios).log1p()).log_softmax(0)
    log_ratios = error_counts[..., None] * ratios.log()
    log_ratios += (sizes - error_counts)[..., None] * ((1 - ratios * limit) / (1 - limit)).log()
    return (log_prior + log_ratios).logsumexp(-1).clamp(max=700).exp()  # finite in float64


def _compute_cumulative_weights(max_error: float) -> Tensor:
    """Return the fraction of the significance level that is assigned up to each threshold.

    A strict threshold accepts too few images to pass, and a lenient one too many errors. The weight
    is therefore concentrated where a calibrated error probability is a third of `max_error`.
    """
    center = math.log((1 - max_error) / max_error) + START_OFFSET
    return ((center - THRESHOLDS.logit()) / START_SCALE).sigmoid()


def _test_in_sequence(e_values: Tensor, cumulative_weights: Tensor) -> list[int]:
    """Return the indices of the hypotheses that e-Fallback rejects (Hartog and Lei, 2025).

    This closed test generalizes fixed-sequence testing to several starting points. In a subset of
    the hypotheses, each has the weight since the previous member. A hypothesis is rejected if the
    weighted sum of e-values reaches 1 / α in every subset that ends with it.
    """
    weights = torch.cat([cumulative_weights.new_zeros(1), cumulative_weights])
    min_sums = torch.zeros_like(weights)
    for end, e_value in enumerate(e_values, 1):
        min_sums[end] = (min_sums[:end] + (weights[end] - weights[:end]) * e_value).min()
    return (min_sums[1:] >= 1 / SIGNIFICANCE).nonzero()[:, 0].tolist()


def _find_min_label_count(is_sufficient: Callable[[int], bool]) -> int | None:
    if not is_sufficient(MAX_LABELS_NEEDED):
        return None
    return bisect_left(range(MAX_LABELS_NEEDED), True, lo=1, key=is_sufficient)
