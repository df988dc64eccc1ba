"""Crash recovery, concurrency and long sweeps, in real processes: dependability.py [FUNCTION…]."""

import gzip
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import override

import torch
from harness import (
    SSL_MNIST,
    add_smoke_overrides,
    limit_cases,
    run_benchmarks,
    select_size,
    time_process,
    time_training,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ssl_mnist.io.download import FILES, read_dataset
from ssl_mnist.runs import Run


def read_weights(directory):
    """Return the state of a run's network as one flat tensor."""
    network = Run(directory).read_checkpoint().classifier.network
    return torch.cat([tensor.flatten() for tensor in network.state_dict().values()])


def read_losses(directory):
    """Return a run's logged training losses as (step, value) pairs."""
    events = EventAccumulator(str(directory), {"scalars": 0}, purge_orphaned_data=False).Reload()
    return [(event.step, event.value) for event in events.Scalars("train/loss")]


def train_until_killed(directory, overrides):
    """Train, send SIGKILL a random time after the next checkpoint, and return the saved step."""
    path, start = Run(directory).checkpoint_path, time.time()
    process = subprocess.Popen([*SSL_MNIST, "train", *overrides], stderr=subprocess.DEVNULL)
    while process.poll() is None and not (path.exists() and path.stat().st_mtime > start):
        time.sleep(0.02)
    time.sleep(random.uniform(0, select_size(1.5, 0.1)))
    process.kill()
    assert process.wait() == -9, "the run ended before it was killed"
    return Run(directory).read_training_state()["global_step"]


def check_resume_after_kills():
    """Kill and resume each run seven times, and compare it with an uninterrupted run."""
    cases = [
        ["method=self_training", f"steps={select_size(1000, 150)}"],
        ["experiment=report/dense_augmented_semi", "steps=8000"],
        ["model=vmf", "steps=3000"],
    ]
    for case in limit_cases(cases):
        overrides = add_smoke_overrides(*case, "data=mnist_5k", "checkpoint_seconds=0.2")
        reference = time_training(*overrides)[0].directory
        with tempfile.TemporaryDirectory() as directory:
            resume = f"resume={directory}"
            steps = [train_until_killed(directory, [*overrides, f"hydra.run.dir={directory}"])]
            steps += [train_until_killed(directory, [resume]) for _ in range(select_size(6, 1))]
            time_process(*SSL_MNIST, "train", resume)
            print(
                f"{case[0]} resumed from steps {steps};",
                f"equal weights: {torch.equal(read_weights(directory), read_weights(reference))},",
                f"equal losses: {read_losses(directory) == read_losses(reference)}",
            )


def compare_process_counts():
    """Compare the accuracy of one process with that of two data-parallel processes."""
    overrides = "data=mnist_5k", f"steps={select_size(600, 20)}", "threads=1"
    for device_count in 1, 2:
        summary = time_training(*overrides, f"trainer.devices={device_count}")[0].summary
        print(f"{device_count} processes: {summary['test_accuracy']:.2%} of {summary['test_size']}")


def check_sweep_isolation():
    """Measure a sweep's peak memory, and compare its last job with the same run on its own."""
    overrides = "data=mnist_5k", "unlabeled=400", "steps=10"
    for job_count in limit_cases([3, 30]):
        with tempfile.TemporaryDirectory() as directory:
            sweep = f"seed=range({30 - job_count},30)", f"hydra.sweep.dir={directory}"
            result = time_process(*SSL_MNIST, "train", "-m", *overrides, *sweep)
            last_weights = read_weights(next(Path(directory).glob("seed=29*")))
        print(f"{job_count} jobs: {result.gigabytes:.2f} GB peak")
    expected = read_weights(time_training(*overrides, "seed=29")[0].directory)
    print("the last job equals the standalone run:", torch.equal(last_weights, expected))


class SilentRequestHandler(SimpleHTTPRequestHandler):
    """A static file handler that does not log requests."""

    @override
    def log_message(self, *_):
        pass


def check_concurrent_downloads():
    """Start four runs on one empty data directory, with a loopback server as the MNIST mirror."""
    with tempfile.TemporaryDirectory() as mirror, tempfile.TemporaryDirectory() as directory:
        for name, content in zip(FILES, read_dataset("MNIST"), strict=True):
            Path(mirror, f"{name}.gz").write_bytes(gzip.compress(content, 1))
        handler = partial(SilentRequestHandler, directory=mirror)
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        overrides = add_smoke_overrides("method=supervised", "model=dense", "steps=2")
        script = (
            "import torchvision, ssl_mnist.cli;"
            f"torchvision.datasets.MNIST.mirrors = ['http://127.0.0.1:{server.server_port}/'];"
            f"ssl_mnist.cli.main({['train', *overrides]})"
        )
        options = {
            "cwd": directory,
            "env": os.environ | {"SSL_MNIST_DATA": directory},
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        processes = [subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(4)]
        print("exit codes:", [process.wait() for process in processes])
        print("finished runs:", len(list(Path(directory).glob("outputs/*/summary.json"))))
        print("data:", sorted(path.name for path in Path(directory, "MNIST/raw").iterdir()))


if __name__ == "__main__":
    run_benchmarks(
        check_resume_after_kills,
        compare_process_counts,
        check_sweep_isolation,
        check_concurrent_downloads,
    )
