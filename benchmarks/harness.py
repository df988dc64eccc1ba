"""Shared benchmark code: timed subprocesses, cached training runs and result printing.

`BENCHMARK_SMOKE=1` selects smoke mode, which only checks that a script runs: one seed, the first
case of each loop, a few training steps and a small subset of each data set. Its results are
meaningless, and all of its files go to outputs/smoke.
"""

import csv
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

IS_SMOKE = os.environ.get("BENCHMARK_SMOKE") == "1"
SEEDS = range(1 if IS_SMOKE else 3)
OUTPUT_DIRECTORY = Path("outputs/smoke" if IS_SMOKE else "outputs")
RUN_DIRECTORY = OUTPUT_DIRECTORY / "benchmarks"
CACHE_DIRECTORY = RUN_DIRECTORY / "cache"
SSL_MNIST = (sys.executable, "-m", "ssl_mnist")
PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)  # has the dependency group `peers`


def select_size(full, smoke):
    """Return `smoke` in smoke mode, and `full` otherwise."""
    return smoke if IS_SMOKE else full


def limit_cases(cases):
    """Return `cases` as a list, of which smoke mode retains only the first element."""
    return list(cases)[: select_size(None, 1)]


def add_smoke_overrides(*overrides):
    """Return `overrides`, in smoke mode with defaults for the step count and the pool size.

    A `data.path` gets no pool size, since the benchmarks pass small files in smoke mode.
    """
    keys = {override.partition("=")[0] for override in overrides}
    defaults = {"steps": 20} if "data.path" in keys else {"steps": 20, "unlabeled": 400}
    added = [f"{key}={value}" for key, value in defaults.items() if IS_SMOKE and key not in keys]
    return [*overrides, *added]


class ProcessResult(NamedTuple):
    """The wall time, peak resident memory and standard output of a subprocess."""

    seconds: float
    gigabytes: float  # on Linux, never less than the parent process's
    output: str


def time_process(*command, **environment):
    """Run `command` with additional environment variables, and return its `ProcessResult`.

    If the command fails, exit with the end of its standard error.
    """
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=stdout, stderr=stderr, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{stderr.read()[-3000:]}")
        return ProcessResult(seconds, usage.ru_maxrss / 2**20, stdout.read())


class TrainedRun(NamedTuple):
    """A finished run directory."""

    directory: Path

    @property
    def summary(self):
        """The content of summary.json."""
        return json.loads((self.directory / "summary.json").read_text())

    def predict(self, path):
        """Return the columns of `ssl-mnist predict` on `path`, as arrays by column name."""
        output = time_process(
            *SSL_MNIST, "predict", self.directory, path, OMP_NUM_THREADS="1"
        ).output
        header, *rows = csv.reader(output.splitlines())
        columns = zip(header, map(np.array, zip(*rows, strict=True)), strict=True)
        return {
            name: column if name in ("file", "label", "source") else column.astype(float)
            for name, column in columns
        }


def time_training(*overrides):
    """Train in a new directory, and return the `TrainedRun` and the `ProcessResult`."""
    RUN_DIRECTORY.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(dir=RUN_DIRECTORY))
    arguments = add_smoke_overrides(*overrides, f"hydra.run.dir={directory}")
    return TrainedRun(directory), time_process(*SSL_MNIST, "train", *arguments)


def train_seeds(*overrides):
    """Train one single-threaded run per seed, `JOBS` at a time (default: one per core).

    The runs are cached by their overrides, and shared between benchmarks. Delete
    outputs/benchmarks after changing the code.

    Args:
        *overrides: Hydra overrides, or functions that map a seed to one.

    Returns:
        A `TrainedRun` for each of `SEEDS`.
    """

    def train_seed(seed):
        resolved = (override(seed) if callable(override) else override for override in overrides)
        arguments = add_smoke_overrides(*resolved, f"seed={seed}")
        directory = CACHE_DIRECTORY / hashlib.sha256(repr(arguments).encode()).hexdigest()[:12]
        if not (directory / "summary.json").exists():
            arguments.append(f"hydra.run.dir={directory}")
            time_process(*SSL_MNIST, "train", *arguments, OMP_NUM_THREADS="1")
        return TrainedRun(directory)

    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count()))) as executor:
        return list(executor.map(train_seed, SEEDS))


def get_accuracies(runs):
    """Return the test accuracy of each `TrainedRun`."""
    return [run.summary["test_accuracy"] for run in runs]


def print_percentages(name, fractions):
    """Print the mean, standard deviation and values of `fractions`, as percentages."""
    values = [100 * float(fraction) for fraction in fractions]
    deviation = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    listing = ", ".join(f"{value:.2f}" for value in values)
    print(f"{name}: {statistics.fmean(values):.2f}{deviation} ({listing})", flush=True)


def run_benchmarks(*benchmarks):
    """Call the functions in `benchmarks` that the command line names, or all if it names none."""
    benchmarks_by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    for name in sys.argv[1:] or benchmarks_by_name:
        benchmarks_by_name[name]()
