"""Refinements of Poisson learning. Which of them helps depends on the data."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.config.schema import Refinement
from ssl_mnist.propagation import linear
from ssl_mnist.propagation.class_codes import ClassCodes
from ssl_mnist.propagation.graph import KnnGraph, build_knn_graph
from ssl_mnist.propagation.poisson import solve_poisson
from ssl_mnist.propagation.sharpening import diffuse_and_sharpen, sharpen_probabilities

SECOND_GRAPH_NEIGHBORS = 6
LABELED_WEIGHT = 0.15  # of all the labels together in the discriminant, relative to the pool
DISCRIMINANT_WEIGHT = 0.4  # its logits are overconfident, since classes are not Gaussian


def apply_refinement(
    refinement: Refinement, graph: KnnGraph, embeddings: Tensor, labels: Tensor, initial: Tensor
) -> tuple[Tensor, KnnGraph]:
    """Refine Poisson learning's `initial` probabilities. Returns them and the last graph used."""
    probabilities = _apply_discriminant(refinement, graph, embeddings, labels, initial)
    if refinement.second_graph:
        weights = _compute_class_weights(graph, probabilities, labels)
        _, covariance = linear.compute_class_statistics(embeddings, weights)
        whitened = F.normalize(embeddings @ torch.linalg.cholesky(torch.linalg.inv(covariance)))
        graph = build_knn_graph(whitened, SECOND_GRAPH_NEIGHBORS)
        codes = ClassCodes(initial.shape[1], labels.device)
        probabilities = codes.decode(solve_poisson(graph, labels[:, None], codes)[:, 0])
        probabilities = _apply_discriminant(refinement, graph, embeddings, labels, probabilities)
    rounds, balanced = refinement.rounds, refinement.balanced
    probabilities = diffuse_and_sharpen(graph, probabilities, labels, rounds, balanced)
    return sharpen_probabilities(probabilities) if rounds else probabilities, graph


def clamp_labels(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Set each labeled sample's probabilities to its one-hot label, in place."""
    probabilities[labels >= 0] = 0
    probabilities[labels >= 0, labels[labels >= 0]] = 1
    return probabilities


def emphasize_labels(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Turn probabilities into class weights in place, with `LABELED_WEIGHT` for the labels."""
    weights = clamp_labels(probabilities, labels)
    weights[labels >= 0] *= (LABELED_WEIGHT * (labels < 0).sum() / (labels >= 0).sum()).clamp(min=1)
    return weights


def _apply_discriminant(
    refinement: Refinement, graph: KnnGraph, embeddings: Tensor, labels: Tensor, initial: Tensor
) -> Tensor:
    """Alternate fitting a linear discriminant to the probabilities and updating them from it."""
    if not refinement.discriminant:
        return initial
    probabilities, prior, class_count = initial, initial.clamp(min=1e-12).log_(), initial.shape[1]
    if regression_weight := 3 * (1 - refinement.graph_weight):
        # A graph that clusters by a nuisance factor, such as a slide's stain, is a poor start.
        logits = linear.fit_logistic_regression(embeddings, labels, class_count)(embeddings)
        probabilities = logits.mul_(regression_weight).add_(prior).softmax(1)
    prior *= refinement.graph_weight
    prior[:, labels[labels >= 0].bincount(minlength=class_count) == 0] = -1e4
    for _ in range(refinement.discriminant):
        weights = _compute_class_weights(graph, probabilities, labels)
        logits = linear.fit_discriminant(embeddings, weights)(embeddings)
        probabilities = logits.mul_(DISCRIMINANT_WEIGHT).add_(prior).softmax(1)
    return probabilities


def _compute_class_weights(graph: KnnGraph, probabilities: Tensor, labels: Tensor) -> Tensor:
    """Return each sample's weight in each class: its neighbors' probabilities, or its label."""
    return emphasize_labels(sharpen_probabilities(graph.diffuse_values(probabilities)), labels)
