"""Active learning with `suggest` and with the app's server code: labeling_loop.py [FUNCTION…].

Every image that is shown gets its true label.
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from harness import (
    SEEDS,
    SSL_MNIST,
    print_percentages,
    run_benchmarks,
    select_size,
    time_process,
    time_training,
)
from real_data import get_split_path, load_mnist, load_npz_dataset

from ssl_mnist.app.embedding import embed_images
from ssl_mnist.app.labeling_queue import LabelSnapshot, PredictionWorker
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.io.intensity_scale import estimate_intensity_scale
from ssl_mnist.io.label_file import LabelFile, write_labels


class LabelingSimulation:
    """An unlabeled pool and a label file, filled in from the pool's true labels.

    Args:
        train: The `LabeledImages` of the pool.
        test: The `LabeledImages` to evaluate on.
        kind: The value of `data=` and `--data`.
        seed: The seed of both `suggest` and training.
    """

    def __init__(self, train, test, kind, seed):
        self.directory = tempfile.TemporaryDirectory()
        self.pool_path, self.test_path, self.label_path = (
            Path(self.directory.name, name) for name in ("pool.npz", "test.npz", "labels.csv")
        )
        np.savez(self.pool_path, images=train.images)
        np.savez(self.test_path, images=test.images, labels=test.labels)
        self.true_labels, self.kind, self.seed = train.labels, kind, seed

    def acquire_labels(self, count, *flags):
        """Label `count` more images that `suggest` selects with `flags`, and return `self`."""
        count = select_size(count, 15)
        options = "--data", self.kind, "--seed", self.seed, "--output", self.label_path
        time_process(*SSL_MNIST, "suggest", self.pool_path, "--count", count, *options, *flags)
        indices = [int(file) for _, file, _ in LabelFile.read(self.label_path).list_entries()]
        self.labels = {index: self.true_labels[index] for index in indices}
        rows = (f"{index},{label}\n" for index, label in self.labels.items())
        self.label_path.write_text("file,label\n" + "".join(rows))
        return self

    def train_model(self):
        """Train on the current labels, store the run as `run`, and return its test accuracy."""
        self.run, _ = time_training(
            f"data={self.kind}",
            f"data.path={self.pool_path}",
            f"data.test_path={self.test_path}",
            f"data.label_file={self.label_path}",
            f"seed={self.seed}",
            "estimate.folds=0",
        )
        return self.run.summary["test_accuracy"]


def run_first_round(name, splits, kind, count, *flags):
    """Acquire `count` labels and train for each seed, and return the simulations."""
    simulations = [
        LabelingSimulation(*splits, kind, seed).acquire_labels(count, *flags) for seed in SEEDS
    ]
    class_counts = [len(set(simulation.labels.values())) for simulation in simulations]
    print(f"{name}, labeled classes: {class_counts}")
    print_percentages(name, [simulation.train_model() for simulation in simulations])
    return simulations


def measure_mnist_suggested():
    """Measure the accuracy on MNIST with 30 suggested labels."""
    run_first_round("MNIST, 30 suggested", load_mnist(), "glyphs", 30)


def measure_mnist_random():
    """Measure the accuracy on MNIST with 30 random labels."""
    run_first_round("MNIST, 30 random", load_mnist(), "glyphs", 30, "--random")


def measure_meter_suggested():
    """Measure the accuracy on `meter` after each of two rounds of 50 suggested labels."""
    simulations = run_first_round("meter, 50 suggested", load_npz_dataset("meter"), "images", 50)
    for simulation in simulations:
        simulation.acquire_labels(50, "--run", simulation.run.directory)
    print_percentages("meter, 50 more", [simulation.train_model() for simulation in simulations])


def measure_meter_random():
    """Measure the accuracy on `meter` with 100 random labels."""
    run_first_round("meter, 100 random", load_npz_dataset("meter"), "images", 100, "--random")


def copy_without_labels(collection, directory):
    """Copy the image files into one directory, named by index, and return it."""
    directory.mkdir()
    for index in range(len(collection)):
        path = collection.get_path(index)
        shutil.copy(path, directory / f"{index:06}{path.suffix}")
    return directory


def embed_like_app(collection):
    """Return the app's `EncoderSelection` and `EmbeddingGraph` for unlabeled images."""
    unlabeled = replace(collection, labels=[""] * len(collection))
    unlabeled = unlabeled.with_scale(estimate_intensity_scale(unlabeled))
    selection, *_, graph = embed_images(unlabeled, None, is_staged=False)
    return selection, graph


