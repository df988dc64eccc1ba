"""A subcommand in a background process, which outlives the server."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from ssl_mnist.app import supervisor
from ssl_mnist.base.progress import PROGRESS_FILE_VARIABLE, read_progress

type JobStatus = Literal["running", "stopping", "stopped", "done", "failed"]

BASE_COMMAND = sys.executable, "-m", "ssl_mnist"
JOB_ENVIRONMENT = {"PYTHONIOENCODING": "utf-8"}
MAX_OUTPUT_LINES = 2000


class Job:
    """A job's whole state is in `directory`, so it may have been started by an earlier server."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.stdout_path, self.stderr_path = directory / "stdout", directory / "stderr"
        self.progress_path = directory / "progress.json"
        self.digest_path = directory / "digest"
        self.process: subprocess.Popen[bytes] | None = None  # the supervisor, if started here

    def start(self, arguments: Sequence[str], digest: str = "") -> None:
        """Run `ssl-mnist ARGUMENTS`, and store the `digest` of the inputs that they refer to."""
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.digest_path.write_text(digest)
        command = [*BASE_COMMAND, *arguments]
        with self.stdout_path.open("wb") as stdout, self.stderr_path.open("wb") as stderr:
            self.process = subprocess.Popen(
                [sys.executable, "-P", supervisor.__file__, self.directory, *command],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=os.environ
                | JOB_ENVIRONMENT
                | {PROGRESS_FILE_VARIABLE: str(self.progress_path)},
                process_group=0,  # signals for the server's group do not reach it
            )

    def stop(self) -> None:
        """Send SIGTERM, on which training saves a checkpoint. A second call sends SIGKILL."""
        if self.is_running:
            name = supervisor.KILL_FILE if self._is_stop_requested else supervisor.TERMINATE_FILE
            (self.directory / name).touch()

    @property
    def is_running(self) -> bool:
        if self.process and self.process.poll() is None:  # it may not have the lock yet
            return True
        if self.exit_code is not None or not self.directory.exists():
            return False
        try:
            with FileLock(self.directory / supervisor.LOCK_FILE, blocking=False):
                return False
        except Timeout:
            return True

    @property
    def digest(self) -> str:
        return _read_tail(self.digest_path)

    @property
    def exit_code(self) -> int | None:
        with suppress(OSError, ValueError):
            return int((self.directory / supervisor.EXIT_CODE_FILE).read_text())
        return None

    @property
    def status(self) -> JobStatus:
        if self.is_running:
            return "stopping" if self._is_stop_requested else "running"
        if self.exit_code == 0:
            return "done"
        return "stopped" if self._is_stop_requested or self.exit_code is None else "failed"

    def get_state(self) -> dict[str, Any]:
        """Return the status, the progress of an unfinished task, and the output so far."""
        status, event = self.status, read_progress(self.progress_path)
        return {
            "status": status,
            "progress": event._asdict() if event and event.completed < event.total else None,
            "stdout": _read_tail(self.stdout_path),
            "stderr": _read_tail(self.stderr_path),
        }

    @property
    def _is_stop_requested(self) -> bool:
        return (self.directory / supervisor.TERMINATE_FILE).exists()


def _read_tail(path: Path) -> str:
    lines = path.read_text("utf-8", "replace").splitlines() if path.exists() else []
    return "\n".join([line for line in lines if line.strip()][-MAX_OUTPUT_LINES:])
