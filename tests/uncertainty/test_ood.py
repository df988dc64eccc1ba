import onnxruntime
import pytest
import torch
import torch.nn.functional as F

from ssl_mnist.propagation.graph import build_knn_graph
from ssl_mnist.uncertainty.ood import OodDetector, compute_walk_scores

UNLABELED_CLASSES = torch.tensor([3, 7])


@pytest.fixture(scope="module")
def detector(embedded_digits):
    data = embedded_digits
    labels = data.labels.masked_fill(torch.isin(data.labels, UNLABELED_CLASSES), -1)
    scores = compute_walk_scores(data.graph, data.embeddings, labels)
    return OodDetector.fit(data.embeddings, scores)


def fit_distance_detector(embeddings):
    return OodDetector.fit(embeddings, torch.zeros(len(embeddings)))


def test_unlabeled_classes_are_detected_in_the_pool_and_in_unseen_samples(
    detector, embedded_digits
):
    data = embedded_digits
    pool, unseen = (data.embeddings, data.true_labels), (data.unseen_embeddings, data.unseen_labels)
    for embeddings, labels in pool, unseen:
        is_flagged = (detector(embeddings) > 1).float()
        is_ood = torch.isin(labels, UNLABELED_CLASSES)
        assert is_flagged[is_ood].mean() > 0.9 and is_flagged[~is_ood].mean() < 0.03


@pytest.mark.parametrize(("labels_per_class", "max_rate"), [(10, 0.02), (1, 0.08)])
def test_false_positive_rate_is_low(embedded_digits, limit_labels, labels_per_class, max_rate):
    labels = limit_labels(embedded_digits.true_labels, labels_per_class)
    scores = compute_walk_scores(embedded_digits.graph, embedded_digits.embeddings, labels)
    assert (scores > 1).float().mean() < max_rate and scores.median() < 0.2


def test_unlabeled_classes_are_detected_among_many_classes(make_clusters, limit_labels):
    embeddings, true_labels = make_clusters(3000, 150, noise=0.3)
    labels = limit_labels(true_labels, 2).masked_fill(true_labels >= 140, -1)
    scores = compute_walk_scores(build_knn_graph(embeddings, 10), embeddings, labels)
    assert torch.equal(scores > 1, true_labels >= 140)


def test_outlier_in_the_training_set_is_detected(embedded_digits):
    outlier = F.normalize(torch.randn(1, 128, generator=torch.Generator().manual_seed(0)))
    assert fit_distance_detector(torch.cat([embedded_digits.embeddings, outlier]))(outlier) > 1


def test_score_is_the_scaled_distance_without_ood_anchors(embedded_digits):
    anchors, queries = embedded_digits.embeddings[:50].half(), embedded_digits.embeddings[50:99]
    detector = OodDetector(anchors, torch.zeros(50), torch.tensor(0.3))
    expected = (1 - (F.normalize(queries) @ anchors.float().T).amax(1)) / 0.3
    assert torch.equal(detector(queries), expected)


def test_detector_round_trips_through_state_dict_and_onnx(detector, embedded_digits, tmp_path):
    queries, restored = (
        embedded_digits.unseen_embeddings[:200],
        OodDetector(**detector.state_dict()),
    )
    path, shapes = tmp_path / "detector.onnx", ({0: torch.export.Dim("batch")},)
    torch.onnx.export(restored.eval(), (queries[:7],), path, dynamic_shapes=shapes)
    actual = onnxruntime.InferenceSession(path).run(None, {"embeddings": queries.numpy()})[0]
    torch.testing.assert_close(torch.tensor(actual), detector(queries), atol=1e-4, rtol=0)


def test_duplicated_anchors_do_not_inflate_scores(embedded_digits):
    detector = fit_distance_detector(embedded_digits.embeddings[::4].repeat(3, 1))
    assert (detector(embedded_digits.unseen_embeddings) > 1).float().mean() < 0.02


@pytest.mark.parametrize("multiplicity", [3, 8])
def test_duplicates_do_not_disconnect_the_graph(embedded_digits, limit_labels, multiplicity):
    embeddings = embedded_digits.embeddings[::4].repeat(multiplicity, 1)
    labels = limit_labels(embedded_digits.true_labels[::4].repeat(multiplicity), 10)
    scores = compute_walk_scores(build_knn_graph(embeddings, 15), embeddings, labels)
    assert (scores > 1).float().mean() < 0.1
