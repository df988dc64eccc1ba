"""Test error against time on MNIST with 100 labels, with other methods: records.py [METHOD…].

Requires an idle machine. Each method's results are merged into outputs/records.json, and
outputs/records.png plots all results in that file. `PEER_PYTHON` names an interpreter with the
dependency group `peers`; `make benchmark` sets it.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import (
    OUTPUT_DIRECTORY,
    PEER_PYTHON,
    limit_cases,
    print_percentages,
    time_process,
    time_training,
)
from matplotlib.figure import Figure
from real_data import load_mnist

from ssl_mnist.data.splits import sample_labeled_indices

RESULTS_PATH = OUTPUT_DIRECTORY / "records.json"
SEED_COUNT = 5
PUBLISHED_ERRORS = {"Bad GAN, 2017": 0.795, "Ladder network, 2015": 1.06}  # in %


def measure_training(*overrides, seed_count=SEED_COUNT):
    """Return the test accuracy for each seed, and the median seconds of a training process."""
    trials = [time_training(*overrides, f"seed={seed}") for seed in limit_cases(range(seed_count))]
    return {
        "accuracies": [run.summary["test_accuracy"] for run, _ in trials],
        "seconds": np.median([result.seconds for _, result in trials]),
    }


def measure_graph_peer(method):
    """Return the output of graph_peers.py for `method`, on the same label splits."""
    train, test = load_mnist()
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(
            file,
            images=np.concatenate([train.images, test.images]),
            labels=np.concatenate([train.labels, test.labels]),
            test_count=len(test.labels),
            labeled_indices=[
                sample_labeled_indices(torch.from_numpy(train.labels), 100, seed).numpy()
                for seed in limit_cases(range(SEED_COUNT))
            ],
        )
        file.flush()
        script = Path(__file__).with_name("graph_peers.py")
        return json.loads(time_process(PEER_PYTHON, script, method, file.name).output)


PRESETS = {
    "best": partial(measure_training, "experiment=best", seed_count=3),
    "default": measure_training,
    "fast": partial(measure_training, "experiment=fast"),
    "20 steps": partial(measure_training, "experiment=fast", "steps=20", "unlabeled=2000"),
}
PEERS = {
    "fixmatch": partial(measure_training, "model=conv", "method=fixmatch", seed_count=3),
    "Poisson MBO": partial(measure_graph_peer, "poisson_mbo"),
    "LabelSpreading": partial(measure_graph_peer, "label_spreading"),
    "LabelSpreading, PCA": partial(measure_graph_peer, "label_spreading_pca"),
}


def plot_results(results):
    """Plot the mean and standard deviation of each method's test error against its time."""
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots(subplot_kw={"xscale": "log", "yscale": "log"})
    for name, error in PUBLISHED_ERRORS.items():
        axes.axhline(error, color="0.6", linestyle=":")
        axes.text(950, 1.04 * error, name, color="0.4", ha="right")
    for name, result in results.items():
        errors = 100 * (1 - np.array(result["accuracies"]))
        point, color = (result["seconds"], errors.mean()), "C0" if name in PRESETS else "C1"
        deviation = errors.std(ddof=1) if len(errors) > 1 else None
        axes.errorbar(*point, deviation, fmt="o", color=color, capsize=3)
        axes.annotate(name, point, (7, -3), textcoords="offset points", color=color)
    axes.set(xlabel="Seconds, on two cores", ylabel="Test error from 100 labels, %", xlim=(5, 1000))
    axes.set_yticks(ticks := [0.3, 0.5, 1, 2, 5, 10], map(str, ticks))
    axes.set_xticks(ticks := [10, 30, 100, 300], map(str, ticks))
    axes.minorticks_off()
    figure.savefig(RESULTS_PATH.with_suffix(".png"), dpi=120)


def main():
    methods = PRESETS | PEERS
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    results = json.loads(RESULTS_PATH.read_text()) if RESULTS_PATH.exists() else {}
    for name in sys.argv[1:] or methods:
        results[name] = methods[name]()
        print_percentages(f"{name}, {results[name]['seconds']:.1f} s", results[name]["accuracies"])
        RESULTS_PATH.write_text(json.dumps(results))
    plot_results(results)


if __name__ == "__main__":
    main()
