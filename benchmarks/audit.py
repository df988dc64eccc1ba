"""Certified thresholds and count intervals, over simulated audits of a labeled test set.

Each argument is a `.pt` file with a dict of `probabilities` (N, classes) and `labels` (N,).
Without arguments, the classifier is synthetic: calibrated, with ten classes and 96% accuracy.
"""

import math
import sys
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from harness import select_size

from ssl_mnist.uncertainty.prevalence import estimate_counts
from ssl_mnist.uncertainty.proportion import Proportion
from ssl_mnist.uncertainty.risk_control import certify_error_rate

AUDIT_COUNT, AUDIT_SIZE, MAX_ERROR = select_size(200, 2), 200, 0.05


class AuditResults(NamedTuple):
    """Figures over all audits. The whole test set is the population that they are checked on."""

    violation_count: int  # audits whose certified threshold has an error above `MAX_ERROR`
    certified_coverage: float  # the mean fraction of the images accepted; 0 without a threshold
    interval_coverage: float  # the fraction of count intervals that contain the true count
    min_interval_coverage: float  # the same for the worst class
    width_ratio: float  # their mean width over that of Wilson's interval from the audit alone


def measure_audits(probabilities, labels):
    """Simulate random audits of a test set. A label beyond the last column is an unknown class."""
    confidences, predictions = probabilities.max(1)
    is_correct, generator = predictions == labels, torch.Generator().manual_seed(0)
    true_counts = labels.bincount(minlength=probabilities.shape[1])
    violation_count, coverages, intervals, baseline_widths = 0, [], [], []
    for _ in range(AUDIT_COUNT):
        audit = torch.randperm(len(labels), generator=generator)[:AUDIT_SIZE]
        threshold = certify_error_rate(confidences[audit], is_correct[audit], MAX_ERROR).threshold
        is_accepted = confidences.double() >= (math.inf if threshold is None else threshold)
        violation_count += int((~is_correct[is_accepted]).sum()) > MAX_ERROR * int(
            is_accepted.sum()
        )
        coverages.append(Proportion.from_mask(is_accepted).fraction)

        audit_labels = torch.full_like(labels, -1).index_copy_(0, audit, labels[audit])
        counts = estimate_counts(predictions, audit_labels, len(true_counts))
        intervals.append([count.interval for count in counts])
        for count in labels[audit].bincount(minlength=len(true_counts)).tolist():
            low, high = Proportion(count, len(audit)).interval
            baseline_widths.append(high - low)
    low, high = torch.tensor(intervals, dtype=torch.float64).unbind(2)
    class_coverages = ((low <= true_counts) & (true_counts <= high)).double().mean(0)
    # The baseline gets the finite population correction too.
    baseline_width = fmean(baseline_widths) * math.sqrt(len(labels) * (len(labels) - len(audit)))
    return AuditResults(
        violation_count,
        fmean(coverages),
        float(class_coverages.mean()),
        float(class_coverages.min()),
        float((high - low).mean() / baseline_width),
    )


def simulate_test_set(size=20_000, class_count=10, separation=3.54):
    """Return the exact posterior of Gaussian classes, and the labels."""
    labels = torch.arange(size) % class_count
    scores = torch.randn(size, class_count, generator=torch.Generator().manual_seed(0))
    scores[range(size), labels] += separation
    return {"probabilities": (separation * scores).softmax(1), "labels": labels}


if __name__ == "__main__":
    test_sets = {Path(path).stem: torch.load(path) for path in sys.argv[1:]}
    for name, test_set in (test_sets or {"synthetic": simulate_test_set()}).items():
        results = measure_audits(test_set["probabilities"], test_set["labels"])
        print(name, *(f"{key}={value:.3g}" for key, value in results._asdict().items()))
