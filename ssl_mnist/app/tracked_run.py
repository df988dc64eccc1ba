"""A run that the app trained, with a record of its inputs, which shows whether it is outdated."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError
from ssl_mnist.io.directories import REVIEW_SUFFIX
from ssl_mnist.runs import Run


@dataclass(frozen=True, eq=False)
class TrainingInputs:
    """The names of the images in `source`, and the training labels by image name."""

    source: Path
    names: frozenset[str]
    labels: Mapping[str, str]

    @cached_property
    def digest(self) -> str:
        """A hash of the labels and of the number of images."""
        content = json.dumps([len(self.names), self.labels], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()


class InputChanges(NamedTuple):
    """How the current inputs differ from a run's."""

    added_image_count: int
    removed_image_count: int
    changed_label_count: int
    renamed_classes: dict[str, str]  # the current name, by the run's name; includes merges


@lru_cache(maxsize=4)
def compare_inputs(past: TrainingInputs, current: TrainingInputs) -> InputChanges:
    """Compare by content. A class counts as renamed once none of its images has its name."""
    changed = {name for name, _ in past.labels.items() ^ current.labels.items()}
    current_labels: dict[str, Counter[str]] = defaultdict(Counter)  # by past class
    for name in sorted(past.labels.keys() & current.labels.keys()):
        current_labels[past.labels[name]][current.labels[name]] += 1
    renamed = {old: new.most_common(1)[0][0] for old, new in current_labels.items() if not new[old]}
    added, removed = current.names - past.names, past.names - current.names
    return InputChanges(len(added), len(removed), len(changed), renamed)


class TrackedRun(Run):
    """A run directory with its outputs. A hidden subdirectory holds the record and the logs."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.app_directory = self.directory / ".app"
        self.inputs_path = self.app_directory / "inputs.json"
        self.imported_path = self.app_directory / "imported.csv"  # the moves already applied
        self.predictions_path = Path(f"{self.directory}_predictions.csv")
        self.review_path = self.predictions_path.with_suffix(REVIEW_SUFFIX)
        self.sorted_directory = Path(f"{self.directory}_sorted")
        self.moved_path = Path(f"{self.directory}_moved.csv")
        self.onnx_path = Path(f"{self.directory}.onnx")

    @cached_property
    def inputs(self) -> TrainingInputs | None:
        """The inputs when training started, or None if they were not recorded."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self.inputs_path.read_bytes())
            names, labels = frozenset(record["names"]), dict(record["labels"])
            return TrainingInputs(Path(record["source"]), names, labels)
        return None

    def record_inputs(self, inputs: TrainingInputs) -> None:
        """Store `inputs` in the run directory."""
        record = {"source": str(inputs.source.absolute()), "names": sorted(inputs.names)}
        write_atomically(self.inputs_path, json.dumps(record | {"labels": inputs.labels}).encode())
        self.inputs = inputs

    def find_changes(self, current: TrainingInputs) -> InputChanges | None:
        """Return how `current` differs from the recorded inputs, if there are any."""
        return compare_inputs(self.inputs, current) if self.inputs else None

    def is_outdated(self, current: TrainingInputs) -> bool:
        """Return False only if the run is known to have exactly these inputs."""
        changes = self.find_changes(current)
        return changes is None or any(changes)

    def has_source(self, source: Path) -> bool:
        """Return whether the run's `data.path` is `source`."""
        with suppress(UserError, OSError):
            path = self.inputs.source if self.inputs else str(self.read_config().data.path)
            return source.samefile(path)
        return False