def simulate_app(graph, true_labels, seed, excluded=frozenset(), interval=1):
    """Label the app's queue, and yield its `Predictions` after every `interval` labels.

    The encoder is not selected again. A greater `interval` simulates a user who is faster than the
    predictions.
    """
    torch.manual_seed(seed)
    order, labels = torch.randperm(len(true_labels)).tolist(), [""] * len(true_labels)
    worker = PredictionWorker(LabelSnapshot(0, labels, excluded, order), lambda: graph)
    worker.update()
    while queue := worker.get_queue()[:interval]:
        for index in queue:
            labels[index] = true_labels[index]
        worker.update()
        yield worker.predictions


def select_app_and_random_labels(name, label_count):
    """Return the training images, their kind, and each seed's labeled indices by strategy."""
    collection, label_count = (
        open_collection(get_split_path(name, "train")),
        select_size(label_count, 12),
    )
    (selection, graph), indices = embed_like_app(collection), {"app": [], "random": []}
    for seed in SEEDS:
        steps = simulate_app(graph, collection.labels, seed)
        predictions = next(step for step in steps if step.label_count == label_count)
        indices["app"].append(graph.indices[predictions.labels >= 0].tolist())
        indices["random"].append(
            np.random.default_rng(seed).permutation(len(collection))[:label_count]
        )
    return collection, selection.kind, indices


def measure_plankton_app():
    """Compare the test accuracy and the classes found on `plankton`, with 150 labels."""
    collection, kind, indices = select_app_and_random_labels("plankton", 150)
    for strategy, index_lists in indices.items():
        accuracies, class_counts = [], []
        for seed, labeled in zip(SEEDS, index_lists, strict=True):
            labels = {int(index): collection.labels[index] for index in labeled}
            with tempfile.TemporaryDirectory() as directory:
                source = copy_without_labels(collection, Path(directory, "images"))
                write_labels(
                    label_path := Path(directory, "labels.csv"), open_collection(source), labels
                )
                run, _ = time_training(
                    f"data={kind}",
                    f"data.path={source}",
                    f"data.label_file={label_path}",
                    f"data.test_path={get_split_path('plankton', 'test')}",
                    f"seed={seed}",
                    "estimate.folds=0",
                )
            accuracies.append(run.summary["test_accuracy"])
            class_counts.append(len(set(labels.values())))
        print_percentages(f"plankton, {strategy}, with {class_counts} classes", accuracies)


def measure_solar_cells_app():
    """Count the defects, which are the smaller class of `solar_cells`, among 60 labels."""
    collection, _, indices = select_app_and_random_labels("solar_cells", 60)
    labels = np.array(collection.labels)
    is_defect = labels == min(set(labels), key=collection.labels.count)
    for strategy, index_lists in indices.items():
        print(f"solar_cells, {strategy}: {[int(is_defect[x].sum()) for x in index_lists]} defects")
    print(f"solar_cells, expected at random: {len(indices['app'][0]) * is_defect.mean():.1f}")


if __name__ == "__main__":
    run_benchmarks(
        measure_mnist_suggested,
        measure_mnist_random,
        measure_meter_suggested,
        measure_meter_random,
        measure_plankton_app,
        measure_solar_cells_app,
    )
