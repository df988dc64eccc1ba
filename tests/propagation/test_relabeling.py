import torch

from ssl_mnist.config.schema import Refinement
from ssl_mnist.propagation.graph import build_knn_graph
from ssl_mnist.propagation.propagator import LabelPropagator
from ssl_mnist.propagation.relabeling import find_low_confidence, relabel_nodes


def test_excluding_low_confidence_nodes_removes_errors(embedded_digits):
    data, propagator = embedded_digits, LabelPropagator(15, [Refinement(rounds=20)])
    result = propagator.propagate_labels(data.embeddings, data.labels, 10, data.graph)
    is_correct = (result.probabilities.argmax(1) == data.true_labels).float()
    mask = find_low_confidence(data.graph, result.probabilities, 0.2)
    assert is_correct.mean() > 0.97
    assert is_correct[~mask].mean() > 0.997 and 0.19 < mask.float().mean() < 0.25


def test_relabeling_changes_only_masked_nodes(embedded_digits):
    probabilities, mask = torch.eye(10)[[0] * 4000], torch.arange(4000) % 2 == 0
    relabeled = relabel_nodes(embedded_digits.graph, probabilities, mask, torch.eye(10)[[3] * 2000])
    assert torch.equal(relabeled.argmax(1), 3 * mask)


def test_relabeling_supports_class_codes(make_clusters):
    embeddings, labels = make_clusters(3000, 150, noise=0.3)
    graph, mask = build_knn_graph(embeddings, 10), labels < 50
    relabeled = relabel_nodes(graph, torch.eye(150)[labels], mask, torch.eye(150)[[77] * 1000])
    assert torch.equal(relabeled.argmax(1), labels.masked_fill(mask, 77))
