"""The weighted k-nearest-neighbor graph."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.propagation.neighbors import DUPLICATE_DISTANCE, find_nearest_neighbors

MAX_MULTIPLICITY = 6  # of duplicated images that the graph compensates for; memory grows with it


class KnnGraph(NamedTuple):
    """A symmetric sparse weight matrix W in CSR form."""

    row_offsets: Tensor
    columns: Tensor
    weights: Tensor
    degree: Tensor  # the row sums, (N, 1)

    def aggregate_neighbors(self, values: Tensor) -> Tensor:
        """Return W · values, (N, ...). `embedding_bag` is faster than a sparse matmul."""
        table, offsets = values.flatten(1), self.row_offsets
        sums = F.embedding_bag(
            self.columns, table, offsets, mode="sum", per_sample_weights=self.weights
        )
        return sums.view(values.shape)

    def diffuse_values(self, values: Tensor) -> Tensor:
        """Return the weighted mean of each node's neighbors' values, (N, ...)."""
        return self.aggregate_neighbors(values).flatten(1).div_(self.degree).view(values.shape)


def build_knn_graph(embeddings: Tensor, neighbor_count: int) -> KnnGraph:
    """Link each point to its nearest neighbors with weight exp(−4d²/d²ₖ), × 0.1 if not mutual.

    If most images are duplicated, their copies would fill the neighbor lists, so `neighbor_count`
    is multiplied by the median number of copies.
    """
    size = len(embeddings)
    similarities, neighbors = find_nearest_neighbors(embeddings, min(neighbor_count, size - 1))
    if (multiplicity := min(_estimate_multiplicity(similarities), MAX_MULTIPLICITY)) > 1:
        neighbor_count = min(multiplicity * neighbor_count, size - 1)
        similarities, neighbors = find_nearest_neighbors(embeddings, neighbor_count)
    squared_distances = (2 - 2 * similarities).clamp(min=0)
    weights = torch.exp(-4 * squared_distances / squared_distances[:, -1:].clamp(min=1e-6))

    nodes = torch.arange(size, device=embeddings.device)
    sources, targets = nodes.repeat_interleave(neighbors.shape[1]), neighbors.flatten()
    edges = torch.cat([sources * size + targets, targets * size + sources])
    edges, edge_indices, counts = edges.unique(return_inverse=True, return_counts=True)
    weights = weights.new_zeros(len(edges)).index_add_(0, edge_indices, weights.flatten().repeat(2))
    weights *= torch.where(counts == 2, 1.0, 0.1)

    degree = weights.new_zeros(size).index_add_(0, edges // size, weights)
    offsets = torch.searchsorted(edges // size, nodes)
    return KnnGraph(offsets.int(), (edges % size).int(), weights, degree[:, None])


def _estimate_multiplicity(similarities: Tensor) -> int:
    """Return the median number of copies over distinct images, so that blanks count once."""
    copy_counts = 1 + (similarities > 1 - DUPLICATE_DISTANCE).sum(1)
    cumulative = copy_counts.bincount(1 / copy_counts).cumsum(0)
    return int(torch.searchsorted(cumulative, cumulative[-1] / 2))
