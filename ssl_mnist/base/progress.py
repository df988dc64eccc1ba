"""Progress reporting: a bar on a terminal, or structured events for a supervising process."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, override

from tqdm import tqdm

from ssl_mnist.base.atomic import write_atomically

PROGRESS_FILE_VARIABLE = "SSL_MNIST_PROGRESS_FILE"


class ProgressEvent(NamedTuple):
    """The state of a progress bar. `remaining_seconds` is None until a rate has been measured."""

    task: str
    completed: int
    total: int
    remaining_seconds: float | None


class ProgressBar(tqdm):
    """A tqdm bar. If `SSL_MNIST_PROGRESS_FILE` is set, each update replaces that file instead."""

    def __init__(self, task: str, total: int, unit: str, is_shown: bool, **options: Any) -> None:
        is_watched = sys.stderr.isatty() or PROGRESS_FILE_VARIABLE in os.environ
        options.setdefault("mininterval", 0.2 if is_watched else 10)  # a log needs few redraws
        super().__init__(desc=task, total=total, unit=unit, disable=not is_shown, **options)

    @override
    def display(self, *args: Any, **kwargs: Any) -> Any:
        if not (path := os.environ.get(PROGRESS_FILE_VARIABLE)):
            return super().display(*args, **kwargs)
        rate = self.format_dict["rate"]
        remaining_seconds = (self.total - self.n) / rate if rate else None
        event = ProgressEvent(self.desc.removesuffix(": "), self.n, self.total, remaining_seconds)
        with suppress(OSError):  # the job may outlive its supervisor's temporary directory
            write_atomically(Path(path), json.dumps(event._asdict()).encode(), durable=False)


def read_progress(path: Path) -> ProgressEvent | None:
    """Return the latest event in a progress file, or None if there has been none."""
    return ProgressEvent(**json.loads(path.read_bytes())) if path.exists() else None
