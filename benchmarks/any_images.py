"""Accuracy and time on other data sets, with only a path as input: any_images.py [FUNCTION…]."""

import json
import os
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
import paper
from harness import (
    CACHE_DIRECTORY,
    SSL_MNIST,
    add_smoke_overrides,
    get_accuracies,
    limit_cases,
    print_percentages,
    run_benchmarks,
    select_size,
    time_process,
    train_seeds,
)
from PIL import Image
from real_data import (
    LABEL_COUNTS,
    SPLITS,
    LabeledImages,
    get_split_path,
    load_mnist,
    load_npz_dataset,
    read_labels,
    train_on_dataset,
)

from ssl_mnist.base.startup import configure_allocator
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.io.image_array import to_rgb_image
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.pipeline.model_selection import select_model
from ssl_mnist.pipeline.stages import read_split

PROBE_COMMAND = sys.executable, Path(__file__).with_name("probe.py")
KINDS = "glyphs", "images", "photos"


def compare_data_kinds():
    """Compare each kind with its supervised baseline, reusing the runs of `data=auto`."""
    for name, kind in limit_cases(product(LABEL_COUNTS, KINDS)):
        overrides, runs = (f"data={kind}", "estimate.folds=0"), train_on_dataset(name)
        if kind == "photos" and name in ("sudoku", "meter", "bangla"):
            overrides += ("features=backbone",)  # both encoders take ten minutes on these
        if {run.summary["kind"] for run in runs} != {kind}:
            runs = train_on_dataset(name, *overrides)
        print_percentages(f"{name} as {kind}", get_accuracies(runs))
        baseline_runs = train_on_dataset(name, *overrides, "method=supervised")
        print_percentages(f"{name} as {kind}, supervised", get_accuracies(baseline_runs))


def measure_fashion_backbone():
    """Measure the accuracy of the pretrained backbone on Fashion-MNIST."""
    subset = slice(select_size(None, 60))
    train, test = (split.take_subset(subset) for split in load_mnist("FashionMNIST"))
    train_path, test_path = train.save_npz("fashion_train"), test.save_npz("fashion_test")
    paths = f"data.path={train_path}", f"data.test_path={test_path}"
    overrides = "data=photos", "features=backbone", *paths, f"labels={select_size(100, 20)}"
    for method in limit_cases(["self_training", "supervised"]):
        runs = train_seeds(*overrides, f"method={method}")
        print_percentages(f"Fashion-MNIST as photos, {method}", get_accuracies(runs))


def time_model_selection():
    """Time model selection with an empty embedding cache. Requires an idle machine."""
    configure_allocator()
    for name, label_count in limit_cases(LABEL_COUNTS.items()):
        path = get_split_path(name, "train")
        overrides = ConfigOverrides.from_arguments([f"data.path={path}", f"labels={label_count}"])
        train = read_split(config := overrides.compose_config()).train
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, SSL_MNIST_CACHE=cache):
            start = time.perf_counter()
            reason = select_model(overrides, config, train).reason
            print(f"{name}, {time.perf_counter() - start:.1f} s: {reason}", flush=True)


def compare_with_probe():
    """Time training and prediction against probe.py, uncached. Requires an idle machine."""
    for name in limit_cases(["eurosat", "flowers"]):
        paths = [get_split_path(name, split) for split in SPLITS]
        directories = [run.directory for run in train_on_dataset(name)]
        probe = time_process(*PROBE_COMMAND, *paths, *directories)
        print_percentages(f"{name}, probe in {probe.seconds:.0f} s", json.loads(probe.output))
        overrides = add_smoke_overrides(f"data.path={paths[0]}", f"labels={LABEL_COUNTS[name]}")
        with tempfile.TemporaryDirectory() as directory:
            run = f"{directory}/run"
            seconds = sum(
                time_process(*SSL_MNIST, *command, SSL_MNIST_CACHE=directory).seconds
                for command in (
                    ["train", *overrides, f"hydra.run.dir={run}"],
                    ["predict", run, *paths],
                )
            )
        print(f"{name}, ssl-mnist in {seconds:.0f} s: {seconds / probe.seconds:.2f}× the probe's")


