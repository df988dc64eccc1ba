import torch
import torch.nn.functional as F

from ssl_mnist.propagation.cross_validation import OutOfFold
from ssl_mnist.uncertainty.label_issues import find_label_issues

TRUE_LABELS = torch.tensor([0] * 30 + [1] * 30 + [2] * 3)
NOISE = 0.1 * torch.randn(63, 3, generator=torch.Generator().manual_seed(0))
EMBEDDINGS = F.normalize(torch.eye(3)[TRUE_LABELS % 2] + NOISE)  # class 2 lies within class 0
LABELED_INDICES = torch.tensor([0, 1, 30, 31, 60, 61, 62])
NOISY_LABELS = torch.tensor([0, 1, 1, 1, 2, 2, 2])  # sample 1 is mislabeled
LABELS = torch.full((63,), -1).index_copy_(0, LABELED_INDICES, NOISY_LABELS)


def test_wrong_label_is_reported_and_rare_class_is_not():
    issues = find_label_issues(EMBEDDINGS, LABELS, TRUE_LABELS, 3)
    assert [(issue.sample_index, issue.suggested_label) for issue in issues] == [(1, 0)]


def test_label_confirmed_by_cross_validation_is_not_reported():
    probabilities = F.one_hot(NOISY_LABELS).float()
    out_of_fold = OutOfFold(LABELED_INDICES, NOISY_LABELS, probabilities, TRUE_LABELS)
    assert find_label_issues(EMBEDDINGS, LABELS, TRUE_LABELS, 3, out_of_fold) == []
