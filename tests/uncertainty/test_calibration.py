import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ssl_mnist.uncertainty.calibration import Calibration

LOGITS = 3 * torch.randn(500, 10, generator=torch.Generator().manual_seed(0))


def compute_probabilities(calibration, ood_score):
    return calibration.compute_probabilities(LOGITS, torch.full((500,), ood_score))


@given(st.floats(0.3, 0.99), st.floats(0, 5))
def test_mean_confidence_equals_accuracy_and_predictions_are_unchanged(accuracy, ood_score):
    calibration = Calibration.from_ood_fraction(0).fit_temperature(LOGITS, accuracy)
    confidence = compute_probabilities(calibration, 0.0).amax(1)
    probabilities = compute_probabilities(calibration, ood_score)
    assert float(confidence.mean()) == pytest.approx(accuracy, abs=0.002)
    assert torch.equal(probabilities.argmax(1), LOGITS.argmax(1))
    torch.testing.assert_close(probabilities.sum(1), torch.ones(500))


@given(st.floats(0.3, 0.99))
def test_confidence_decreases_with_the_ood_score(accuracy):
    calibration = Calibration.from_ood_fraction(0).fit_temperature(LOGITS, accuracy)
    confidences = [compute_probabilities(calibration, x).amax(1) for x in (0.0, 0.8, 1.0, 1.5, 5.0)]
    assert (torch.stack(confidences).diff(dim=0) < 0).all()
    assert confidences[2].max() < 0.8  # so that a usual confidence threshold rejects an OOD sample


@pytest.mark.parametrize("temperature", [0.5, 2.0])
def test_fit_recovers_the_temperature_of_simulated_labels(temperature):
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(50_000, 10, generator=generator)
    expected = (logits / temperature).softmax(1)
    labels = expected.multinomial(1, generator=generator)[:, 0]
    calibration = Calibration.from_ood_fraction(0).fit_temperature(
        logits, float((logits.argmax(1) == labels).float().mean())
    )
    actual = calibration.compute_probabilities(logits, torch.zeros(len(logits)))
    assert calibration.temperature == pytest.approx(temperature, rel=0.03)
    torch.testing.assert_close(actual, expected, atol=0.02, rtol=0)


def test_large_ood_fraction_lowers_confidence_only_near_the_ood_threshold():
    logits, ood_scores = torch.tensor([[9.0, 0.0, 0.0]] * 2), torch.tensor([0.1, 0.8])
    baseline, lowered = (
        Calibration.from_ood_fraction(ood_fraction)
        .fit_temperature(logits, 0.99)
        .compute_probabilities(logits, ood_scores)[:, 0]
        for ood_fraction in (0.02, 0.2)
    )
    assert float(lowered[0]) == pytest.approx(float(baseline[0]), abs=1e-4)
    assert lowered[1] < 0.95 < baseline[1]
