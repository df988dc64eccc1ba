"""The images' embeddings and their k-NN graph."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.active_learning.acquisition import smooth_embeddings
from ssl_mnist.app.inventory import Inventory
from ssl_mnist.app.worker import Failures, TaskProgress, Worker
from ssl_mnist.commands.suggest import MAX_CANDIDATES
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.propagation.graph import KnnGraph
from ssl_mnist.propagation.propagator import LabelPropagator

MIN_IMAGE_COUNT = 11  # with fewer, nothing is predicted
FIRST_STAGE_SIZE, STAGE_GROWTH = 250, 4  # partial graphs are sent at 250, 1,000, 4,000, ... images
SELECTION_LABEL_COUNTS = (30, 60, 120, 240)  # model selection runs again at each of these


class EncoderSelection(NamedTuple):
    """The outcome of model selection: the kind of data, its config overrides and the reasons."""

    kind: str
    overrides: list[str]
    notes: list[str]


class EmbeddingGraph(NamedTuple):
    indices: Tensor  # (N,) each node's image index
    embeddings: Tensor  # (N, D)
    smoothed_embeddings: Tensor  # (N, D) diffused over the graph
    graph: KnnGraph
    propagator: LabelPropagator


type Message = TaskProgress | EncoderSelection | EmbeddingGraph | Failures


def embed_images(
    collection: ImageCollection, overrides: list[str] | None, is_staged: bool = True
) -> Iterator[Message]:
    """Select the encoder that training would use, and embed the images with it.

    Args:
        collection: The images, with the labels that model selection scores on.
        overrides: Those of the previous `EncoderSelection`, if its embeddings are in use. If they
            are selected again, nothing is embedded.
        is_staged: Whether to yield partial graphs.

    Yields:
        The selection, then progress, failures, and graphs of increasing size.
    """
    from ssl_mnist.pipeline.model_selection import select_encoder  # Hydra is slow to import

    encoder, propagator, selection = select_encoder(ImageSet.from_collection(collection))
    config = selection.config
    yield EncoderSelection(str(config.data.kind), config.selected_overrides, selection.messages)
    if selection.warning:
        yield Failures([selection.warning])
    if config.selected_overrides == overrides:
        return
    indices, features, failures = [], [], []
    stage_size = FIRST_STAGE_SIZE if is_staged else len(collection)
    for chunk in encoder.iterate_features(collection):
        indices += chunk.indices
        features += [chunk.values] if chunk.indices else []
        failures += chunk.failures
        yield TaskProgress("Embedding the images", (len(indices) + len(failures)) / len(collection))
        if stage_size <= len(indices) <= len(collection) // 2:
            yield _build_graph(encoder, propagator, indices, features)
            stage_size = STAGE_GROWTH * len(indices)
    yield Failures(failures)
    if len(indices) >= MIN_IMAGE_COUNT:
        yield TaskProgress("Finding nearest neighbors")
        yield _build_graph(encoder, propagator, indices, features)


def _build_graph(
    encoder: Encoder, propagator: LabelPropagator, indices: list[int], features: list[Tensor]
) -> EmbeddingGraph:
    encoder.projection.fit(torch.cat(features))
    embeddings = torch.cat([encoder.project_features(chunk) for chunk in features])
    graph = propagator.build_graph(embeddings)
    smoothed = smooth_embeddings(graph, embeddings, steps=1)
    return EmbeddingGraph(torch.tensor(indices), embeddings, smoothed, graph, propagator)


class EmbeddingWorker(Worker):
    """Runs `embed_images` when the images change, and at each of `SELECTION_LABEL_COUNTS`.

    Of a large collection, it embeds a random sample.

    Args:
        on_graph: Called whenever `embedded` has been replaced.
    """

    def __init__(self, on_graph: Callable[[], None]) -> None:
        super().__init__()
        self.selection: EncoderSelection | None = None
        self.embedded: EmbeddingGraph | None = None
        self.revision = 0  # increases with each graph
        self._on_graph, self._next_selection_count = on_graph, 0.0
        self._attempted_inventory: Inventory | None = None
        self._embedded_inventory: Inventory | None = None
        self._inputs: tuple[Inventory, Sequence[str]]

    def submit_inputs(self, inventory: Inventory, labels: Sequence[str]) -> None:
        """Replace the images and their labels."""
        self._inputs = inventory, labels
        self.request_update()

    def retry_update(self) -> None:
        self._attempted_inventory = self._embedded_inventory = None
        super().retry_update()

    def update(self) -> None:
        inventory, labels = self._inputs
        order = inventory.random_order
        labeled = [index for index in order if labels[index]]
        is_due = len(labeled) >= self._next_selection_count
        if len(order) < MIN_IMAGE_COUNT or (inventory is self._attempted_inventory and not is_due):
            return
        later_counts = (count for count in SELECTION_LABEL_COUNTS if count > len(labeled))
        self._next_selection_count = min(later_counts, default=math.inf)
        self._attempted_inventory, self.progress = inventory, TaskProgress("Selecting an encoder")
        indices = list(dict.fromkeys(labeled[:MAX_CANDIDATES] + order[:MAX_CANDIDATES]))
        subset = replace(inventory.collection, labels=labels).take_subset(indices)
        is_current = inventory is self._embedded_inventory
        overrides = self.selection.overrides if self.selection and is_current else None
        for result in self.iterate_results(embed_images, subset, overrides, not self.embedded):
            if isinstance(result, EncoderSelection):
                self.selection = result
                if result.overrides != overrides:
                    self._embedded_inventory = None
                continue
            self.embedded = result._replace(indices=torch.tensor(indices)[result.indices])
            self._embedded_inventory, self.revision = inventory, self.revision + 1
            self._on_graph()
