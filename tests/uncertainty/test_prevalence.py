import numpy as np
import pytest
import torch
from scipy.stats import binomtest

from ssl_mnist.uncertainty.prevalence import estimate_counts


def simulate_audits(class_sizes, accuracy, known_count):
    """Return the estimates (audits, classes) and intervals (audits, classes, 2) of 300 audits."""
    generator = np.random.default_rng(0)
    labels = torch.tensor(np.repeat(np.arange(len(class_sizes)), class_sizes))
    errors = (labels + torch.tensor(generator.integers(1, known_count, len(labels)))) % known_count
    is_correct = torch.tensor(generator.random(len(labels)) < accuracy) & (labels < known_count)
    predictions, results = labels.where(is_correct, errors), []
    for _ in range(300):
        audit_labels = torch.full_like(labels, -1)
        sample = generator.choice(len(labels), 200, replace=False)
        audit_labels[sample] = labels[sample]
        results.append(estimate_counts(predictions, audit_labels, len(class_sizes)))
    estimates = np.array([[count.estimated for count in counts] for counts in results])
    return estimates, np.array([[count.interval for count in counts] for counts in results])


@pytest.mark.parametrize(
    ("class_sizes", "accuracy", "known_count"),
    [
        ([1000] * 10, 0.96, 10),
        ([9000, 800, 150, 40, 10], 0.9, 5),  # rare classes
        ([3000, 1000, 300, 500, 60, 8], 0.4, 3),  # three classes are never predicted
        ([200, 40, 10], 0.7, 2),  # the audit is most of the pool
    ],
)
def test_interval_of_every_class_holds(class_sizes, accuracy, known_count):
    estimates, intervals = simulate_audits(class_sizes, accuracy, known_count)
    low, high = intervals[..., 0], intervals[..., 1]
    assert ((low <= class_sizes) & (class_sizes <= high)).mean(0).min() >= 0.92
    assert ((low <= estimates + 1e-9) & (estimates - 1e-9 <= high)).all()
    assert estimates.sum(1) == pytest.approx(sum(class_sizes))
    assert estimates.mean(0) == pytest.approx(class_sizes, abs=0.005 * sum(class_sizes))


def test_accurate_predictions_narrow_the_interval():
    _, intervals = simulate_audits([1000] * 10, 0.96, 10)
    low, high = binomtest(20, 200).proportion_ci(method="wilson")
    assert np.diff(intervals).mean() <= 0.6 * 10_000 * (high - low)


def test_class_that_is_never_predicted_has_the_exact_binomial_interval():
    audit_labels = torch.full((100_000,), -1)
    audit_labels[:200] = (torch.arange(200) < 7).long()
    count = estimate_counts(torch.zeros_like(audit_labels), audit_labels, 2)[1]
    assert count[:2] == (0, pytest.approx(3500))
    assert count.interval == pytest.approx(1e5 * np.array(binomtest(7, 200).proportion_ci()), abs=5)


def test_complete_audit_is_exact():
    counts = estimate_counts(torch.tensor([0, 0, 0, 1]), torch.tensor([0, 1, 2, 1]), 3)
    assert counts == [(3, 1, (1, 1)), (1, 2, (2, 2)), (0, 1, (1, 1))]