def measure_tint_accuracy():
    """Measure the accuracy on three classes that differ only in color, or only in brightness."""
    image_count = select_size(600, 60)
    datasets, labels = load_mnist(), np.arange(image_count) % 3
    tints = {
        "color": [(1, 0.3, 0.3), (0.3, 1, 0.3), (0.3, 0.3, 1)],
        "brightness": [(0.4, 0.4, 0.4), (0.7, 0.7, 0.7), (1, 1, 1)],
    }
    for name, tint in limit_cases(tints.items()):
        paths = []
        for split, dataset in zip(SPLITS, datasets, strict=True):
            images = dataset.images[:image_count, ..., None] * np.array(tint)[labels, None, None]
            paths.append(LabeledImages(images.astype(np.uint8), labels).save_npz(f"{name}_{split}"))
        runs = train_seeds(f"data.path={paths[0]}", f"data.test_path={paths[1]}", "labels=30")
        print_percentages(f"classes that differ only in {name}", get_accuracies(runs))


def measure_paper_accuracy():
    """Evaluate the default MNIST run on 2,000 test digits per scene, and on printed digits."""
    runs, test = train_seeds(), load_mnist()[1].take_subset(slice(None, None, 5))

    def print_accuracy(name, path, labels):
        print_percentages(
            name, [(run.predict(path)["label"] == labels.astype(str)).mean() for run in runs]
        )

    for scene, render_scene in limit_cases(paper.SCENES.items()):
        (directory := CACHE_DIRECTORY / scene).mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(1)
        for index, image in enumerate(test.images):
            (directory / f"{index:05}.jpg").write_bytes(render_scene(image, rng))
        print_accuracy(scene, directory, test.labels)
    cells = load_npz_dataset("sudoku")[1]
    digits = cells.take_subset(np.flatnonzero(cells.labels > 0))
    print_accuracy("sudoku digits", digits.save_npz("printed"), digits.labels)


def compare_raw_export():
    """Compare the accuracy of `export --raw` under ONNX Runtime with that of the run."""
    model_path = CACHE_DIRECTORY / "raw.onnx"
    for name in limit_cases(["bangla", "meter", "eurosat"]):
        run, path = train_on_dataset(name)[0], get_split_path(name, "test")
        export = time_process(*SSL_MNIST, "export", run.directory, "--raw", "--output", model_path)
        session = onnxruntime.InferenceSession(model_path)
        classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
        images = (np.asarray(to_rgb_image(image)) for image in open_collection(path).read_images())
        outputs = (session.run(None, {"picture": image})[0] for image in images)
        accuracy = (read_labels(path) == [classes[output.argmax()] for output in outputs]).mean()
        print(
            f"{name}: {accuracy:.2%} by ONNX, {run.summary['test_accuracy']:.2%} by predict; "
            f"export took {export.seconds:.0f} s"
        )


def measure_photo_scaling():
    """Measure time and memory on EuroSAT, and on ten rotated and darkened copies of each tile."""
    tiles = sorted(get_split_path("eurosat", "train").glob("*/*"))
    for copy_count in limit_cases([1, 10]):
        with tempfile.TemporaryDirectory() as directory:
            for tile, index in product(tiles, range(copy_count)):
                path = Path(directory, "tiles", tile.parent.name, f"{index}{tile.name}")
                path.parent.mkdir(parents=True, exist_ok=True)
                image = Image.open(tile).rotate(90 * index)
                image.point(lambda level, offset=index: level - offset).save(path)
            paths = f"data.path={directory}/tiles", f"hydra.run.dir={directory}/run"
            arguments = add_smoke_overrides(
                "data=photos", "features=backbone", f"labels={LABEL_COUNTS['eurosat']}", *paths
            )
            result = time_process(*SSL_MNIST, "train", *arguments, SSL_MNIST_CACHE=directory)
        tile_count = copy_count * len(tiles)
        print(f"{tile_count:,} tiles: {result.seconds:.0f} s, {result.gigabytes:.2f} GB")


if __name__ == "__main__":
    run_benchmarks(
        compare_data_kinds,
        measure_fashion_backbone,
        time_model_selection,
        compare_with_probe,
        measure_tint_accuracy,
        measure_paper_accuracy,
        compare_raw_export,
        measure_photo_scaling,
    )
