"""Ranks images by words, in the joint space of a text-aligned encoder."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import torch
from torch import Tensor

from ssl_mnist.app.inventory import Inventory
from ssl_mnist.app.worker import Failures, TaskProgress, Worker
from ssl_mnist.commands.suggest import MAX_CANDIDATES
from ssl_mnist.io.collection import ImageCollection

if TYPE_CHECKING:
    from ssl_mnist.embeddings.clip import ClipEncoder

ENCODER_OVERRIDES = ["data=photos", "features=clip"]
LOGIT_SCALE = 100  # CLIP's inverse temperature
MAX_CACHED_QUERIES = 100
QUERY_TIMEOUT = 1.0  # seconds; a loaded model needs less, and polling would compete with it


class JointEmbeddings(NamedTuple):
    indices: Tensor  # (N,) image indices
    embeddings: Tensor  # (N, D) unit vectors


def embed_in_joint_space(
    collection: ImageCollection, overrides: Sequence[str]
) -> Iterator[ClipEncoder | JointEmbeddings | TaskProgress | Failures]:
    """Yield the encoder, whose weights may first be downloaded, and then each batch's result."""
    from ssl_mnist.config.composition import ConfigOverrides  # Hydra is slow to import
    from ssl_mnist.pipeline.encoders import build_encoder

    yield (
        encoder := cast("ClipEncoder", build_encoder(ConfigOverrides(overrides).compose_config()))
    )
    count = 0
    for batch in encoder.iterate_features(collection):
        if batch.indices:  # the embedding worker reports the unreadable files
            yield JointEmbeddings(torch.tensor(batch.indices), encoder.to_joint_space(batch.values))
        count += len(batch.indices) + len(batch.failures)
        yield TaskProgress("Indexing the images for search", count / len(collection))


class JointImageWorker(Worker):
    """Embeds the images, once `inventory` is set. `embedded` grows with each batch."""

    def __init__(self, on_result: Callable[[], None]) -> None:
        super().__init__()
        self.inventory: Inventory | None = None
        self.encoder: ClipEncoder | None = None
        self.embedded: JointEmbeddings | None = None
        self._on_result = on_result

    def update(self) -> None:
        if (inventory := self.inventory) is None:
            return
        done = set(self.embedded.indices.tolist()) if self.embedded else set()
        if not (indices := [i for i in inventory.random_order[:MAX_CANDIDATES] if i not in done]):
            return
        self.progress = TaskProgress("Loading the search model (605 MB on first use)")
        subset = inventory.collection.take_subset(indices)
        for result in self.iterate_results(embed_in_joint_space, subset, ENCODER_OVERRIDES):
            if not isinstance(result, JointEmbeddings):
                self.encoder = result
                self._on_result()
                continue
            parts = [result._replace(indices=torch.tensor(indices)[result.indices])]
            parts += [self.embedded] if self.embedded else []
            self.embedded = JointEmbeddings(*map(torch.cat, zip(*parts, strict=True)))
        self._on_result()


class TextSearch(Worker):
    """Embeds queries and class names. Nothing is loaded or downloaded before the first one.

    Args:
        inventory: The images.
        on_update: Called when the rankings may have changed.
    """

    def __init__(self, inventory: Inventory, on_update: Callable[[], None]) -> None:
        super().__init__()
        self.images = JointImageWorker(self.request_update)
        self._inventory, self._on_update = inventory, on_update
        self._requested: list[str] = []
        self._vectors: dict[str, Tensor] = {}
        self._has_new_vectors = threading.Event()

    def submit_inventory(self, inventory: Inventory) -> None:
        """Replace the images. If search is in use, the new ones are embedded."""
        self._inventory = inventory
        if self._requested:
            self._request_images()

    def rank_by_text(self, text: str) -> list[int] | None:
        """Return the embedded images, best match first, or None until they can be ranked."""
        self._has_new_vectors.clear()
        result = self._compute_similarities([text])
        is_embedding = result is None and self.images.embedded and not self.failures
        if is_embedding and self._has_new_vectors.wait(QUERY_TIMEOUT):
            result = self._compute_similarities([text])
        if result is None:
            return None
        indices, similarities = result
        return indices[similarities[:, 0].argsort(descending=True)].tolist()

    def rank_by_class_names(self, names: Sequence[str]) -> dict[str, list[int]] | None:
        """Rank the images for each class by zero-shot classification among `names`."""
        prompts = [f"a photo of a {re.sub('_|(?<=[a-z])(?=[A-Z])', ' ', name)}." for name in names]
        if (result := self._compute_similarities(prompts)) is None:
            return None
        indices, similarities = result
        # Centering removes each prompt's bias. A constant logit stands for all other classes.
        logits = LOGIT_SCALE * (similarities - similarities.mean(0))
        scores = logits - logits.logsumexp(1, keepdim=True).logaddexp(torch.zeros(1))
        scores = (scores + logits).T  # unlike the probability alone, this does not saturate
        return dict(zip(names, indices[scores.argsort(descending=True)].tolist(), strict=True))

    def update(self) -> None:
        texts, encoder = self._requested, self.images.encoder
        if encoder and (misses := [text for text in texts if text not in self._vectors]):
            vectors = self._vectors | dict(zip(misses, encoder.embed_texts(misses), strict=True))
            self._vectors, self.failures = {text: vectors[text] for text in texts}, []
            self._has_new_vectors.set()
        self._on_update()

    def _request_images(self) -> None:
        if self.images.inventory is not self._inventory:
            self.images.inventory = self._inventory
            self.images.request_update()

    def _compute_similarities(self, texts: list[str]) -> tuple[Tensor, Tensor] | None:
        """Return image indices (N,) and cosines (N, T), or request what is missing."""
        self._request_images()
        vectors, embedded = self._vectors, self.images.embedded
        if not set(texts) <= set(self._requested):
            self._requested = [*self._requested[-MAX_CACHED_QUERIES:], *texts]
            self.request_update()
        if embedded is None or not all(text in vectors for text in texts):
            return None
        queries = torch.stack([vectors[text] for text in texts])
        return embedded.indices, embedded.embeddings @ queries.T
