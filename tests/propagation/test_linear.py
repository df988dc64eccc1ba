import pytest
import torch
import torch.nn.functional as F
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from ssl_mnist.propagation.linear import SHRINKAGE, fit_discriminant, fit_logistic_regression


def fit_with_lbfgs(inputs, targets, penalty):
    """Return the weight and bias that minimize the mean cross-entropy + `penalty` · ‖weight‖²."""
    layer = torch.nn.Linear(inputs.shape[1], int(targets.max()) + 1, dtype=torch.double)
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=500, line_search_fn="strong_wolfe")

    def compute_loss():
        optimizer.zero_grad()
        loss = F.cross_entropy(layer(inputs.double()), targets)
        loss += penalty * layer.weight.square().sum()
        loss.backward()
        return loss.detach()

    optimizer.step(compute_loss)
    return layer.weight.detach().float(), layer.bias.detach().float()


def test_logistic_regression_matches_scikit_learn(embedded_digits):
    embeddings, labels = embedded_digits.embeddings, embedded_digits.labels
    reference = LogisticRegression(alpha=2 * 1e-3 * 100, tol=1e-8, max_iter=1000)
    reference.fit(embeddings[labels >= 0].double(), labels[labels >= 0])
    actual = fit_logistic_regression(embeddings, labels, 10, 1e-3)(embeddings).softmax(1)
    assert (actual - torch.tensor(reference.predict_proba(embeddings))).abs().max() < 2e-3


@pytest.mark.parametrize(
    ("classes", "class_count"),
    [([0, 1], 2), ([0, 1, 2], 3), ([1, 3], 5), ([0, 2, 3], 5), ([2], 3)],
    ids=["binary", "multiclass", "binary_with_absent", "multiclass_with_absent", "single"],
)
def test_logistic_regression_minimizes_its_objective(make_clusters, classes, class_count):
    embeddings, targets = make_clusters(120, len(classes), noise=2)
    is_labeled = torch.arange(120) < torch.where(targets == 0, 90, 40)  # imbalanced classes
    labels = torch.tensor(classes)[targets].where(is_labeled, -1)
    weight, bias = fit_with_lbfgs(embeddings[is_labeled], targets[is_labeled], 0.01)
    expected = torch.zeros(120, class_count)
    expected[:, classes] = F.linear(embeddings, weight, bias).softmax(1)
    actual = fit_logistic_regression(embeddings, labels, class_count, 0.01)(embeddings).softmax(1)
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)
    assert torch.equal(actual == 0, expected == 0)


def test_discriminant_matches_scikit_learn(make_clusters):
    embeddings, labels = make_clusters(300, 3, noise=3)
    reference = LinearDiscriminantAnalysis("lsqr", shrinkage=SHRINKAGE).fit(embeddings, labels)
    actual = fit_discriminant(embeddings, F.one_hot(labels).float())(embeddings).softmax(1)
    assert (actual - torch.tensor(reference.predict_proba(embeddings))).abs().max() < 1e-4
