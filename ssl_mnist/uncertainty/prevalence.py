"""The number of images in each class, from the predictions and a random audit."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv
from torch import Tensor

from ssl_mnist.uncertainty.proportion import compute_confusion_matrix

SIGNIFICANCE = 0.05


class ClassCount(NamedTuple):
    """The size of one class. The field names are the keys of `count --json`."""

    predicted: int
    estimated: float
    interval: tuple[int, int]  # at 95% confidence


def estimate_counts(
    predictions: Tensor, audit_labels: Tensor, class_count: int
) -> list[ClassCount]:
    """Estimate each class's size by post-stratifying the audit on the predicted class.

    A class's interval has two strata: the images that are predicted as that class, and the others.
    Their Clopper-Pearson intervals are combined by MOVER (Zou, Huang and Zhang, 2009). A normal
    approximation would have zero width wherever the audit contains no error.

    Args:
        predictions: The predicted class of every image, (N,).
        audit_labels: The true class of a uniform random sample of the images, and −1 for the
            others, (N,).
        class_count: The number of classes, including those that are never predicted.
    """
    is_audited = audit_labels >= 0
    pairs = predictions[is_audited], audit_labels[is_audited]
    confusion = compute_confusion_matrix(*pairs, class_count).numpy()  # (true, predicted)
    predicted = predictions.bincount(minlength=class_count).numpy()
    audited, found, correct = confusion.sum(0), confusion.sum(1), confusion.diagonal()
    # The predictions of a class that has no audited prediction are taken as correct.
    rates = np.where(audited > 0, confusion / audited.clip(1), np.eye(class_count))
    estimates = rates @ predicted

    sizes = np.stack([predicted, len(predictions) - predicted])  # (strata, classes)
    sample_sizes = np.stack([audited, audited.sum() - audited])
    low, high = _compute_total_bounds(np.stack([correct, found - correct]), sample_sizes, sizes)
    low = np.minimum(low.round(), np.floor(estimates))
    high = np.maximum(high.round(), np.ceil(estimates))
    # The audited images are known exactly.
    low, high = (x.clip(found, found + int((~is_audited).sum())).astype(int) for x in (low, high))
    intervals = zip(low.tolist(), high.tolist(), strict=True)
    return list(map(ClassCount, predicted.tolist(), estimates.tolist(), intervals, strict=True))


def _compute_total_bounds(
    successes: np.ndarray, sample_sizes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bound the total of the strata, which are on axis 0, from a sample of each."""
    failures, rates = sample_sizes - successes, successes / sample_sizes.clip(1)
    low = np.where(successes > 0, betaincinv(successes, failures + 1, SIGNIFICANCE / 2), 0)
    high = np.where(failures > 0, betaincinv(successes + 1, failures, 1 - SIGNIFICANCE / 2), 1)
    scales = np.sqrt(sizes * (sizes - sample_sizes))  # with the finite population correction
    total = (sizes * rates).sum(0)
    below, above = (np.linalg.norm(scales * (bound - rates), axis=0) for bound in (low, high))
    return total - below, total + above
