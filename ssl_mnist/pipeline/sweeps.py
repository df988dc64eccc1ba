"""Rerunning a sweep: a job finds its earlier run by its settings and data, not by its name."""

from contextlib import suppress
from functools import cache, partial
from itertools import count
from pathlib import Path

from ssl_mnist.base.errors import UserError
from ssl_mnist.config.comparison import HARDWARE_KEYS, flatten_config
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.config.schema import Config
from ssl_mnist.pipeline.resuming import compare_with_run, has_same_data
from ssl_mnist.pipeline.stages import read_split
from ssl_mnist.runs import Run, find_runs


def find_job_run(
    sweep_directory: Path, default: Run, overrides: ConfigOverrides, config: Config
) -> Run:
    """Return the sweep's earlier run of this job, or else a directory that holds no run."""
    get_split = cache(partial(read_split, config))
    requested = dict(flatten_config(config.to_dict()))
    swept_keys = [key for key in overrides.keys & set(HARDWARE_KEYS) if requested[key] != "auto"]

    def is_same_job(run: Run) -> bool:
        stored = run.read_config()
        values = dict(flatten_config(stored.to_dict()))
        if any(
            values[key] != requested[key] for key in ["seed", "labels", "unlabeled", *swept_keys]
        ):
            return False
        if compare_with_run(overrides, config, stored, get_split()):
            return False
        if run.is_finished:
            return run.read_summary().data_fingerprint == get_split().fingerprint
        return not run.checkpoint_path.exists() or has_same_data(run.read_provenance(), get_split())

    for run in sorted(find_runs(sweep_directory), key=lambda run: not run.is_finished):
        with suppress(UserError):  # a corrupt run, or one that these settings cannot describe
            if is_same_job(run):
                return run
    paths = (Path(f"{default.directory}-{number}") for number in count(2))
    return Run(next(path for path in paths if not path.exists())) if default.is_started else default
