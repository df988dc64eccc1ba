"""Finding low-confidence nodes, and relabeling them from a network's predictions."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.propagation.chebyshev import apply_power
from ssl_mnist.propagation.class_codes import ClassCodes
from ssl_mnist.propagation.graph import KnnGraph


def find_low_confidence(graph: KnnGraph, probabilities: Tensor, fraction: float) -> Tensor:
    """Return a mask (N,) of the nodes whose propagated label is unreliable.

    They are those with a probability of at most 0.8, and in each class the `fraction` that retains
    least of its label under further diffusion.
    """
    confidence, predictions = probabilities.max(1)
    one_hot = ClassCodes(probabilities.shape[1], predictions.device).encode_labels(predictions)
    retention = (apply_power(graph.diffuse_values, one_hot, 100) * one_hot).sum((1, 2))
    mask = confidence <= 0.8
    for label in predictions.unique():
        indices = (predictions == label).nonzero()[:, 0]
        order = retention[indices].argsort(stable=True)
        mask[indices[order[: int(fraction * len(indices))]]] = True
    return mask


def relabel_nodes(
    graph: KnnGraph, probabilities: Tensor, mask: Tensor, teacher_probabilities: Tensor
) -> Tensor:
    """Replace the masked nodes' probabilities by the teacher's, smoothed over their subgraph.

    Smoothing relabels a cluster, such as a writing style, as a whole.

    Args:
        graph: The graph that propagated the labels.
        probabilities: (N, classes).
        mask: (N,), true for the M nodes to relabel.
        teacher_probabilities: (M, classes).
    """
    codes, weights = ClassCodes(probabilities.shape[1], mask.device), mask[:, None, None].float()
    self_loops = 0.05 * graph.degree[:, None]
    normalizer = weights / (graph.aggregate_neighbors(weights) + self_loops)

    def diffuse_within_mask(values: Tensor) -> Tensor:
        return graph.aggregate_neighbors(values).addcmul_(self_loops, values).mul_(normalizer)

    coded = codes.encode(teacher_probabilities)
    values = coded.new_zeros(len(mask), *coded.shape[1:]).index_put_((mask,), coded)
    smoothed = codes.decode(apply_power(diffuse_within_mask, values, 50)[mask].relu_())
    return torch.index_put(probabilities, (mask,), F.normalize(smoothed**4, p=1, eps=1e-30))
