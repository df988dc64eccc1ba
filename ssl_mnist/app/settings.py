"""The user's choices that are not labels, which persist across tabs and restarts."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ssl_mnist.base.atomic import write_atomically


@dataclass(frozen=True)
class Settings:
    shortcuts: dict[str, str] = field(default_factory=dict)  # the key of each class
    confirmed_labels: dict[str, str] = field(default_factory=dict)  # dismissed issues, by image
    max_error: float = 0.05  # the tolerated error rate, for which a threshold is certified


class SettingsStore:
    """Keeps `values` in a hidden file beside the label file."""

    def __init__(self, label_path: Path) -> None:
        self.path, self.values = label_path.with_name(f".{label_path.name}.settings"), Settings()
        with suppress(OSError, ValueError):
            self.values = TypeAdapter(Settings).validate_python(json.loads(self.path.read_bytes()))

    def update_values(self, **changes: Any) -> None:
        """Replace some fields of `values`, and save them if they differ."""
        if (values := replace(self.values, **changes)) != self.values:
            self.values = values
            with suppress(OSError):  # the label file is in the same directory, and reports it
                write_atomically(self.path, json.dumps(vars(values)).encode(), durable=False)
