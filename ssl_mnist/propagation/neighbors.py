"""Approximate nearest-neighbor search by cosine similarity, with an inverted file index."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.batches import map_batches
from ssl_mnist.base.hardware import apply_linear

CELL_SIZE = 470  # points in an average k-means cell: 128 cells for MNIST
PROBE_COUNT = 12  # a point is a candidate in this many of its nearest cells
MAX_BLOCK_SIZE = 2_000_000  # entries of a similarity matrix in memory at once
DUPLICATE_DISTANCE = 1e-3  # closer embeddings, in cosine distance, are copies of one image


def find_nearest_neighbors(embeddings: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Find each point's nearest neighbors, itself excluded.

    The search is exact up to about 5,600 points, and its cost per point is constant beyond.

    Returns:
        The cosine similarities in descending order, and the neighbors' indices: (N, count) each.
    """
    cell_count = max(1, len(embeddings) // CELL_SIZE)
    centers = _fit_spherical_kmeans(embeddings, cell_count)
    cells = search_top_k(embeddings, centers, min(PROBE_COUNT, cell_count))[1]
    similarities = embeddings.new_empty(len(embeddings), count)
    neighbors = cells.new_empty(len(embeddings), count)
    groups = _group_by_cell(cells[:, :1], cell_count), _group_by_cell(cells, cell_count)
    for members, candidates in zip(*groups, strict=True):
        if len(candidates) <= count:
            candidates = torch.arange(len(embeddings), device=embeddings.device)
        points = embeddings.index_select(0, candidates)
        top_values, top_indices = search_top_k(embeddings[members], points, count + 1)
        top_indices = candidates[top_indices]
        # Drop the point itself, which among exact duplicates need not come first, or at all.
        order = (top_indices == members[:, None]).byte().argsort(stable=True)[:, :count]
        similarities[members] = top_values.gather(1, order)
        neighbors[members] = top_indices.gather(1, order)
    return similarities, neighbors


def search_top_k(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each query's largest dot products with the points, and their indices: (Q, count)."""
    size = max(1, MAX_BLOCK_SIZE // len(points))
    values, indices = map_batches(lambda x: apply_linear(x, points).topk(count), queries, size)
    return values, indices


def _fit_spherical_kmeans(embeddings: Tensor, cluster_count: int, rounds: int = 6) -> Tensor:
    """Return unit centers, fitted on a sample of at most 100 points per cluster."""
    order = torch.randperm(len(embeddings), generator=torch.Generator().manual_seed(0))
    sample = embeddings[order[: 100 * cluster_count]]
    centers = sample[:cluster_count]
    for _ in range(rounds):
        clusters = search_top_k(sample, centers, 1)[1][:, 0]
        centers = F.normalize((1e-3 * centers).index_add_(0, clusters, sample))
    return centers


def _group_by_cell(cells: Tensor, cell_count: int) -> tuple[Tensor, ...]:
    """Invert each point's cells (N, k) into each cell's point indices."""
    indices = cells.flatten().argsort(stable=True) // cells.shape[1]
    return indices.split(cells.flatten().bincount(minlength=cell_count).tolist())
