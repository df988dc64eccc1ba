import pytest
import torch
import torch.nn.functional as F

from ssl_mnist.config.schema import Refinement
from ssl_mnist.propagation.graph import build_knn_graph
from ssl_mnist.propagation.propagator import LabelPropagator

SHARPENING = Refinement(rounds=20)
SECOND_GRAPH = Refinement(discriminant=3, second_graph=True, rounds=1)
LINEAR = Refinement(discriminant=4, graph_weight=0, second_graph=True)
REFINEMENTS = [SHARPENING, SECOND_GRAPH, LINEAR, Refinement(rounds=4, balanced=True)]


def compute_accuracy(result, true_labels):
    return float((result.probabilities.argmax(1) == true_labels).float().mean())


def propagate_labels(embeddings, labels, *refinements):
    class_count = int(labels.max()) + 1
    return LabelPropagator(10, refinements).propagate_labels(embeddings, labels, class_count)


@pytest.mark.parametrize("refinements", [[SHARPENING], []], ids=["sharpening", "unrefined"])
def test_digits_are_labeled_and_cross_validated(embedded_digits, refinements):
    data, rng_state = embedded_digits, torch.get_rng_state()
    propagator = LabelPropagator(15, refinements)
    result = propagator.propagate_labels(data.embeddings, data.labels, 10, data.graph)
    out_of_fold = result.out_of_fold
    assert compute_accuracy(result, data.true_labels) > 0.97
    assert torch.equal(out_of_fold.indices.sort().values, (data.labels >= 0).nonzero()[:, 0])
    assert compute_accuracy(out_of_fold, data.true_labels[out_of_fold.indices]) > 0.9
    assert (out_of_fold.first_fold_predictions == data.true_labels).float().mean() > 0.96
    assert torch.equal(rng_state, torch.get_rng_state())


@pytest.mark.parametrize("refinement", REFINEMENTS)
def test_held_out_labels_do_not_leak(make_clusters, limit_labels, refinement):
    embeddings, _ = make_clusters(500, 1, noise=1)
    labels = limit_labels(torch.arange(500) % 10, 10)
    result = propagate_labels(embeddings, labels, refinement)
    assert compute_accuracy(result.out_of_fold, labels[result.out_of_fold.indices]) < 0.25
    assert torch.equal(result.probabilities[:100], F.one_hot(labels[:100]).float())


@pytest.mark.parametrize("max_nodes", [100, 500, 20_000])
def test_significantly_better_refinement_is_selected(
    make_clusters, limit_labels, monkeypatch, max_nodes
):
    monkeypatch.setattr("ssl_mnist.propagation.propagator.MAX_VALIDATED_NODES", max_nodes)
    embeddings, true_labels = make_clusters(1000, 5, noise=0.5)
    nuisance = 0.8 * torch.randn(1000, 12, generator=torch.Generator().manual_seed(1))
    embeddings = F.normalize(torch.cat([embeddings, nuisance], 1))
    result = propagate_labels(embeddings, limit_labels(true_labels, 20), SHARPENING, LINEAR)
    assert result.refinement == LINEAR and compute_accuracy(result, true_labels) > 0.99
    assert result.is_refinement_validated == (max_nodes >= 1000)


def test_first_refinement_is_selected_in_a_tie(make_clusters, limit_labels):
    embeddings, true_labels = make_clusters(200, 4, noise=0.3)
    result = propagate_labels(embeddings, limit_labels(true_labels, 5), LINEAR, SHARPENING)
    assert result.refinement == LINEAR


@pytest.mark.parametrize("refinement", REFINEMENTS[:3])
def test_rare_class_keeps_its_labels_and_gains_few_samples(embedded_digits, refinement):
    data = embedded_digits
    rare_indices = (data.labels == 4).nonzero()[:3, 0]
    indices = torch.cat([rare_indices, (data.true_labels[:1000] != 4).nonzero()[:, 0]])
    result = propagate_labels(data.embeddings[indices], data.labels[indices], refinement)
    predictions = result.probabilities.argmax(1)
    assert (predictions[:3] == 4).all() and (predictions[3:] == 4).float().mean() < 0.05


@pytest.mark.parametrize("refinement", REFINEMENTS)
@pytest.mark.parametrize("labels", [[0, 1], [0, 2, -1], [1, 1, -1, 2]])
def test_identical_samples_and_absent_classes_give_valid_probabilities(labels, refinement):
    labels, embeddings = torch.tensor(labels), F.normalize(torch.ones(len(labels), 8))
    probabilities = propagate_labels(embeddings, labels, refinement).probabilities
    torch.testing.assert_close(probabilities.sum(1), torch.ones(len(labels)))
    assert torch.isin(probabilities.argmax(1), labels).all()


@pytest.mark.parametrize("refinement", REFINEMENTS)
def test_many_classes_are_separated(make_clusters, limit_labels, refinement):
    embeddings, true_labels = make_clusters(3000, 150, noise=0.5)
    result = propagate_labels(embeddings, limit_labels(true_labels, 2), refinement)
    assert compute_accuracy(result, true_labels) > 0.99
    assert compute_accuracy(result.out_of_fold, true_labels[result.out_of_fold.indices]) > 0.98


def test_additional_graph_separates_classes_that_the_first_merges(make_clusters, limit_labels):
    embeddings, true_labels = make_clusters(800, 4, noise=0.3)
    high_bit = embeddings[true_labels // 2 + 4 * (torch.arange(800) // 4)]
    low_bit = make_clusters(800, 2, noise=0.3)[0]
    graphs = [build_knn_graph(view, 10) for view in (high_bit, low_bit)]
    propagator, labels = LabelPropagator(10, [Refinement()]), limit_labels(true_labels, 5)
    single = propagator.propagate_labels(high_bit, labels, 4, graphs[0])
    combined = propagator.propagate_labels(high_bit, labels, 4, *graphs)
    assert compute_accuracy(single, true_labels) < 0.6
    assert compute_accuracy(combined, true_labels) > 0.9
    assert compute_accuracy(combined.out_of_fold, true_labels[combined.out_of_fold.indices]) > 0.8
