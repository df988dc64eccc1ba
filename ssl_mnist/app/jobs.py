"""The runs of a session, and their jobs: subcommands, run exactly as the page displays them."""

import glob
import hashlib
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from ssl_mnist.app.job import Job
from ssl_mnist.app.tracked_run import TrackedRun, TrainingInputs
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.shell import format_command, shorten_path
from ssl_mnist.io.label_file import LabelColumns

type JobName = Literal["train", "predict", "sort", "import", "export"]

OUTPUT_DIRECTORY = Path("outputs")
# These jobs process every readable image and print this line, before they fail for the others.
SUCCESS_PATTERNS = {"predict": re.compile("^Wrote ", re.M), "sort": re.compile("^Sorted ", re.M)}


class Output(NamedTuple):
    job: JobName
    path: Path


class JobManager:
    """Runs one job at a time, and adopts the runs and jobs of earlier sessions.

    Attributes:
        inputs: The current images and labels. The session sets it, and the next three.
        audit_labels: The audit's labels by image index.
        max_error: The tolerated error rate.
        min_confidence: The threshold that is certified for it, if any.
        run: The latest finished run on these images, which every job but training reads.
        unfinished_run: A later run that is training, or has stopped.
    """

    def __init__(
        self,
        inputs: TrainingInputs,
        label_path: Path,
        audit_path: Path,
        columns: LabelColumns | None = None,
    ) -> None:
        self.inputs, self.label_path, self.audit_path = inputs, label_path, audit_path
        self.columns = columns or LabelColumns()
        self.audit_labels: Mapping[int, str] = {}
        self.max_error = 0.0
        self.min_confidence: float | None = None
        self.run: TrackedRun | None
        self.unfinished_run: TrackedRun | None
        self._new_run: TrackedRun
        self._find_runs()

    @property
    def can_resume(self) -> bool:
        """Whether `unfinished_run` has a checkpoint, the current inputs, and reported no error."""
        if (run := self.unfinished_run) is None or not run.checkpoint_path.exists():
            return False
        job = self.jobs.get("train")
        has_error = job is not None and job.status == "failed" and job.exit_code == 1
        return not (has_error or run.is_outdated(self.inputs))

    def build_commands(self) -> dict[str, list[str]]:
        """Return the arguments of each job that can run, and of `evaluate` and `count`."""
        source = self.inputs.source
        headings = {key: heading for key, heading in asdict(self.columns).items() if heading}
        overrides = [f"data.label_file={self.label_path}"] if self.label_path.exists() else []
        overrides += [f"data.{key}_column={heading}" for key, heading in headings.items()]
        directory = shorten_path(self._select_training_run().directory)
        commands = {
            "train": ["train", f"data.path={source}", *overrides, f"hydra.run.dir={directory}"]
        }
        if (run := self.run) is None:
            return commands
        flags = [f"--{key}-column={heading}" for key, heading in headings.items()]
        target, audit = [run.directory, source], ["--label-file", self.audit_path]
        predict = ["predict", *target, "--output", run.predictions_path, *flags]
        predict += audit if any(self.audit_labels.values()) else []
        predict += ["--label-file", self.label_path] if self.label_path.exists() else []
        threshold = (
            [] if self.min_confidence is None else ["--least-confidence", self.min_confidence]
        )
        arguments: dict[str, list[Any]] = {
            "evaluate": ["evaluate", *target, *audit, *flags, "--max-error", self.max_error],
            "count": ["count", *target, *audit, *flags],
            "predict": predict,
            "sort": [*predict, "--sort-into", run.sorted_directory, *threshold],
            "import": ["import-labels", run.sorted_directory, "--output", run.moved_path],
            "export": ["export", run.directory, "--raw", "--output", run.onnx_path],
        }
        return commands | {name: list(map(_format_argument, x)) for name, x in arguments.items()}

    def list_outputs(self) -> dict[str, Output]:
        """Return the existing outputs of `run`, by the key under which they are served."""
        if (run := self.run) is None:
            return {}
        outputs = {
            "predictions": Output("predict", run.predictions_path),
            "review": Output("predict", run.review_path),
            "sorted": Output("sort", run.sorted_directory),
            "onnx": Output("export", run.onnx_path),
        }
        return {key: output for key, output in outputs.items() if output.path.exists()}

    def start_job(self, name: JobName) -> None:
        """Start a job, unless it is running.

        Raises:
            UserError: If another job is running, or this one lacks a finished run.
        """
        if name in (running := self._list_running_jobs()):
            return
        if running:
            raise UserError(f"The job {running[0]!r} is still running. Wait for it, or stop it.")
        self.update_runs()
        arguments = self.build_commands().get(name)
        run = self._prepare_training_run() if name == "train" else self.run
        if run is None or arguments is None:
            raise UserError(f"The job {name!r} requires a finished run. Train first.")
        self.jobs[name] = Job(run.app_directory / name)
        self.jobs[name].start(arguments, self._compute_digest(name))

    def stop_jobs(self) -> None:
        """Stop the running job, if there is one."""
        for job in self.jobs.values():
            job.stop()

    def update_runs(self) -> None:
        """Adopt `unfinished_run` once it finishes, and replace `run` if it has been deleted."""
        has_finished = self.unfinished_run and self.unfinished_run.is_finished
        is_deleted = self.run and not self.run.is_finished
        if (has_finished or is_deleted) and not self._list_running_jobs():
            self._find_runs()

    def get_state(self) -> dict[str, Any]:
        """Return the commands, the jobs' states and the latest run's summary, for the page."""
        commands = self.build_commands()
        return {
            "commands": {name: format_command("ssl-mnist", *commands[name]) for name in commands},
            "jobs": {name: self._get_job_state(name) for name in self.jobs},
            "outputs": [
                {"key": key, "job": job, "path": str(path), "is_file": path.is_file()}
                for key, (job, path) in self.list_outputs().items()
            ],
            "can_resume": self.can_resume,
            "run": self.run and self._summarize_run(self.run),
        }

    def _get_job_state(self, name: str) -> dict[str, Any]:
        state, pattern = self.jobs[name].get_state(), SUCCESS_PATTERNS.get(name)
        output, separator, errors = state["stderr"].partition("\nerror: ")
        if state["status"] == "failed" and separator and pattern and pattern.search(output):
            state |= {"status": "done", "stderr": output, "warnings": errors}
        return state | {"is_outdated": self.jobs[name].digest != self._compute_digest(name)}

    def _compute_digest(self, name: str) -> str:
        """Hash what a job's output depends on, besides the run."""
        if name not in ("predict", "sort"):
            return ""
        threshold = self.min_confidence if name == "sort" else None
        content = self.inputs.digest, list(filter(None, self.audit_labels.values())), threshold
        return hashlib.sha256(ascii(content).encode()).hexdigest()

    def _list_running_jobs(self) -> list[str]:
        return [name for name, job in self.jobs.items() if job.is_running]

    def _select_training_run(self) -> TrackedRun:
        is_continued = self.can_resume or "train" in self._list_running_jobs()
        return self.unfinished_run if self.unfinished_run and is_continued else self._new_run

    def _prepare_training_run(self) -> TrackedRun:
        if (run := self._select_training_run()) is self._new_run:
            run.record_inputs(self.inputs)
            if (previous := self.unfinished_run) and not previous.is_started:
                with suppress(OSError):  # it holds only logs, unless the user added files
                    shutil.rmtree(previous.app_directory)
                    previous.directory.rmdir()
            self.unfinished_run, self._new_run = run, self._create_run()
        return run

    def _summarize_run(self, run: TrackedRun) -> dict[str, Any] | None:
        with suppress(UserError, OSError):
            summary, changes = run.read_summary(), run.find_changes(self.inputs)
            return {
                "directory": str(shorten_path(run.directory)),
                "kind": summary.kind,
                "label_count": summary.labels,
                "accuracy": summary.estimated_accuracy,
                "interval": summary.estimated_interval,
                "ood_count": summary.unreached,
                "is_outdated": run.is_outdated(self.inputs),
                "changes": changes and changes._asdict(),
            }
        return None

    def _create_run(self) -> TrackedRun:
        """Return an unused directory, whose name sorts after those of the earlier runs."""
        name = f"{self.label_path.stem}_{time.strftime('%Y-%m-%d_%H%M%S')}"
        while (OUTPUT_DIRECTORY / name).exists():
            name += "_2"
        return TrackedRun(OUTPUT_DIRECTORY / name)

    def _find_runs(self) -> None:
        self.run = self.unfinished_run = None
        pattern = f"{glob.escape(self.label_path.stem)}_[0-9]*/"
        for run in map(TrackedRun, sorted(OUTPUT_DIRECTORY.glob(pattern), reverse=True)):
            if not run.has_source(self.inputs.source):
                continue
            if run.is_finished:
                self.run = run
                break
            self.unfinished_run = self.unfinished_run or run
        self._new_run = self._create_run()
        self.jobs: dict[str, Job] = {
            name: Job(run.app_directory / name)
            for run in filter(None, (self.run, self.unfinished_run))
            for name in get_args(JobName.__value__)
            if (run.app_directory / name).exists()
        }


def _format_argument(argument: object) -> str:
    return str(shorten_path(argument) if isinstance(argument, Path) else argument)
