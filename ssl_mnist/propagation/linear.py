"""Linear classifiers on embeddings."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SHRINKAGE = 0.1  # of the shared covariance, toward its mean variance


class LinearClassifier(NamedTuple):
    weight: Tensor  # (classes, D)
    bias: Tensor  # (classes,)

    def __call__(self, embeddings: Tensor) -> Tensor:
        return F.linear(embeddings, self.weight, self.bias)

    def predict_classes(self, embeddings: Tensor) -> Tensor:
        """Return the most probable classes (N,), without all the logits in memory at once."""
        return torch.cat([self(batch).argmax(1) for batch in embeddings.split(4096)])


def sum_classifiers(
    classifiers: Sequence[LinearClassifier], weights: Sequence[float]
) -> LinearClassifier:
    """Return the classifier whose logits are the weighted sum of theirs."""
    stacks = (torch.stack(parts, -1) for parts in zip(*classifiers, strict=True))
    return LinearClassifier(*(stack @ stack.new_tensor(weights) for stack in stacks))


def fit_logistic_regression(
    embeddings: Tensor,
    labels: Tensor,
    class_count: int,
    penalty: float = 1e-3,
    is_balanced: bool = False,
) -> LinearClassifier:
    """Minimize the mean cross-entropy + `penalty` · ‖weight‖² over the labeled samples.

    A class without labels gets a probability of zero. With `is_balanced`, all others have equal
    total weights.
    """
    from sklearn.linear_model import LogisticRegression  # slow to import

    inputs, targets = embeddings[labels >= 0].cpu(), labels[labels >= 0].cpu()
    classes, weight = targets.unique(), embeddings.new_zeros(class_count, embeddings.shape[1])
    bias = weight.new_full((class_count,), -1e4)
    bias[classes] = 0
    if len(classes) > 1:
        # For two classes, scikit-learn fits the difference of the two rows, at twice their norm².
        alpha = penalty * len(targets) * (1 if len(classes) == 2 else 2)
        class_weight = "balanced" if is_balanced else None
        model = LogisticRegression(alpha=alpha, tol=1e-5, max_iter=2000, class_weight=class_weight)
        model.fit(inputs, targets)
        classes = classes[-len(model.coef_) :]
        weight[classes], bias[classes] = map(weight.new_tensor, (model.coef_, model.intercept_))
    return LinearClassifier(weight, bias)


def compute_class_statistics(
    embeddings: Tensor, class_weights: Tensor, shrinkage: float = SHRINKAGE
) -> tuple[Tensor, Tensor]:
    """Return the class means (classes, D) and the shared covariance (D, D).

    `class_weights` (N, classes) holds each sample's weight in each class.
    """
    masses = class_weights.sum(0)[:, None]
    means = class_weights.T @ embeddings / masses.clamp(min=1e-12)
    scatter = (embeddings.T * class_weights.sum(1)) @ embeddings - means.T @ (masses * means)
    covariance = scatter / masses.sum()
    identity = torch.eye(len(covariance), device=covariance.device)
    mean_variance = covariance.diagonal().mean().clamp(min=1e-5)
    return means, covariance.lerp(mean_variance * identity, shrinkage)


def fit_discriminant(
    embeddings: Tensor, class_weights: Tensor, shrinkage: float = SHRINKAGE
) -> LinearClassifier:
    """Fit a linear discriminant with a uniform prior to weighted samples."""
    means, covariance = compute_class_statistics(embeddings, class_weights, shrinkage)
    weight = torch.linalg.solve(covariance, means.T).T
    return LinearClassifier(weight, -(weight * means).sum(1) / 2)
