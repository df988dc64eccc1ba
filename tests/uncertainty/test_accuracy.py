import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom, binomtest

from ssl_mnist.propagation.cross_validation import OutOfFold
from ssl_mnist.uncertainty.accuracy import estimate_accuracy


def make_out_of_fold(correct_count, count=100):
    """Return predictions for 10 balanced classes. The first `correct_count` are correct."""
    indices = torch.arange(count)
    labels = indices % 10
    predictions = labels.where(indices < correct_count, (labels + 1) % 10)
    return OutOfFold(indices, labels, F.one_hot(predictions, 10).float(), predictions)


@pytest.mark.parametrize("correct_count", [50, 90, 100])
def test_estimate_without_disagreement_is_the_binomial_estimate(correct_count):
    estimate = estimate_accuracy(make_out_of_fold(correct_count))
    low = beta(correct_count + 0.5, 100.5 - correct_count).ppf(0.025)
    high = binomtest(correct_count, 100).proportion_ci().high
    expected = min(correct_count / 100, 101 / 102), low, high
    assert (estimate.accuracy, *estimate.interval) == pytest.approx(expected, abs=1e-4)
    assert high - low < 0.2 and not estimate.includes_baseline


@pytest.mark.parametrize("accuracy", [0.3, 0.6, 0.8, 0.9, 0.97])
def test_interval_has_nominal_coverage_under_binomial_sampling(accuracy):
    intervals = [estimate_accuracy(make_out_of_fold(count)).interval for count in range(101)]
    covering_counts = [
        count for count, (low, high) in enumerate(intervals) if low <= accuracy <= high
    ]
    assert 0.94 < binom(100, accuracy).pmf(covering_counts).sum() < 0.99


@given(st.integers(20, 95), st.floats(0.01, 0.5))
def test_disagreement_correction_is_positive_and_bounded(correct_count, disagreement):
    """Two classifiers' accuracies differ by at most the fraction on which they disagree."""
    out_of_fold, score = make_out_of_fold(correct_count), correct_count / 100
    estimate = estimate_accuracy(out_of_fold, disagreement)
    assert score + 1e-4 < estimate.accuracy <= score + disagreement
    assert estimate.interval[0] < estimate.accuracy < estimate.interval[1] <= 1
    assert estimate.accuracy >= estimate_accuracy(out_of_fold, disagreement / 2).accuracy


def test_refined_folds_get_a_smaller_correction():
    refined = estimate_accuracy(make_out_of_fold(80), 0.1, is_refined=True)
    assert 0.801 < refined.accuracy < estimate_accuracy(make_out_of_fold(80), 0.1).accuracy


def test_disagreement_does_not_raise_an_estimate_at_the_baseline():
    estimate = estimate_accuracy(make_out_of_fold(10), 0.9)
    assert estimate.accuracy == pytest.approx(0.1) and estimate.includes_baseline


@pytest.mark.parametrize("target_disagreement", [0.1, 0.3, 0.6])
def test_disagreement_with_pseudo_labels_bounds_the_estimate(target_disagreement):
    """At best, the classifier is correct on the 2% of samples whose pseudo-label is wrong."""
    estimate = estimate_accuracy(make_out_of_fold(98), 0.3, target_disagreement)
    max_accuracy, one_label = 1 - target_disagreement + 0.02, 1 / 100
    assert estimate.accuracy == pytest.approx(max_accuracy, abs=one_label + 1e-6)


def test_too_few_labels_give_no_estimate():
    assert estimate_accuracy(make_out_of_fold(9, count=9)) is None


def test_zero_weights_equal_dropping_the_samples():
    weights = (torch.arange(100) % 50 < 25).float()  # keeps 45 correct samples of 50
    weights[70:75], weights[95:] = 0, 1
    weighted = estimate_accuracy(make_out_of_fold(90), sample_weights=weights)
    expected = estimate_accuracy(make_out_of_fold(45, count=50))
    assert (weighted.accuracy, *weighted.interval) == pytest.approx(
        (expected.accuracy, *expected.interval), abs=1e-4
    )
