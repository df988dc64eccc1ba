"""Reading and writing a run's files."""

import io
import json
import pickle
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.outputs import RUN_MARKER
from ssl_mnist.base.shell import format_command, shorten_path
from ssl_mnist.runs.migrations import migrate_checkpoint, migrate_config, migrate_summary
from ssl_mnist.runs.records import Checkpoint, Provenance, Summary

if TYPE_CHECKING:
    from ssl_mnist.config.schema import Config

_SAFE_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # a sweep reads many configs
_DECODING_ERRORS = (
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


class Run:
    """A run directory, given by its own path or by that of a checkpoint file."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path).expanduser().absolute()
        self.is_file = path.is_file()
        self.directory = path.parent.parent if self.is_file else path
        self.checkpoint_path = path if self.is_file else path / "checkpoints" / "last.ckpt"
        self.config_path = self.directory / "config.yaml"
        self.summary_path = self.directory / "summary.json"
        self.indices_path = self.directory / RUN_MARKER
        self.error_path = self.directory / "error.txt"
        self.lock_path = self.directory / ".lock"
        self.label_issues_path = self.directory / "suspect_labels.csv"

    @property
    def is_finished(self) -> bool:
        return self.summary_path.exists()

    @property
    def is_started(self) -> bool:
        return self.indices_path.exists()

    def list_foreign_files(self) -> list[str]:
        """Return the names that training could overwrite in a directory that is not yet a run."""
        if self.is_started or not self.directory.is_dir():
            return []
        paths = set(self.directory.glob("[!.]*"))
        if self.error_path in paths and self.error_path.read_bytes().startswith(b"job "):
            paths.remove(self.error_path)
        return sorted(path.name for path in paths)

    def get_figure_path(self, name: str) -> Path:
        return self.directory / "figures" / f"{name}.png"

    def delete_event_files(self) -> None:
        for path in self.directory.glob("events.out.tfevents.*"):
            path.unlink()

    def discard_files(self) -> None:
        """Delete what a run writes before its first step."""
        self.delete_event_files()
        self.config_path.unlink(missing_ok=True)
        self.indices_path.unlink(missing_ok=True)

    def write_config(self, config: Config, labeled_indices: list[int]) -> None:
        """Mark the directory as a started run."""
        write_atomically(self.indices_path, json.dumps(labeled_indices).encode())
        text = yaml.safe_dump(config.to_dict(), sort_keys=False, allow_unicode=True)
        write_atomically(self.config_path, text.encode())

    def read_config(self) -> Config:
        from ssl_mnist.config.schema import Config  # pydantic is slow to import

        if not self.config_path.exists():
            raise UserError(f"{self.directory} is not a run directory: it has no config.yaml.")
        with _report_corruption(self.config_path):
            stored = yaml.load(self.config_path.read_bytes(), _SAFE_LOADER)
            return Config.from_dict(migrate_config(stored))

    def write_summary(self, summary: Summary) -> None:
        write_atomically(self.summary_path, (json.dumps(asdict(summary), indent=2) + "\n").encode())

    def read_summary(self) -> Summary:
        with _report_corruption(self.summary_path):
            stored = migrate_summary(json.loads(self.summary_path.read_bytes()))
            summary = Summary(**{field.name: stored[field.name] for field in fields(Summary)})
            if not all(0 <= (x or 0) <= 1 for x in (summary.train_accuracy, summary.test_accuracy)):
                raise ValueError("an accuracy is outside [0, 1]")
        return summary

    def write_checkpoint(self, state: Mapping[str, Any]) -> None:
        import torch

        torch.save(state, content := io.BytesIO())
        write_atomically(self.checkpoint_path, content.getvalue())

    def read_training_state(self) -> dict[str, Any]:
        """Return the whole checkpoint, migrated to the current format. Loading runs no code."""
        import torch

        if not (path := self.checkpoint_path).is_file():
            raise UserError(f"{path} does not exist. Expected a run directory or a .ckpt file.")
        content = io.BytesIO(path.read_bytes())  # Windows cannot replace a file while it is open
        try:
            if zipfile.ZipFile(content).testzip() is not None:  # torch ignores its own checksums
                raise zipfile.BadZipFile
            content.seek(0)
            with warnings.catch_warnings(action="ignore"):
                state = torch.load(content, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise UserError(
                f"{path} was not loaded: it is not a checkpoint, or it contains pickled objects, "
                "which could run code. Use a checkpoint that ssl-mnist wrote."
            ) from None
        except _DECODING_ERRORS:
            raise UserError(
                f"{path} is truncated, corrupt, or not a checkpoint. Copy it again."
            ) from None
        if not isinstance(state, dict) or not isinstance(state.get("format_version"), int):
            raise UserError(f"{path} was not written by ssl-mnist. Expected one of its runs.")
        with _report_corruption(path):
            return migrate_checkpoint(state)

    def read_provenance(self) -> Provenance:
        with _report_corruption(self.checkpoint_path):
            return Provenance.from_state(self.read_training_state())

    def read_checkpoint(self) -> Checkpoint:
        """Load the classifier. That of an unfinished run loads only by its checkpoint's path."""
        from ssl_mnist.inference.classifier import Classifier

        state = self.read_training_state()
        with _report_corruption(self.checkpoint_path):
            classifier = Classifier.from_state(state["classifier"])
            provenance = Provenance.from_state(state)
        if not (self.is_file or self.is_finished or classifier.ood_detector):
            resume = format_command("ssl-mnist", "train", f"resume={shorten_path(self.directory)}")
            raise UserError(
                f"{self.directory} has not finished training, so its predictions would be poor and "
                f"uncalibrated. To finish it: {resume}"
            )
        return Checkpoint(classifier, provenance)


def find_runs(directory: Path) -> list[Run]:
    """Return every run under `directory`, finished or not."""
    names = "config.yaml", "summary.json", "error.txt"
    return list(map(Run, sorted({path.parent for name in names for path in directory.rglob(name)})))


@contextmanager
def _report_corruption(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError, yaml.YAMLError) as error:
        reason = f"{type(error).__name__}: {str(error).partition('\n')[0]}"
        raise UserError(f"{path} is corrupt ({reason}). Restore it, or train again.") from None
