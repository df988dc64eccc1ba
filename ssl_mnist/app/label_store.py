"""Label storage in the user's CSV file, which other programs may edit at any time."""

import errno
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ssl_mnist.app.label_history import LabelHistory
from ssl_mnist.base.errors import UserError, format_error
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.label_file import LabelColumns, LabelFile, write_labels
from ssl_mnist.io.label_merging import apply_label_file, merge_labels
from ssl_mnist.io.labels import normalize_labels


class LabelChange(NamedTuple):
    """A compare-and-set of one image's label. The empty string means no label."""

    image_index: int
    old_label: str  # the label that the page displayed
    new_label: str


def normalize_class_name(name: str) -> str:
    """Return `name` as a label file would read it back, or raise `UserError` if it is reserved."""
    normalized = normalize_labels([" ".join(name.split())])[0]
    if not normalized or normalized.startswith('{"choices"'):
        raise UserError(f"A label file cannot store the class name {name!r}. Choose another name.")
    return normalized


class LabelStore:
    """Tracks a label file, and edits only the cells that change.

    Attributes:
        labels: Each image's label, from the file or the collection; empty if it has none.
        file_labels: The labels in the file, by image index.
        held_out_indices: The images that the file assigns to the validation or test split.
        lost_labels: The labels that the file has lost, by image index.
        edited_indices: Those of `lost_labels` that a stale copy does not explain.
        example_indices: An image of each class; the first in the file, if there is one.
        revision: A counter that increases on every reload.
    """

    def __init__(
        self, path: Path, collection: ImageCollection, columns: LabelColumns | None = None
    ) -> None:
        self.columns = columns
        LabelFile.read(path, columns).require_editable()
        self.path, self.collection = path, collection
        self.history = LabelHistory(path)
        self.content: bytes | None = None  # at the last successful read
        self.labels: Sequence[str] = ()
        self.revision = 0
        self._load_labels(self._read_content())

    def set_collection(self, collection: ImageCollection) -> None:
        """Match the file against an extended collection, even if the file has become invalid."""
        self.collection, self.content = collection, None
        self.labels = [*self.labels, *collection.labels[len(self.labels) :]]
        self.revision += 1

    def reload_if_changed(self) -> None:
        """Reload the file if its content differs from the last read."""
        if (content := self._read_content()) != self.content:
            self._load_labels(content)

    def check_file(self) -> str | None:
        """Reload the file, and return the error that would prevent saving a label, if any."""
        try:
            self.reload_if_changed()
            self._require_writable()
        except (UserError, OSError) as error:
            return format_error(error)
        return None

    def apply_changes(self, changes: Sequence[LabelChange]) -> list[int]:
        """Save each change whose `old_label` is current, so that no external edit is overwritten.

        Returns:
            The indices of the images that do not have the requested label afterward.

        Raises:
            UserError: If the file cannot be parsed.
            OSError: If the file cannot be written.
        """
        self.reload_if_changed()
        if updates := {i: new for i, old, new in changes if self.labels[i] == old != new}:
            self._write_labels(self._find_displaced_labels(updates) | updates)
        return [index for index, _, new_label in changes if self.labels[index] != new_label]

    def find_indices(self, class_name: str) -> list[int]:
        """Return the indices of the images labeled `class_name`."""
        return [index for index, label in enumerate(self.labels) if label == class_name]

    def restore_lost_labels(self, indices: Iterable[int]) -> None:
        """Write these images' lost labels back to the file."""
        self.reload_if_changed()
        if labels := {i: self.lost_labels[i] for i in indices if i in self.lost_labels}:
            self._write_labels(labels)

    def discard_lost_labels(self, indices: Iterable[int]) -> None:
        """Accept the file's current values in place of these images' lost labels."""
        self._update_history((), accepted=indices)

    def _find_displaced_labels(self, updates: Mapping[int, str]) -> dict[int, str]:
        """Return the collection's labels that `updates` would hide unless the file copies them."""
        if not any(input_labels := self.collection.labels):
            return {}
        from_directories = self.collection.get_path(0) is not None
        file_labels = {**self.file_labels, **updates}
        merged = merge_labels(input_labels, file_labels, from_directories, self.path)[0]
        return {i: label for i, label in enumerate(self.labels) if label and not merged[i]}

    def _write_labels(self, labels: Mapping[int, str]) -> None:
        self._require_writable()
        write_labels(self.path, self.collection, labels, self.columns)
        self._load_labels(self._read_content(), labels)

    def _require_writable(self) -> None:
        """Check permissions, because an atomic replace would overwrite a read-only file."""
        file = self.path.resolve()
        directory = next(parent for parent in file.parents if parent.exists())
        if not all(os.access(path, os.W_OK) for path in (file, directory) if path.exists()):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(self.path))

    def _read_content(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _load_labels(self, content: bytes, written: Iterable[int] = ()) -> None:
        table = LabelFile.read(self.path, self.columns)
        labeled = apply_label_file(self.collection, table)
        self.file_labels = table.match_labels(self.collection)
        splits = table.match_annotations(self.collection).splits
        self.held_out_indices = {index for index, split in splits.items() if split != "train"}
        self.labels, self.notes, self.content = labeled.labels, labeled.notes, content
        self.class_counts = Counter(filter(None, self.labels))
        self.example_indices = {label: index for index, label in enumerate(self.labels)}
        self.example_indices |= {label: i for i, label in reversed(self.file_labels.items())}
        self._update_history(written, accepted=())
        self.revision += 1

    def _update_history(self, written: Iterable[int], accepted: Iterable[int]) -> None:
        names = self.collection.names
        matches = map(self.collection.name_index.find_indices, self.history.images)
        indices = sorted({*self.file_labels, *(match[0] for match in matches if len(match) == 1)})
        labels = {names[index]: self.file_labels.get(index, "") for index in indices}
        lost = self.history.record_labels(
            labels, {names[index] for index in written}, {names[index] for index in accepted}
        )
        self.lost_labels = {i: lost[names[i]].label for i in indices if names[i] in lost}
        self.edited_indices = {i for i in self.lost_labels if lost[names[i]].is_edit}
