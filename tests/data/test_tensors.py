import torch

from ssl_mnist.data.tensors import TrainingData


def get_balanced_indices(labels):
    return TrainingData(labels=labels, class_count=int(labels.max()) + 1).class_balanced_indices


def test_balanced_labels_are_not_repeated():
    assert get_balanced_indices(torch.tensor([1, -1, 0, 0, 1])).tolist() == [0, 2, 3, 4]


def test_minority_classes_are_oversampled_up_to_a_limit():
    labels = torch.tensor([0] * 10 + [1] * 7 + [2] * 3 + [4] + [-1] * 5)
    labels = labels[torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))]
    indices = get_balanced_indices(labels)
    assert labels[indices].bincount().tolist() == [10, 10, 10, 0, 4]
    assert set(indices.bincount(minlength=len(labels))[labels == 2].tolist()) == {3, 4}
