import pytest
import torch

from ssl_mnist.ensemble.class_prior import align_distribution, estimate_class_prior

FREQUENCIES = torch.tensor([0.8, 0.15, 0.05])


def simulate_logits(separation):
    """Return the exact log-likelihoods of Gaussian classes, for a pool with `FREQUENCIES`."""
    generator = torch.Generator().manual_seed(0)
    labels = FREQUENCIES.multinomial(20_000, replacement=True, generator=generator)
    points = separation * torch.eye(3)[labels] + torch.randn(20_000, 3, generator=generator)
    return separation * points


def test_even_labels_leave_the_frequencies_to_the_pool():
    prior = estimate_class_prior(simulate_logits(4), torch.tensor([10, 10, 10]))
    expected = FREQUENCIES.lerp(torch.tensor(1 / 3), 0.1)
    assert prior.label_agreement == 0
    torch.testing.assert_close(prior.probabilities, expected, atol=0.01, rtol=0)


def test_weak_classifier_moves_the_prior_less():
    strong, weak = (estimate_class_prior(simulate_logits(x), torch.full((3,), 10)) for x in (4, 1))
    assert 1 / 3 < weak.probabilities[0] < strong.probabilities[0] - 0.1


def test_random_labels_are_trusted_and_oversampled_ones_are_not():
    logits = simulate_logits(4)
    assert estimate_class_prior(logits, torch.tensor([40, 8, 2])).label_agreement == 1
    prior = estimate_class_prior(logits, torch.tensor([10, 10, 30]))
    assert prior.label_agreement < 0.1 and prior.probabilities[0] > 0.65


@pytest.mark.parametrize("bias", [0.0, 2.0])
def test_alignment_makes_the_prior_the_mean_prediction(bias):
    logits = simulate_logits(1) + torch.tensor([0, 0, bias])
    shifted = logits + align_distribution(logits, FREQUENCIES, 1.0)
    torch.testing.assert_close(shifted.softmax(1).mean(0), FREQUENCIES, atol=0.005, rtol=0)
