import pytest
import torch
import torch.nn.functional as F

from ssl_mnist.propagation.cross_validation import Fold, cross_validate, split_folds


def compute_assignments(embeddings, labels):
    """Return the index of the fold that holds out each sample, or −1."""
    assignments = torch.full_like(labels, -1)
    for fold in split_folds(embeddings, labels, 5):
        assert (assignments[fold.held_out_indices] == -1).all()
        assignments[fold.held_out_indices] = fold.index
        assert torch.equal(fold.train_labels, labels.masked_fill(assignments == fold.index, -1))
    return assignments


def test_folds_are_stratified_and_exclude_the_pool(make_clusters, limit_labels):
    embeddings, true_labels = make_clusters(200, 4, noise=1)
    labels = limit_labels(true_labels, 10)
    assignments = compute_assignments(embeddings, labels)
    assert (5 * labels + assignments)[:40].bincount().tolist() == [2] * 20
    assert (assignments[40:] == -1).all()


def test_near_duplicates_are_in_one_fold(make_clusters):
    originals, labels = make_clusters(20, 2, noise=1)
    jitter = 0.03 * torch.randn(80, 32, generator=torch.Generator().manual_seed(1))
    embeddings = F.normalize(originals.repeat(4, 1) + jitter)
    assignments = compute_assignments(embeddings, labels.repeat(4)).view(4, 20)
    assert (assignments == assignments[0]).all()
    assert assignments[0].bincount().tolist() == [4] * 5


def test_only_label_or_duplicate_group_of_a_class_is_not_held_out(make_clusters):
    embeddings = make_clusters(4, 4, noise=1)[0][[0, 1, 2] + [3] * 30]
    labels = torch.tensor([0, 0, 1] + [2] * 30)
    assert compute_assignments(embeddings, labels).tolist() == [0, 1] + [-1] * 31


def test_cross_validate_matches_a_worked_example():
    """1-NN on a line. Sample 1, at 6, is nearer to the other class in the fold that omits it."""
    positions, labels = torch.tensor([0.0, 6, 9, 10, 5.5]), torch.tensor([0, 0, 1, 1, -1])
    folds = [
        Fold(0, torch.tensor([1, 3]), torch.tensor([0, -1, 1, -1, -1])),
        Fold(1, torch.tensor([0, 2]), torch.tensor([-1, 0, -1, 1, -1])),
    ]

    def fit_nearest_neighbor(fold):
        is_labeled = fold.train_labels >= 0
        neighbors = (positions[:, None] - positions[is_labeled]).abs().argmin(1)
        return lambda indices: torch.eye(2)[fold.train_labels[is_labeled][neighbors]][indices]

    result = cross_validate(fit_nearest_neighbor, folds, labels)
    assert (result.indices.tolist(), result.labels.tolist()) == ([1, 3, 0, 2], [0, 1, 0, 1])
    assert result.probabilities.tolist() == [[0, 1], [0, 1], [1, 0], [0, 1]]
    assert result.is_correct.tolist() == [False, True, True, True]
    assert result.accuracy == pytest.approx(0.75)
    assert result.first_fold_predictions.tolist() == [0, 1, 1, 1, 1]
    assert cross_validate(fit_nearest_neighbor, [], labels) is None
