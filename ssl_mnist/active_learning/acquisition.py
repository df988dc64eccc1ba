"""The acquisition function: uncertainty-weighted coverage of the embedding space."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.propagation.graph import KnnGraph
from ssl_mnist.propagation.neighbors import search_top_k

CANDIDATE_COUNT = 2500  # facility location is quadratic in it
OOD_OVERSAMPLING = 3
RIDGE_PENALTY = 1.0  # for unit vectors
# In units of the median margin. Tuned on the training parts of the data sets in docs/results.md: a
# lower value finds more of a rare class, and a higher one covers many classes more evenly.
MARGIN_TEMPERATURE = 0.3


def select_samples(
    embeddings: Tensor,
    count: int,
    is_excluded: Tensor,
    weights: Tensor | None = None,
    is_ood: Tensor | None = None,
) -> Tensor:
    """Select samples that represent the rest, and that are unlike the excluded ones.

    Args:
        embeddings: Unit vectors (N, D).
        count: The number of samples to select.
        is_excluded: (N,), true for samples that are already labeled or queued.
        weights: (N,), the importance of representing each sample; uniform by default.
        is_ood: (N,). These samples come first, at `OOD_OVERSAMPLING` times their frequency.

    Returns:
        The indices (count,), the most useful first.
    """
    uniform, selected = embeddings.new_ones(len(embeddings)), []
    if is_ood is not None and len(candidates := (is_ood & ~is_excluded).nonzero()[:, 0]):
        fraction = min(OOD_OVERSAMPLING * len(candidates) / int((~is_excluded).sum()), 1)
        ood_count = min(math.ceil(fraction * count), len(candidates))
        first = select_samples(embeddings[candidates], ood_count, is_excluded[candidates])
        selected = [candidates[first]]
        count, is_excluded = count - ood_count, is_excluded.index_fill(0, selected[0], True)
    weights = uniform if weights is None else weights
    return torch.cat([*selected, _solve_facility_location(embeddings, weights, count, is_excluded)])


def compute_margin_uncertainty(probabilities: Tensor) -> Tensor:
    """Return 1 minus the margin between the two most probable classes, (N,)."""
    first, second = probabilities.topk(2).values.T
    return 1 - first + second


def compute_boundary_weights(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Weight samples by their closeness to a decision boundary of a ridge classifier.

    Label propagation makes all classes equally likely, so its uncertain samples lie within a large
    class. The ridge classifier follows the label counts, and its boundary is near the rare class.

    Args:
        embeddings: Unit vectors (N, D).
        labels: (N,), with −1 for an unlabeled sample. There must be at least two classes.

    Returns:
        Weights (N,) in (0, 1], for `select_samples`.
    """
    inputs, targets = embeddings[labels >= 0], F.one_hot(labels[labels >= 0]).to(embeddings)
    center, identity = inputs.mean(0), torch.eye(inputs.shape[1], device=inputs.device)
    inputs = inputs - center
    weight = torch.linalg.solve(inputs.T @ inputs + RIDGE_PENALTY * identity, inputs.T @ targets)
    first, second = ((embeddings - center) @ weight + targets.mean(0)).topk(2).values.T
    margins = first - second
    return (-margins / (MARGIN_TEMPERATURE * margins.median() + 1e-9)).exp().clamp(min=1e-9)


def smooth_embeddings(graph: KnnGraph, embeddings: Tensor, steps: int) -> Tensor:
    """Contract each cluster by diffusion, so that no selected sample lies between two."""
    for _ in range(steps):
        embeddings = graph.diffuse_values(embeddings)
    return F.normalize(embeddings)


def _solve_facility_location(
    embeddings: Tensor, weights: Tensor, count: int, is_excluded: Tensor
) -> Tensor:
    """Greedily maximize Σᵢ weightᵢ · maxⱼ similarity(i, j) over selected and excluded samples j.

    Both i and the selection range over `CANDIDATE_COUNT` samples, drawn by weight.
    """
    indices = (~is_excluded).nonzero()[:, 0]
    keys = weights[indices] / weights.new_empty(len(indices)).exponential_()
    indices = indices[keys.argsort(descending=True)[: max(CANDIDATE_COUNT, count)]]
    points, weights = embeddings[indices], weights[indices]
    similarity, coverage = (points @ points.T).clamp_(min=0).square_(), torch.zeros_like(weights)
    if is_excluded.any():
        coverage = search_top_k(points, embeddings[is_excluded], 1)[0][:, 0].clamp(min=0).square()

    gains, selected = (similarity - coverage).relu_() @ weights, []
    for _ in range(count):
        selected.append(best := int(gains.argmax()))
        improved = (similarity[best] > coverage).nonzero()[:, 0]  # only these change any gain
        before, after = coverage[improved, None], similarity[best, improved, None]
        gains -= weights[improved] @ (similarity[improved].clamp_(before, after) - before)
        coverage[improved], gains[best] = after[:, 0], -torch.inf
    return indices[selected]
