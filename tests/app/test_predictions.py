import pytest

from ssl_mnist.app.predictions import Predictions
from ssl_mnist.base.seeding import use_seed


def test_first_queries_cover_every_class(messages, images):
    with use_seed(0):
        indices = Predictions(messages[-1], [""] * 180).select_queries(4, [])
    assert {images.true_labels[index] for index in indices} == set(images.true_labels)


def test_later_queries_have_low_confidence(messages, images):
    predictions = Predictions(messages[-1], images.true_labels[:18] + [""] * 162)
    indices = predictions.select_queries(5, excluded=range(18, 30))
    assert min(indices) >= 30
    assert predictions.confidence[indices].mean() < predictions.confidence[30:].mean()


@pytest.mark.parametrize("labels", [["a"] * 180, ["a", "b"] * 90, list(map(str, range(180)))])
def test_fully_labeled_collection_has_no_queries_or_ood_clusters(messages, labels):
    predictions = Predictions(messages[-1], labels)
    assert predictions.select_queries(5, []) == predictions.ood_clusters == []


def test_estimate_from_few_correct_labels_follows_laplaces_rule(messages, images):
    probabilities = Predictions(messages[-1], images.true_labels).held_out_probabilities
    easy_indices = set(probabilities.topk(5, dim=0).indices.flatten().tolist())  # of each class
    labels = [name if i in easy_indices else "" for i, name in enumerate(images.true_labels)]
    assert Predictions(messages[-1], labels).estimate.accuracy == pytest.approx(16 / 17)
