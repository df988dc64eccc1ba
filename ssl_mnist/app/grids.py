"""The grids of the Review and Search views: which images each holds, and in what order."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from ssl_mnist.app.predictions import Prediction
from ssl_mnist.app.session import LabelingSession
from ssl_mnist.data.dataset import sort_class_names

type GridKind = Literal["model", "predicted", "labeled", "issues", "ood", "audit"]

MAX_SEARCH_RESULTS = 1000


class Grid(NamedTuple):
    sizes: dict[str, int]  # of each group: a class or a cluster
    list_members: Callable[[str], list[int]]

    @classmethod
    def from_groups(cls, groups: dict[str, list[int]]) -> Grid:
        """Return the grid of the groups that are not empty."""
        return cls(
            {name: len(group) for name, group in groups.items() if group}, groups.__getitem__
        )


def build_grids(session: LabelingSession) -> dict[GridKind, Grid]:
    """Return every kind of grid. Audited images are only in their own."""
    store, predictions = session.label_store, session.predictor.predictions
    audit, results = session.audit_store, session.scorer.results
    by_model = results.unlabeled_by_class if results else {}

    def rank_members(name: str) -> list[int]:
        return predictions.rank_class_members(name) if predictions else []

    def list_predicted(name: str) -> list[int]:
        return list(filter(session.is_unlabeled, rank_members(name)))

    def list_labeled(name: str) -> list[int]:  # images without an embedding come last
        ranked = [index for index in rank_members(name) if store.labels[index] == name]
        return list(dict.fromkeys(ranked + store.find_indices(name)))

    def list_model_predicted(name: str) -> list[int]:
        return list(filter(session.is_unlabeled, by_model[name]))

    def list_audited(name: str) -> list[int]:  # the model's errors come first
        def is_correct(index: int) -> bool:
            prediction = results and results.predictions.get_prediction(index)
            return prediction is None or prediction.name == name

        return sorted(audit.find_indices(name), key=is_correct)

    model_counts = _sort_counts({name: len(group) for name, group in by_model.items()})
    excluded = session.predictor.snapshot.excluded - session.skipped_indices
    predicted_counts = predictions.count_predictions(excluded) if predictions else {}
    clusters = [list(filter(session.is_unlabeled, x)) for x in session.predictor.ood_clusters]
    return {
        "model": Grid(model_counts, list_model_predicted),
        "predicted": Grid(
            {name: count for name, count in predicted_counts.items() if name in store.class_counts},
            list_predicted,
        ),
        "labeled": Grid(_sort_counts(store.class_counts), list_labeled),
        "issues": Grid.from_groups({"All classes": list(find_label_issues(session))}),
        "ood": Grid.from_groups({f"Cluster {n}": group for n, group in enumerate(clusters, 1)}),
        "audit": Grid(_sort_counts(audit.class_counts), list_audited),
    }


def find_label_issues(session: LabelingSession) -> dict[int, Prediction]:
    """Return the possible label issues that the user has neither corrected nor confirmed."""
    predictions, confirmed = session.predictor.predictions, session.settings.values.confirmed_labels
    labels, names = session.label_store.labels, session.collection.names
    return {
        index: issue
        for index, issue in (predictions.label_issues if predictions else {}).items()
        if labels[index] not in ("", issue.name, confirmed.get(names[index]))
    }


def search_by_text(session: LabelingSession, text: str) -> list[int] | None:
    """Return the unlabeled images that match `text` best, or None until they can be ranked."""
    return _select_results(session, session.text_search.rank_by_text(text))


def search_by_images(session: LabelingSession, indices: Sequence[int]) -> list[int] | None:
    """Return the unlabeled images that are most similar to those at `indices`."""
    predictions = session.predictor.predictions
    return _select_results(
        session, predictions.rank_by_similarity(indices) if predictions else None
    )


def search_by_class(session: LabelingSession, name: str) -> list[int] | None:
    """Return a class's best candidates: by its labeled images or, without any, by its name."""
    if indices := session.label_store.find_indices(name):
        predictions = session.predictor.predictions
        ranked = predictions.rank_by_probability(name) if predictions else None
        return _select_results(session, ranked) if ranked else search_by_images(session, indices)
    rankings = session.text_search.rank_by_class_names(list({*session.class_names, name}))
    return _select_results(session, rankings[name]) if rankings else None


def _select_results(session: LabelingSession, ranked: Iterable[int] | None) -> list[int] | None:
    if ranked is None:
        return None
    return list(islice(filter(session.is_unlabeled, ranked), MAX_SEARCH_RESULTS))


def _sort_counts(counts: dict[str, int]) -> dict[str, int]:
    return {name: counts[name] for name in sort_class_names(counts)}
