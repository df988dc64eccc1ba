"""The ensemble on synthetic clusters, of which the first view is informative."""

import pytest
import torch
import torch.nn.functional as F

from ssl_mnist.ensemble.fitting import CENTERED_NAMES, NAMES, PROPAGATION, EnsembleFitter
from ssl_mnist.propagation.linear import LinearClassifier

VIEWS = {"signal": slice(0, 16), "noise": slice(16, 32)}
CENTERS = F.pad(torch.eye(4), (0, 28))


def sample_points(frequencies=(1, 1, 1, 1), separation=3.0):
    generator = torch.Generator().manual_seed(0)
    labels = torch.tensor(frequencies).float().multinomial(1200, True, generator=generator)
    noise = torch.randn(1200, 32, generator=generator)
    return F.normalize(separation * CENTERS[labels] + noise), labels


def make_names(noise=0.0, order=(0, 1, 2, 3)):
    offsets = noise * torch.randn(4, 32, generator=torch.Generator().manual_seed(1))
    return LinearClassifier(10 * (CENTERS[list(order)] + offsets), torch.zeros(4))


def compute_accuracy(classifier, points, labels):
    return float((classifier.predict_classes(points) == labels).float().mean())


def test_pool_improves_on_the_labels_and_noise_gets_little_weight(limit_labels):
    points, true_labels = sample_points()
    labels = limit_labels(true_labels, 5)
    ensemble = EnsembleFitter(points, labels, 4, VIEWS).fit()
    supervised = EnsembleFitter(points, labels, 4, VIEWS, rounds=0).fit()
    accuracy = compute_accuracy(ensemble.classifier, points, true_labels)
    assert accuracy > compute_accuracy(supervised.classifier, points, true_labels) + 0.03
    assert next(iter(ensemble.weights)) == PROPAGATION
    assert ensemble.weights["regression on noise"] < 0.1
    assert ensemble.classifier(points).softmax(1).amax(1).mean() == pytest.approx(
        accuracy, abs=0.06
    )


def test_held_out_predictions_do_not_see_their_labels():
    points, _ = sample_points(separation=0)
    labels = torch.arange(1200) % 4
    ensemble = EnsembleFitter(points, labels.where(torch.arange(1200) < 40, -1), 4, VIEWS).fit()
    assert len(ensemble.out_of_fold.indices) == 40 and ensemble.out_of_fold.accuracy < 0.45


def test_regression_prevails_if_the_graph_clusters_by_a_nuisance_factor():
    """Every cluster contains both classes, which only one low-variance dimension separates."""
    torch.manual_seed(0)
    true_labels = torch.arange(1200) % 2
    nuisance = F.normalize(torch.randn(60, 4)).repeat_interleave(20, 0) + 0.1 * torch.randn(1200, 4)
    points = F.normalize(torch.cat([nuisance, 0.04 * (2.0 * true_labels[:, None] - 1)], 1))
    labels = true_labels.where(torch.rand(1200) < 0.08, -1)
    ensemble = EnsembleFitter(points, labels, 2, {"all": slice(0, 5)}).fit()
    assert compute_accuracy(ensemble.classifier, points, true_labels) > 0.9


def test_even_labels_on_an_unbalanced_pool_beat_the_majority_class(limit_labels):
    points, true_labels = sample_points((85, 5, 5, 5))
    ensemble = EnsembleFitter(points, limit_labels(true_labels, 10), 4, VIEWS).fit()
    is_rare = true_labels > 0
    assert compute_accuracy(ensemble.classifier, points, true_labels) > 0.92
    assert compute_accuracy(ensemble.classifier, points[is_rare], true_labels[is_rare]) > 0.75


@pytest.mark.parametrize("labels_per_class", [1, 5])
def test_misleading_names_get_no_weight(limit_labels, labels_per_class):
    points, true_labels = sample_points()
    labels = limit_labels(true_labels, labels_per_class)
    misled = EnsembleFitter(points, labels, 4, VIEWS, make_names(order=(1, 2, 3, 0))).fit()
    assert misled.weights == EnsembleFitter(points, labels, 4, VIEWS).fit().weights
    assert not misled.weights.keys() & {NAMES, CENTERED_NAMES}


def test_names_and_the_pool_improve_on_the_names_alone():
    (points, true_labels), names = sample_points(), make_names(noise=0.2)
    ensemble = EnsembleFitter(points, torch.full((1200,), -1), 4, VIEWS, names).fit()
    expected = compute_accuracy(names, points, true_labels) + 0.05
    assert compute_accuracy(ensemble.classifier, points, true_labels) > expected
    assert ensemble.out_of_fold is None


def test_class_without_labels_is_predicted_only_by_its_name(limit_labels):
    points, true_labels = sample_points()
    labels = limit_labels(true_labels, 5).masked_fill(is_last := true_labels == 3, -1)
    named, unnamed = (
        EnsembleFitter(points, labels, 4, VIEWS, x).fit() for x in (make_names(), None)
    )
    assert compute_accuracy(named.classifier, points[is_last], 3) > 0.8
    assert compute_accuracy(unnamed.classifier, points, 3) == 0
