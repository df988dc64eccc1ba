"""A labeling session: the images, their labels, and the workers and jobs that depend on them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ssl_mnist.app.embedding import EmbeddingGraph, EmbeddingWorker
from ssl_mnist.app.inventory import DirectoryWatcher, Inventory
from ssl_mnist.app.jobs import JobManager, JobName
from ssl_mnist.app.label_store import LabelChange, LabelStore, normalize_class_name
from ssl_mnist.app.labeling_queue import LabelSnapshot, PredictionWorker
from ssl_mnist.app.map_layout import MapWorker
from ssl_mnist.app.results import ResultInputs, ResultsWorker
from ssl_mnist.app.settings import SettingsStore
from ssl_mnist.app.shortcuts import assign_shortcuts
from ssl_mnist.app.text_search import TextSearch
from ssl_mnist.app.tracked_run import TrainingInputs
from ssl_mnist.base.errors import UserError
from ssl_mnist.data.dataset import sort_class_names
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.io.intensity_scale import estimate_intensity_scale
from ssl_mnist.io.label_file import LabelColumns, LabelFile

type StoreName = Literal["labels", "audit"]

CANDIDATES_PER_CLASS = 3  # queued for a class that has only a name; it may not occur at all


class LabelingSession:
    """Owns all state. It is not thread-safe, and its workers read only immutable snapshots.

    Args:
        source: The images, in any input format.
        label_path: The CSV file of training labels. Audit labels go to a file beside it.
        columns: The headings to read in `label_path`.
        class_names: Classes that are listed, and searched by name, before they have a label.
    """

    def __init__(
        self,
        source: Path,
        label_path: Path,
        columns: LabelColumns | None = None,
        class_names: Sequence[str] = (),
    ) -> None:
        self.source, audit_path = source, label_path.with_suffix(".audit.csv")
        self._listing = listing = open_collection(source)
        self.inventory = Inventory(listing.with_scale(estimate_intensity_scale(listing)))
        audit_columns = _select_columns(audit_path, columns)
        if source.is_dir():
            files = LabelFile.read(label_path, columns), LabelFile.read(audit_path, audit_columns)
            self.inventory = self.inventory.with_deleted_images(source, files)
        self.label_store = LabelStore(label_path, self.collection, columns)
        self.audit_store = LabelStore(audit_path, _remove_labels(self.collection), audit_columns)
        self.stores = {"labels": self.label_store, "audit": self.audit_store}
        self.settings = SettingsStore(label_path)
        self.declared_classes = list(dict.fromkeys(map(normalize_class_name, class_names)))
        self.skipped_indices: set[int] = set()
        self.storage_error: str | None = None

        self.watcher = DirectoryWatcher(source, listing)
        self.predictor = PredictionWorker(self._create_snapshot(), self._get_graph)
        self.embedder = EmbeddingWorker(self.predictor.request_update)
        self.mapper = MapWorker(self._get_graph)
        self.text_search = TextSearch(self.inventory, self._update_candidates)
        self.scorer = ResultsWorker()
        self.workers = [self.watcher, self.embedder, self.predictor, self.mapper, self.scorer]
        self.workers += [self.text_search, self.text_search.images]
        self.job_manager = JobManager(self._describe_inputs(), label_path, audit_path, columns)
        self._submit_labels()
        self.text_search.request_update()

    @property
    def collection(self) -> ImageCollection:
        return self.inventory.collection

    @property
    def class_names(self) -> list[str]:
        """The classes that have a label or an audit label, or were declared."""
        labeled = {*self.label_store.class_counts, *self.audit_store.class_counts}
        return sort_class_names({*labeled, *self.declared_classes})

    def synchronize_state(self) -> None:
        """Adopt every change to the directory, the label files and the runs."""
        if (listing := self.watcher.listing) is not self._listing:
            self._listing, self.inventory = listing, self.inventory.with_listing(listing)
            self.label_store.set_collection(self.collection)
            self.audit_store.set_collection(_remove_labels(self.collection))
            self.text_search.submit_inventory(self.inventory)
        self._import_moved_labels()
        errors = [store.check_file() for store in self.stores.values()]
        self.storage_error = next(filter(None, errors), None)
        if self._create_snapshot() != self.predictor.snapshot:
            self._submit_labels()
        self._update_shortcuts(self.class_names)
        self.job_manager.update_runs()
        self._update_results()

    def is_audited(self, index: int) -> bool:
        """Return whether the image has an audit label and no training label."""
        return bool(self.audit_store.labels[index]) and not self.label_store.labels[index]

    def is_unlabeled(self, index: int) -> bool:
        """Return whether the image exists, and can get its first label."""
        has_label = self.label_store.labels[index] or self.audit_store.labels[index]
        is_held_out = index in self.label_store.held_out_indices
        return not (has_label or is_held_out or index in self.inventory.missing)

    def set_labels(self, store_name: StoreName, changes: Sequence[LabelChange]) -> list[int]:
        """Apply the changes, except any that would put an image in both label files.

        Returns:
            The indices of the images that were not changed.
        """
        store = self.stores[store_name]
        other = self.audit_store if store is self.label_store else self.label_store
        other.reload_if_changed()
        rejected = {i for i, old, new in changes if other.labels[i] and new and not old}
        return [*rejected, *store.apply_changes([x for x in changes if x[0] not in rejected])]

    def add_class(self, name: str) -> str:
        """Reserve a shortcut for a class that is about to get a label, and return its name."""
        name = normalize_class_name(name)
        self._update_shortcuts([*self.class_names, name])
        return name

    def rename_class(self, name: str, new_name: str) -> None:
        """Rename a class in both label files, with its settings. If `new_name` exists, merge."""
        self.synchronize_state()
        is_merge, settings = new_name in self.class_names, self.settings.values
        for store in self.stores.values():
            store.apply_changes([LabelChange(i, name, new_name) for i in store.find_indices(name)])
        renamed = {name: new_name}
        self.declared_classes = list({renamed.get(x, x): None for x in self.declared_classes})
        confirmed = {key: renamed.get(x, x) for key, x in settings.confirmed_labels.items()}
        shortcuts = dict(settings.shortcuts)
        if name in shortcuts and not is_merge:
            shortcuts[new_name] = shortcuts.pop(name)
        self.settings.update_values(shortcuts=shortcuts, confirmed_labels=confirmed)

    def set_confirmed(self, indices: Sequence[int], is_confirmed: bool) -> None:
        """Mark the current labels of these images as correct, so that they are no label issues."""
        labels = {self.collection.names[i]: self.label_store.labels[i] for i in indices}
        confirmed = self.settings.values.confirmed_labels
        others = {name: label for name, label in confirmed.items() if name not in labels}
        self.settings.update_values(confirmed_labels=others | labels if is_confirmed else others)

    def start_job(self, name: JobName) -> None:
        """Start a job on the images and labels as they are now."""
        self.watcher.scan_directory()
        self.synchronize_state()
        self.job_manager.start_job(name)

    def _get_graph(self) -> EmbeddingGraph | None:
        return self.embedder.embedded

    def _update_shortcuts(self, names: Sequence[str]) -> None:
        shortcuts = assign_shortcuts(names, self.settings.values.shortcuts)
        self.settings.update_values(shortcuts=shortcuts)

    def _update_candidates(self) -> None:
        """Queue the best matches of the declared classes. The text search's thread calls this."""
        if names := self.declared_classes:
            ranked = self.text_search.rank_by_class_names(names) or {}
            candidates = {name: ranked[name][:CANDIDATES_PER_CLASS] for name in ranked}
            self.predictor.submit_candidates(candidates)

    def _update_results(self) -> None:
        manager, inputs = self.job_manager, None
        manager.audit_labels = self.audit_store.file_labels
        manager.max_error = max_error = self.settings.values.max_error
        if run := manager.run:
            changes = run.find_changes(manager.inputs)
            store = self.label_store
            labels = store.labels, self.audit_store.labels, store.held_out_indices
            renamed = changes.renamed_classes if changes else {}
            inputs = ResultInputs(run.directory, self.inventory, *labels, renamed, max_error)
        self.scorer.submit_inputs(inputs)
        audit = (results := self.scorer.results) and results.audit
        manager.min_confidence = audit.certificate.threshold if audit else None

    def _import_moved_labels(self) -> None:
        """Apply the moves that `import-labels` has found. An earlier import's are not repeated."""
        run, job = self.job_manager.run, self.job_manager.jobs.get("import")
        if not (run and job and job.exit_code == 0 and run.moved_path.exists()):
            return
        with suppress(UserError, OSError):  # `check_file` reports it, and this is tried again
            moved, imported = (
                LabelFile.read(path).match_annotations(self.collection, strict=False).labels
                for path in (run.moved_path, run.imported_path)
            )
            moved = dict(moved.items() - imported.items())
            for store in self.stores.values():
                is_audit = store is self.audit_store
                indices = [i for i in moved if self.is_audited(i) == is_audit]
                indices = [i for i in indices if i not in self.label_store.held_out_indices]
                store.apply_changes([LabelChange(i, store.labels[i], moved[i]) for i in indices])
            run.moved_path.replace(run.imported_path)

    def _submit_labels(self) -> None:
        self.predictor.submit_snapshot(self._create_snapshot())
        self.embedder.submit_inputs(self.inventory, self.label_store.labels)
        self.job_manager.inputs = self._describe_inputs()

    def _create_snapshot(self) -> LabelSnapshot:
        audited = {index for index, label in self.audit_store.file_labels.items() if label}
        store, inventory = self.label_store, self.inventory
        excluded = self.skipped_indices | audited | store.held_out_indices | inventory.missing
        return LabelSnapshot(store.revision, store.labels, excluded, inventory.random_order)

    def _describe_inputs(self) -> TrainingInputs:
        pairs = zip(self.collection.names, self.label_store.labels, strict=True)
        labels = {name: label for name, label in pairs if label}
        return TrainingInputs(self.source, self.inventory.names, labels)


def _select_columns(audit_path: Path, columns: LabelColumns | None) -> LabelColumns | None:
    """A new audit file gets the label file's headings, because `predict` reads both with them."""
    with suppress(UserError):
        LabelFile.read(audit_path, columns)
        return columns
    return None


def _remove_labels(collection: ImageCollection) -> ImageCollection:
    return replace(collection, labels=[""] * len(collection), notes=())
