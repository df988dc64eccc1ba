import torch

from ssl_mnist.propagation.propagator import LabelPropagator
from ssl_mnist.propagation.sharpening import balance_classes, diffuse_and_sharpen


def test_no_class_of_a_small_pool_collapses(embedded_digits, limit_labels):
    for indices in torch.arange(2000).split(200):
        labels = limit_labels(embedded_digits.true_labels[indices], 1)
        poisson = LabelPropagator(15).propagate_labels(
            embedded_digits.embeddings[indices], labels, 10
        )
        refined = diffuse_and_sharpen(poisson.graph, poisson.probabilities, labels, 20)
        sizes_before, sizes_after = (
            probabilities.argmax(1)[labels < 0].bincount(minlength=10)
            for probabilities in (poisson.probabilities, refined)
        )
        assert sizes_after.min() > 0 and (2 * sizes_after >= sizes_before).all()


def test_balancing_restores_a_collapsed_class():
    minority = torch.tensor([0.01, 0.02, 0.03, 0.2, 0.3, 0.4])
    balanced = balance_classes(torch.stack([1 - minority, minority], dim=1))
    assert balanced.argmax(1).tolist() == [0, 0, 0, 1, 1, 1]
    torch.testing.assert_close(balanced.mean(0), torch.full((2,), 0.5), atol=1e-3, rtol=0)
