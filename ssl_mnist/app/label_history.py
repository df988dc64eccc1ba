"""The labels that each image has had, which show what a label file has lost, and how."""

import json
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ssl_mnist.base.atomic import write_atomically


@dataclass
class ImageHistory:
    """One image's labels. A revision counts the app's writes to the label file."""

    label: str = ""  # the latest
    revision: int = 0  # at which it was assigned
    first_revisions: dict[str, int] = field(default_factory=lambda: {"": 0})  # of every label
    is_edit: bool | None = None  # see `LabelHistory.record_labels`; None unless `label` is lost


class LabelHistory:
    """The `ImageHistory` of each image by name, stored in a hidden file beside the label file."""

    def __init__(self, label_path: Path) -> None:
        self.path = label_path.with_name(f".{label_path.name}.history")
        self.images: dict[str, ImageHistory] = {}
        if label_path.exists():  # otherwise the history is stale, and may describe other images
            with suppress(OSError, ValueError, TypeError, AttributeError, IndexError):
                records = json.loads(self.path.read_bytes())
                self.images = {name: _parse_record(record) for name, record in records.items()}

    def record_labels(
        self, labels: Mapping[str, str], written: Container[str], accepted: Container[str]
    ) -> dict[str, ImageHistory]:
        """Record the content of the label file, and return the images whose label it has lost.

        A label that reverts to an earlier value is lost, because saving a stale copy has that
        effect. But the copy is at least as recent as the newest label in it, so the loss of an
        older label is a deliberate edit.

        Args:
            labels: The file's label of each image, by name.
            written: The names whose labels the app has just written.
            accepted: The names whose labels are not lost, whatever their value.
        """
        images = {name: self.images.get(name) or ImageHistory() for name in labels}
        revisions = (images[name].first_revisions.get(label, 0) for name, label in labels.items())
        file_revision = max(revisions, default=0)
        next_revision = 1 + max((image.revision for image in self.images.values()), default=0)
        is_changed = False
        for name, label in labels.items():
            image, is_edit = images[name], None
            if label != image.label:
                if label in image.first_revisions and name not in written and name not in accepted:
                    is_older = image.revision <= file_revision
                    is_edit = is_older if image.is_edit is None else image.is_edit
                else:
                    image.label = label
                    image.revision = next_revision if name in written else file_revision
                    image.first_revisions.setdefault(label, image.revision)
                    self.images[name], is_changed = image, True
            is_changed |= is_edit != image.is_edit
            image.is_edit = is_edit
        if is_changed:
            with suppress(OSError):  # the history is optional; label file errors are reported
                write_atomically(self.path, json.dumps(self.images, default=vars).encode(), False)
        return {name: image for name, image in images.items() if image.is_edit is not None}


def _parse_record(record: dict | list) -> ImageHistory:
    if isinstance(record, list):  # an earlier release stored only the labels, the latest last
        return ImageHistory(record[-1], 0, dict.fromkeys(record, 0))
    return ImageHistory(**record)
