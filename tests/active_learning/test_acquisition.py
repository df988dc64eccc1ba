import pytest
import torch
from sklearn.linear_model import Ridge

from ssl_mnist.active_learning.acquisition import (
    compute_boundary_weights,
    compute_margin_uncertainty,
    select_samples,
)


def test_selection_matches_naive_greedy_facility_location(make_clusters):
    embeddings, _ = make_clusters(200, 5, noise=1)
    weights = torch.rand(200, generator=torch.Generator().manual_seed(1))
    is_excluded, expected = torch.arange(200) < 3, [0, 1, 2]
    similarities = (embeddings @ embeddings[3:].T).clamp(min=0).square()
    for _ in range(10):
        objectives = similarities.maximum(similarities[expected].amax(0)) @ weights[3:]
        expected.append(int(objectives.argmax()))
    assert select_samples(embeddings, 10, is_excluded, weights).tolist() == expected[3:]


def test_selection_covers_each_cluster_without_an_excluded_sample(make_clusters):
    embeddings, labels = make_clusters(300, 6, noise=0.3)
    indices = select_samples(embeddings, 4, is_excluded=torch.arange(300) < 2)
    assert sorted(labels[indices].tolist()) == [2, 3, 4, 5]


def test_ood_samples_come_first_and_are_oversampled(make_clusters):
    embeddings, labels = make_clusters(400, 20, noise=0.3)
    is_ood = labels == 7
    indices = select_samples(embeddings, 20, torch.zeros_like(is_ood), is_ood=is_ood)
    assert len(indices.unique()) == 20
    assert is_ood[indices[:2]].all() and is_ood[indices].sum() < 10


def test_margin_uncertainty_compares_the_top_two_classes():
    probabilities = torch.tensor([[0.0, 1.0, 0.0], [0.4, 0.2, 0.4], [0.1, 0.3, 0.6]])
    assert compute_margin_uncertainty(probabilities).tolist() == pytest.approx([0, 1, 0.7])


def test_boundary_weights_decay_with_the_margin_of_scikit_learns_ridge(make_clusters):
    embeddings, labels = make_clusters(201, 4, noise=1)
    ridge = Ridge(alpha=1).fit(embeddings[:30], torch.nn.functional.one_hot(labels[:30]))
    first, second = torch.tensor(ridge.predict(embeddings)).float().topk(2).values.T
    expected = (-(first - second) / (0.3 * (first - second).median())).exp()
    weights = compute_boundary_weights(embeddings, labels.where(torch.arange(201) < 30, -1))
    torch.testing.assert_close(weights, expected, atol=1e-4, rtol=0)


def test_boundary_weights_oversample_a_rare_class(make_clusters):
    embeddings, clusters = make_clusters(1000, 20, noise=1.5)
    is_rare, is_labeled = clusters == 0, torch.arange(1000) < 20
    weights = compute_boundary_weights(embeddings, is_rare.long().where(is_labeled, -1))
    assert is_rare[select_samples(embeddings, 10, is_labeled, weights)].float().mean() >= 3 / 20
