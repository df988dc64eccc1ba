"""Poisson learning (Calder et al., 2020)."""

from torch import Tensor

from ssl_mnist.propagation.chebyshev import apply_power_sum
from ssl_mnist.propagation.class_codes import ClassCodes
from ssl_mnist.propagation.graph import KnnGraph


def solve_poisson(
    graph: KnnGraph, label_sets: Tensor, codes: ClassCodes, steps: int = 200
) -> Tensor:
    """Iterate u ← (B + Wu) / degree, where B holds the centered one-hot labels.

    Args:
        graph: The graph W.
        label_sets: Several labelings (N, sets), which share each pass over the graph.
        codes: The codes of the classes.
        steps: The number of iterations.

    Returns:
        Coded probabilities (N, sets, digits, base).
    """
    indices = (label_sets >= 0).any(1).nonzero()[:, 0]
    is_labeled = (label_sets[indices] >= 0)[..., None, None]
    one_hot = codes.encode_labels(label_sets[indices]) * is_labeled
    sources = one_hot.new_zeros(len(label_sets), *one_hot.shape[1:])
    sources[indices] = (one_hot - one_hot.sum(0) / is_labeled.sum(0).clamp(min=1)) * is_labeled
    sources /= graph.degree[..., None, None]
    potential = apply_power_sum(graph.diffuse_values, sources, steps)
    potential *= 3 / potential.std(0).clamp(min=1e-12)
    probabilities = potential.masked_fill_(one_hot.sum(0) == 0, -1e4).softmax(-1)
    return probabilities.clamp_(min=1e-12)  # smaller values become denormal, which is slow
