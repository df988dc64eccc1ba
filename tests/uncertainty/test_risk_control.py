import numpy as np
import pytest
import torch
from scipy import integrate, stats

from ssl_mnist.uncertainty.risk_control import (
    certify_error_rate,
    certify_miss_rate,
    compute_e_values,
)


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def simulate_classifier(generator, separation=3.54, class_count=10):
    """Return the exact posterior of each prediction, and whether it is correct."""
    scores = torch.randn(20_000, class_count, generator=generator)
    scores[:, 0] += separation
    confidences, predictions = (scores * separation).softmax(1).max(1)
    return confidences, predictions == 0


def sample_audits(generator, audit_count, size):
    return torch.randint(20_000, (audit_count, size), generator=generator)


def test_e_value_is_the_mixture_of_likelihood_ratios():
    def compute_integrand(ratio):
        likelihoods = stats.binom.pmf(3, 200, [0.05 * ratio, 0.05])
        return stats.beta.pdf(ratio, 2, 8) * likelihoods[0] / likelihoods[1]

    actual = compute_e_values(torch.tensor(200.0), torch.tensor(3.0), 0.05)
    assert float(actual) == pytest.approx(integrate.quad(compute_integrand, 0, 1)[0], rel=1e-3)


def test_exact_probability_of_ever_rejecting_a_true_hypothesis_is_below_5_percent():
    """The distribution of the error count is propagated through a test after every label."""
    error_counts, survival = torch.arange(100.0).double(), np.eye(100)[0]
    rejected = 0
    for size in range(1, 1001):
        survival = np.convolve(survival, [0.95, 0.05])[:100]
        is_rejected = (compute_e_values(torch.tensor(size), error_counts, 0.05) >= 20).numpy()
        rejected += survival[is_rejected].sum()
        survival[is_rejected] = 0
    assert 0.04 < rejected <= 0.05


@pytest.mark.parametrize(("separation", "class_count"), [(3.54, 10), (2.48, 2)])
def test_200_labels_certify_80_percent_of_an_accurate_classifier(
    generator, separation, class_count
):
    confidences, is_correct = simulate_classifier(generator, separation, class_count)
    assert is_correct.float().mean() == pytest.approx(0.96, abs=0.003)
    audits = sample_audits(generator, 200, 200)
    thresholds = [certify_error_rate(confidences[x], is_correct[x], 0.05).threshold for x in audits]
    masks = [confidences >= threshold for threshold in thresholds if threshold is not None]
    assert sum(mask.float().mean() for mask in masks) / 200 >= 0.8
    assert sum(is_correct[mask].float().mean() < 0.95 for mask in masks) <= 10


def test_guarantee_holds_for_a_user_who_adds_labels_until_certification(generator, monkeypatch):
    """In this worst case, the error rate is just above the limit at every threshold."""
    monkeypatch.setattr("ssl_mnist.uncertainty.risk_control._find_min_label_count", lambda _: None)
    confidences, _ = simulate_classifier(generator)
    violation_count = 0
    for audit in sample_audits(generator, 200, 600):
        is_correct = torch.rand(600, generator=generator) > 0.0501
        violation_count += any(
            certify_error_rate(confidences[audit[:size]], is_correct[:size], 0.05).coverage
            for size in range(75, 601, 75)
        )
    assert violation_count <= 10


def test_labels_needed_leads_to_certification(generator):
    confidences, is_correct = simulate_classifier(generator)
    sizes = []
    for audit in sample_audits(generator, 20, 5000):
        size, labels_needed = 0, 30
        while labels_needed:
            size += labels_needed
            sample = audit[:size]
            certificate = certify_error_rate(confidences[sample], is_correct[sample], 0.05)
            labels_needed = certificate.labels_needed
        assert certificate.threshold is not None
        sizes.append(size)
    assert np.median(sizes) < 160


@pytest.mark.parametrize("certify", [certify_error_rate, certify_miss_rate])
def test_71_labels_without_an_error_certify_5_percent(certify):
    scores, mask = torch.ones(71), torch.ones(71, dtype=torch.bool)
    assert certify(scores, mask, 0.05).coverage == 1
    threshold, coverage, labels_needed = certify(scores[1:], mask[1:], 0.05)
    assert (threshold, coverage) == (None, 0) and 1 <= labels_needed <= 2


def test_no_number_of_labels_certifies_an_inaccurate_classifier():
    assert certify_error_rate(torch.ones(500), torch.arange(500) % 2 == 0, 0.05) == (None, 0, None)


def test_miss_rate_is_limited_at_every_audit_size(generator):
    """The target's scores are uniform, so a threshold equals its own miss rate."""
    max_thresholds = []
    for _ in range(200):
        is_target = torch.rand(2000, generator=generator) < 0.2
        scores = torch.rand(2000, generator=generator) * torch.where(is_target, 1, 0.1)
        sizes = 400, 700, 1200, 2000
        certificates = [certify_miss_rate(scores[:n], is_target[:n], 0.1) for n in sizes]
        max_thresholds.append(max(certificate.threshold for certificate in certificates))
    assert np.mean(np.array(max_thresholds) > 0.1) <= 0.05 and np.mean(max_thresholds) > 0.05


def test_labels_needed_for_a_rare_class_follow_its_prevalence():
    certificate = certify_miss_rate(torch.ones(100), torch.arange(100) < 10, 0.05)
    assert certificate.labels_needed == 610  # for 61 more of the class
