"""A two-dimensional layout of the k-NN graph, for the map."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.app.embedding import EmbeddingGraph
from ssl_mnist.app.worker import Worker
from ssl_mnist.propagation.graph import KnnGraph

STEP_COUNT = 1000
NEGATIVE_COUNT = 5
INITIAL_SCALE, MAX_GRADIENT = 4.0, 4.0


def compute_layout(embeddings: Tensor, graph: KnnGraph) -> Tensor:
    """Minimize UMAP's loss, with a = b = 1, from the first two principal components.

    In each step, every node is attracted by one neighbor and repelled by random nodes. With the
    graph given, this takes seconds at 20,000 nodes, where scikit-learn's t-SNE takes minutes.

    Args:
        embeddings: (N, D).
        graph: Their k-NN graph.

    Returns:
        Positions (N, 2), each coordinate in [0, 1].
    """
    generator, count = torch.Generator().manual_seed(0), len(embeddings)
    centered = embeddings - embeddings.mean(0)
    positions = (centered @ torch.linalg.eigh(centered.T @ centered)[1][:, -2:]).T.contiguous()
    positions *= INITIAL_SCALE / positions.std().clamp(min=1e-6)  # (2, N)
    offsets, columns = graph.row_offsets.long(), graph.columns.long()
    degrees = offsets.diff(append=torch.tensor([len(columns)]))
    weights = graph.weights.sqrt() / graph.weights.sqrt().mean()
    for learning_rate in torch.linspace(1, 0, STEP_COUNT).tolist():
        edges = offsets + (torch.rand(count, generator=generator) * degrees).long()
        deltas = positions.index_select(1, columns[edges]) - positions
        attraction = 2 * weights[edges] * deltas / (1 + deltas.square().sum(0))
        negatives = torch.randint(count, (NEGATIVE_COUNT * count,), generator=generator)
        deltas = positions[:, None] - positions.index_select(1, negatives).view(2, -1, count)
        distances = deltas.square().sum(0)
        repulsion = 2 * deltas / ((1e-3 + distances) * (1 + distances))
        gradients = attraction + repulsion.clamp_(-MAX_GRADIENT, MAX_GRADIENT).sum(1)
        positions += 0.5 * learning_rate * gradients
    positions -= positions.amin(1, keepdim=True)
    return (positions / positions.amax(1, keepdim=True).clamp(min=1e-6)).T


class MapLayout(NamedTuple):
    embedded: EmbeddingGraph
    positions: Tensor  # (N, 2) of its nodes


class MapWorker(Worker):
    """Lays out the graph that `get_graph` returns, only on request."""

    def __init__(self, get_graph: Callable[[], EmbeddingGraph | None]) -> None:
        super().__init__()
        self.layout: MapLayout | None = None
        self.revision = 0  # increases with each layout
        self._get_graph = get_graph

    def update(self) -> None:
        embedded = self._get_graph()
        if embedded and not (self.layout and self.layout.embedded is embedded):
            self.layout = MapLayout(embedded, compute_layout(embedded.embeddings, embedded.graph))
            self.revision += 1
