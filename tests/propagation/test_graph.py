import pytest
import torch

from ssl_mnist.propagation.graph import build_knn_graph


@pytest.mark.parametrize("count", [2, 3, 60])
def test_graph_of_duplicates_is_symmetric_without_self_loops(make_clusters, count):
    graph = build_knn_graph(make_clusters(count, 3, noise=0)[0], 5)
    weights = graph.aggregate_neighbors(torch.eye(count))
    torch.testing.assert_close(weights, weights.T)
    torch.testing.assert_close(weights.sum(1, keepdim=True), graph.degree)
    assert weights.trace() == 0 and graph.degree.min() > 0


def test_duplicates_of_one_image_add_few_edges_to_other_nodes(embedded_digits):
    embeddings = embedded_digits.embeddings
    baseline = build_knn_graph(embeddings[:500], 10)
    graph = build_knn_graph(torch.cat([embeddings[:500], embeddings[-1:].repeat(1000, 1)]), 10)
    assert graph.row_offsets[500] < 1.2 * len(baseline.columns)
