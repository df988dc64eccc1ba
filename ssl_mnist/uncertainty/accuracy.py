"""A classifier's accuracy, estimated by cross-validation on the training labels."""

from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.propagation.cross_validation import MIN_HELD_OUT_LABELS, OutOfFold

MIN_RECALL_LABELS = 3


class AccuracyEstimate(NamedTuple):
    accuracy: float
    interval: tuple[float, float]  # at 95% confidence
    baseline: float  # the majority-class baseline
    recalls: list[float | None]  # by class; None with fewer than `MIN_RECALL_LABELS` held out

    @property
    def includes_baseline(self) -> bool:
        return self.interval[0] <= self.baseline


def estimate_accuracy(
    out_of_fold: OutOfFold | None,
    disagreement: float = 0.0,
    target_disagreement: float = 0.0,
    is_refined: bool = False,
    sample_weights: Tensor | None = None,
) -> AccuracyEstimate | None:
    """Estimate the accuracy of the final classifier from the scores of the fold models.

    The fold models had fewer labels and less training, so their score is biased low. The final
    classifier is credited with a part of its `disagreement` with them, which shrinks as they
    approach the baseline. The constants were fitted on the training parts of the data sets in
    docs/results.md. Since the credit is rough, the interval's upper bound doubles it, adding at
    most 0.05.

    Args:
        out_of_fold: The fold models' predictions.
        disagreement: The fraction of samples on which the classifier and a fold model differ.
        target_disagreement: The fraction on which the classifier differs from its pseudo-labels.
            It can be correct there only if they are wrong, which bounds its accuracy.
        is_refined: Whether the folds ran the whole propagation, which leaves less to gain.
        sample_weights: (H,), importance weights for labels that are not a uniform sample.

    Returns:
        The estimate, or None if fewer than `MIN_HELD_OUT_LABELS` labels were held out.
    """
    from scipy.special import betaincinv

    if out_of_fold is None or (count := len(out_of_fold.labels)) < MIN_HELD_OUT_LABELS:
        return None
    weights = torch.ones(count) if sample_weights is None else sample_weights
    weights = weights / weights.mean()
    score = float((out_of_fold.is_correct * weights).mean().clamp(max=1))
    score = max(score, 1 / out_of_fold.probabilities.shape[1])  # below uniform is sampling noise
    baseline = float(out_of_fold.labels.bincount(weights).max()) / count
    skill = max(score - baseline, 0) / max(1 - baseline, 1e-9)
    credit = min(3.5 * skill**2, 0.3 if is_refined else 0.8) * disagreement
    min_error = target_disagreement - (1 - score) - 1 / count
    error = max(1 - score - credit, (1 - score) / 8, min_error)
    size = count / float(weights.square().mean())  # Kish's effective sample size
    error_count = error * size
    min_error_count = max(1 - score - credit - min(credit, 0.05), min_error, 1e-9) * size
    low = 1 - betaincinv(error_count + 0.5, size - error_count + 0.5, 0.975)  # Jeffreys
    high = 1 - betaincinv(min_error_count, size - min_error_count + 1, 0.025)  # Clopper-Pearson
    accuracy = min(1 - error, (count + 1) / (count + 2))  # Laplace's rule, if all are correct
    return AccuracyEstimate(
        accuracy, (float(low), float(high)), baseline, _list_recalls(out_of_fold)
    )


def compute_class_weights(labels: Tensor, frequencies: Tensor) -> Tensor:
    """Return the sample weights (H,) under which `labels` have the pool's class frequencies."""
    return (frequencies[labels] / labels.bincount()[labels]).clamp(min=1e-9)


def _list_recalls(out_of_fold: OutOfFold) -> list[float | None]:
    labels, class_count = out_of_fold.labels, out_of_fold.probabilities.shape[1]
    counts = labels.bincount(minlength=class_count).tolist()
    correct_counts = labels[out_of_fold.is_correct].bincount(minlength=class_count).tolist()
    pairs = zip(correct_counts, counts, strict=True)
    return [correct / count if count >= MIN_RECALL_LABELS else None for correct, count in pairs]
