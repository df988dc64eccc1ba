"""Serializes a session for the page, which keeps no other copy of anything that can change."""

from collections.abc import Sequence
from typing import Any

from ssl_mnist.app.grids import build_grids
from ssl_mnist.app.label_store import LabelStore
from ssl_mnist.app.labeling_queue import CHANGE_WINDOW
from ssl_mnist.app.results import AuditResults, Results
from ssl_mnist.app.session import LabelingSession
from ssl_mnist.io.csv_writing import escape_invalid_bytes
from ssl_mnist.uncertainty.proportion import Proportion

type Json = dict[str, Any]

MAX_FAILURES = 20
MAP_RESOLUTION = 10_000  # positions are sent as integers


def serialize_state(session: LabelingSession, visible_indices: Sequence[int]) -> Json:
    """Return the page's state, with a record for each visible or queued image."""
    worker = _serialize_workers(session)  # first, so that the rest is at least as recent
    stores, inventory, grids = session.stores, session.inventory, build_grids(session)
    queue = session.predictor.get_queue()
    audit_queue = session.predictor.snapshot.select_available(inventory.audit_order)
    missing = [i for i in sorted(inventory.missing) if any(x.labels[i] for x in stores.values())]
    indices = {*visible_indices, *queue, *audit_queue, *missing}
    return {
        "source": str(session.source),
        "image_count": len(inventory.names),
        "label_paths": {name: str(store.path) for name, store in stores.items()},
        "revision": session.label_store.revision,
        "label_count": session.label_store.class_counts.total(),
        "audit_count": session.audit_store.class_counts.total(),
        "skipped_count": len(session.skipped_indices),
        "classes": _serialize_classes(session, grids["predicted"].sizes),
        "shortcuts": list(session.settings.values.shortcuts.items()),
        "storage_error": session.storage_error,
        "lost_labels": {name: _serialize_lost_labels(session, x) for name, x in stores.items()},
        "missing_indices": missing,
        "notes": list(session.label_store.notes),
        "queues": {"labels": queue, "audit": audit_queue},
        "groups": {kind: list(grid.sizes.items()) for kind, grid in grids.items()},
        "worker": worker,
        "max_error": session.settings.values.max_error,
        "model": (results := session.scorer.results) and _serialize_results(results),
        "images": [_serialize_image(session, index) for index in indices],
        **session.job_manager.get_state(),
    }


def serialize_map(session: LabelingSession) -> Json | None:
    """Return the map's points as columns. An image's class is its label, or else its prediction."""
    if (layout := session.mapper.layout) is None:
        return None
    predictions, labels = session.predictor.predictions, session.label_store.labels
    predicted = predictions.predicted_names if predictions else {}
    classes = {name: position for position, name in enumerate(session.class_names)}
    indices = layout.embedded.indices.tolist()
    x, y = (MAP_RESOLUTION * layout.positions.T).int().tolist()
    return {
        "resolution": MAP_RESOLUTION,
        "classes": list(classes),
        "indices": indices,
        "x": x,
        "y": y,
        "class_indices": [classes.get(labels[i] or predicted.get(i, ""), -1) for i in indices],
        "labeled_points": [point for point, index in enumerate(indices) if labels[index]],
    }


def _serialize_results(results: Results) -> Json:
    audit = results.audit and _serialize_audit(results.audit)
    return {"directory": str(results.inputs.run_directory), "audit": audit}


def _serialize_audit(audit: AuditResults) -> Json:
    def serialize_proportion(proportion: Proportion) -> Json:
        return proportion._asdict() | {"interval": proportion.interval}

    evaluation = audit.evaluation
    precision, recall = evaluation.precision, evaluation.recall
    classes = [
        {
            "name": name,
            "precision": serialize_proportion(precision[name]),
            "recall": serialize_proportion(recall[name]),
            "count": audit.counts[name]._asdict(),
        }
        for name in evaluation.classes
    ]
    return {
        "accuracy": serialize_proportion(evaluation.overall),
        "classes": classes,
        "confusion": evaluation.confusion.tolist(),
        "certificate": audit.certificate._asdict(),
        "excluded_count": evaluation.excluded_count,
        "backlog_count": audit.backlog_count,
    }


def _serialize_classes(session: LabelingSession, predicted_counts: dict[str, int]) -> list[Json]:
    examples = session.audit_store.example_indices | session.label_store.example_indices
    examples = {name: i for name, i in examples.items() if i not in session.inventory.missing}
    return [
        {
            "name": name,
            "label_count": session.label_store.class_counts[name],
            "predicted_count": predicted_counts.get(name, 0),
            "example_index": examples.get(name),
        }
        for name in session.class_names
    ]


def _serialize_lost_labels(session: LabelingSession, store: LabelStore) -> list[Json]:
    return [
        {"index": index, "label": label, "is_edit": index in store.edited_indices}
        for index, label in store.lost_labels.items()
        if index not in session.inventory.missing
    ]


def _serialize_image(session: LabelingSession, index: int) -> Json:
    prediction = session.predictor.get_prediction(index)
    known_classes = session.label_store.class_counts, session.declared_classes
    if prediction and not any(prediction.name in names for names in known_classes):
        prediction = None  # the class was renamed after the last label propagation
    model_prediction = (x := session.scorer.results) and x.predictions.get_prediction(index)
    name = escape_invalid_bytes(session.collection.names[index])
    return {
        "index": index,
        "name": name if session.collection.is_file(index) else f"Row {name}",
        **{key: store.labels[index] for key, store in session.stores.items()},
        "is_missing": index in session.inventory.missing,
        "prediction": prediction and prediction._asdict(),
        "model_prediction": model_prediction and model_prediction._asdict(),
    }


def _serialize_workers(session: LabelingSession) -> Json:
    predictor, scorer, selection = session.predictor, session.scorer, session.embedder.selection
    revision, predictions = predictor.revision, predictor.predictions
    estimate, searchable = predictions and predictions.estimate, session.text_search.images.embedded
    progress, search_progress = session.embedder.progress, session.text_search.images.progress
    failures = dict.fromkeys(failure for worker in session.workers for failure in worker.failures)
    return {
        "revision": revision,
        "progress": progress and progress._asdict(),
        "kind": selection and selection.kind,
        "notes": selection.notes if selection else [],
        "failures": list(failures)[:MAX_FAILURES],
        "embedded_count": len(predictions.labels) if predictions else 0,
        "graph_revision": session.embedder.revision,
        "map_revision": session.mapper.revision,
        "search_progress": search_progress and search_progress._asdict(),
        "searchable_count": len(searchable.indices) if searchable else 0,
        "has_search_failed": bool(
            session.text_search.failures or session.text_search.images.failures
        ),
        "model_progress": (x := scorer.progress) and x._asdict(),
        "is_scoring": bool(scorer.inputs) and not (scorer.is_current or scorer.failures),
        "estimate": estimate and estimate._asdict() | {"near_baseline": estimate.includes_baseline},
        "accuracy_curve": list(predictor.accuracy_curve.items()),
        "change_window": CHANGE_WINDOW,
        "changed_fraction": predictor.changed_fraction,
    }
