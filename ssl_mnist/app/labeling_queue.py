"""Updates the predictions after each label, and ranks the images to label next."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import chain, islice
from typing import NamedTuple

from ssl_mnist.app.embedding import EmbeddingGraph
from ssl_mnist.app.predictions import Prediction, Predictions
from ssl_mnist.app.worker import Worker

QUEUE_SIZE = 16  # more images than a user can label before the queue is reranked
PINNED_COUNT = 3  # queued images that the page has preloaded, which are excluded from reranking
CHANGE_WINDOW = 10  # the number of labels over which `changed_fraction` is measured


class LabelSnapshot(NamedTuple):
    """The labels at one revision of the label store."""

    revision: int
    labels: Sequence[str]
    excluded: Set[int]  # the indices of skipped, audited, held-out and missing images
    random_order: Sequence[int]

    def select_available(self, indices: Iterable[int]) -> list[int]:
        """Return the first `QUEUE_SIZE` of `indices` that are neither labeled nor excluded."""
        available = (i for i in indices if not self.labels[i] and i not in self.excluded)
        return list(islice(available, QUEUE_SIZE))


class PredictionWorker(Worker):
    """Propagates the labels of `snapshot` over the graph that `get_graph` returns."""

    def __init__(
        self, snapshot: LabelSnapshot, get_graph: Callable[[], EmbeddingGraph | None]
    ) -> None:
        super().__init__()
        self.snapshot, self._get_graph = snapshot, get_graph
        self.predictions: Predictions | None = None
        self.revision = -1  # of the snapshot that `predictions` was computed from
        self.accuracy_curve: dict[int, float] = {}  # estimated accuracy by label count
        self.changed_fraction: float | None = None
        self.ood_clusters: list[list[int]] = []
        self._queue: list[int] = []
        self._candidates: Mapping[str, Sequence[int]] = {}
        self._candidate_classes: dict[int, str] = {}  # of the queued candidates
        self._history: deque[Predictions] = deque(maxlen=CHANGE_WINDOW + 1)

    def submit_snapshot(self, snapshot: LabelSnapshot) -> None:
        """Replace the labels."""
        self.snapshot = snapshot
        self.request_update()

    def submit_candidates(self, candidates: Mapping[str, Sequence[int]]) -> None:
        """Queue these images of each class first, one at a time, until the class has a label."""
        self._candidates = candidates
        self.request_update()

    def get_prediction(self, index: int) -> Prediction | None:
        """Return the class for which an image is a candidate, or else its propagated class."""
        if name := self._candidate_classes.get(index):
            return Prediction(name, None)
        return self.predictions.get_prediction(index) if self.predictions else None

    def get_queue(self) -> list[int]:
        """Return the indices of the images to label next; random ones until there is a graph."""
        queue, snapshot = self._queue, self.snapshot
        parts = map(snapshot.select_available, (queue, snapshot.random_order))
        return list(dict.fromkeys(chain(*parts)))[:QUEUE_SIZE]

    def update(self) -> None:
        embedded = self._get_graph()  # first, so that the snapshot has a label for each node
        snapshot, previous = self.snapshot, self.predictions
        predictions = self.predictions = embedded and Predictions(embedded, snapshot.labels)
        candidates = self._select_candidates(snapshot)
        is_same_graph = previous and previous.embedded is embedded
        has_new_candidates = candidates and not self._candidate_classes
        pinned = self.get_queue()[: PINNED_COUNT if is_same_graph and not has_new_candidates else 1]
        self._candidate_classes, self._queue = candidates, [*pinned, *candidates]
        if predictions:
            queries = predictions.select_queries(QUEUE_SIZE, [*snapshot.excluded, *self._queue])
            self._queue = self._queue + queries
            self._record_statistics(predictions)
            self.revision, self.failures = snapshot.revision, []

    def _select_candidates(self, snapshot: LabelSnapshot) -> dict[int, str]:
        labeled_classes = set(snapshot.labels) if self._candidates else set()
        return {
            index: name
            for name, indices in self._candidates.items()
            if name not in labeled_classes
            for index in snapshot.select_available(indices)[:1]
        }

    def _record_statistics(self, predictions: Predictions) -> None:
        self.ood_clusters = predictions.ood_clusters
        count, estimate = predictions.label_count, predictions.estimate
        curve = {n: accuracy for n, accuracy in self.accuracy_curve.items() if n < count}
        self.accuracy_curve = curve | ({count: estimate.accuracy} if estimate else {})
        while self._history and self._history[-1].label_count >= count:
            self._history.pop()
        self._history.append(predictions)
        older = [past for past in self._history if past.label_count <= count - CHANGE_WINDOW]
        self.changed_fraction = predictions.compute_changed_fraction(older[-1]) if older else None
