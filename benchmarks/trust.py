"""Calibration, the accuracy estimate, OOD detection and label issues: trust.py [FUNCTION…]."""

import csv
from itertools import islice

import numpy as np
import paper
from harness import (
    CACHE_DIRECTORY,
    SEEDS,
    limit_cases,
    print_percentages,
    run_benchmarks,
    select_size,
    train_seeds,
)
from PIL import Image, ImageDraw
from real_data import (
    LABEL_COUNTS,
    LABELS_PER_CLASS,
    SPLITS,
    LabeledImages,
    get_split_path,
    load_mnist,
    load_npz_dataset,
    read_labels,
    sample_labels,
    train_on_dataset,
)

from ssl_mnist.io.inputs import open_collection


def compute_calibration_error(confidence, is_correct):
    """Return the expected calibration error, over 15 bins of equal width."""
    bins = np.minimum((confidence * 15).astype(int), 14)
    return np.abs(np.bincount(bins, confidence - is_correct)).sum() / len(is_correct)


def print_metrics(name, metrics_by_seed):
    """Print each metric over the seeds, from one dictionary of metrics per seed."""
    for metric in metrics_by_seed[0]:
        print_percentages(f"{name}, {metric}", [metrics[metric] for metrics in metrics_by_seed])


def measure_calibration():
    """Compare each run's confidences and estimated accuracy with its test accuracy."""
    cases = [*([name] for name in LABEL_COUNTS), ["flowers", "data=images"]]
    for name, *overrides in limit_cases(cases):
        test_path, metrics_by_seed = get_split_path(name, "test"), []
        for run in train_on_dataset(name, *overrides):
            columns, (low, high) = run.predict(test_path), run.summary["estimated_interval"]
            is_correct = columns["label"] == read_labels(test_path)
            accepted = is_correct[columns["confidence"] >= 0.99]
            metrics = {
                "accuracy": is_correct.mean(),
                "estimated accuracy": run.summary["estimated_accuracy"],
                "interval coverage": low <= is_correct.mean() <= high,
                "interval width": high - low,
                "calibration error": compute_calibration_error(columns["confidence"], is_correct),
                "flagged as unusual": columns["unusual"].mean(),
                "coverage at 0.99": len(accepted) / len(is_correct),
                "selective accuracy at 0.99": accepted.mean() if len(accepted) else 1.0,
            }
            metrics_by_seed.append(metrics)
        print_metrics(" ".join([name, *overrides]), metrics_by_seed)


def train_with_labels(name, pool_path, labels_by_seed):
    """Return one run per seed, each with a label file of that seed's labels other than −1."""
    file_names = open_collection(pool_path).names
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)

    def write_label_file(seed):
        labels, path = labels_by_seed[seed], CACHE_DIRECTORY / f"{name}{seed}.csv"
        rows = (f"{file_names[index]},{labels[index]}\n" for index in np.flatnonzero(labels >= 0))
        path.write_text("file,label\n" + "".join(rows))
        return f"data.label_file={path}"

    return train_seeds(f"data.path={pool_path}", write_label_file)


def read_class_indices(path):
    """Return each image's class as an index into the sorted class names."""
    return np.unique(read_labels(path), return_inverse=True)[1]


def evaluate_ood_detection(name, paths, labels_by_seed, min_confidence):
    """Train with `LABELS_PER_CLASS`, and print OOD detection and selective prediction metrics.

    Args:
        name: The name to print, and the prefix of the label files.
        paths: The paths of the pool and of the test images.
        labels_by_seed: For each seed, the true labels of the pool and of the test images, with −1
            for out-of-distribution images.
        min_confidence: The confidence threshold for accepting a prediction.
    """
    train_labels = [
        sample_labels(labels_by_seed[seed][0], LABELS_PER_CLASS, seed) for seed in SEEDS
    ]
    runs, metrics_by_seed = train_with_labels(name, paths[0], train_labels), []
    for run, (_, labels) in zip(runs, labels_by_seed, strict=True):
        columns, is_ood = run.predict(paths[1]), labels < 0
        is_correct = columns["label"].astype(int) == labels
        is_accepted = columns["confidence"] >= min_confidence
        metrics = {
            "OOD flagged": columns["unusual"][is_ood].mean(),
            "in-distribution flagged": columns["unusual"][~is_ood].mean(),
            f"selective accuracy at {min_confidence}": is_correct[is_accepted].mean(),
            f"in-distribution coverage at {min_confidence}": is_accepted[~is_ood].mean(),
        }
        metrics_by_seed.append(metrics)
    print_metrics(name, metrics_by_seed)


def measure_unlabeled_classes():
    """Measure the detection of two classes, chosen by the seed, that have no labels."""
    train, test = load_mnist()
    mnist_paths = train.limit_classes([500] * 10).save_npz("5000"), test.save_npz("test")
    cases = [
        ("bangla", [get_split_path("bangla", split) for split in SPLITS], 0.99),
        ("digits", mnist_paths, 0.99),
        ("eurosat", [get_split_path("eurosat", split) for split in SPLITS], 0.95),
    ]

    def mask_class_pair(path, seed):
        labels = read_class_indices(path)
        pair = np.random.default_rng(seed).choice(10, 2, replace=False)
        return np.where(np.isin(labels, pair), -1, labels)

    for name, paths, min_confidence in limit_cases(cases):
        labels_by_seed = [[mask_class_pair(path, seed) for path in paths] for seed in SEEDS]
        evaluate_ood_detection(name, paths, labels_by_seed, min_confidence)


def generate_outliers(images, rng):
    """Yield, cyclically, a blank image, a meter wheel between two digits, and a random polyline."""
    height, width = images.shape[1:]
    while True:
        yield rng.normal(rng.uniform(60, 220), rng.uniform(1, 5), (height, width))
        yield np.roll(images[rng.integers(len(images))], height // 2, 0)
        canvas = Image.new("L", (width, height), int(rng.uniform(150, 230)))
        points = (rng.random((6, 2)) * (width, height)).ravel().tolist()
        ImageDraw.Draw(canvas).line(points, int(rng.uniform(10, 90)), 2)
        yield canvas + rng.normal(0, 3, (height, width))


def measure_synthetic_outliers():
    """Measure the detection of synthetic outliers that make up 10% of `meter`."""
    paths, split_labels, rng = [], [], np.random.default_rng(1)
    for split, (images, labels) in zip(SPLITS, load_npz_dataset("meter"), strict=True):
        outliers = np.stack(list(islice(generate_outliers(images, rng), len(images) // 9)))
        dataset = LabeledImages(
            np.concatenate([images, outliers.clip(0, 255).astype(np.uint8)]),
            np.concatenate([labels, np.full(len(outliers), -1)]),
        )
        paths.append(dataset.save_npz(f"outliers_{split}"))
        split_labels.append(dataset.labels)
    evaluate_ood_detection("outliers", paths, [split_labels] * len(SEEDS), 0.95)


def measure_blank_paper():
    """Measure the fraction of blank pages that the default MNIST run flags as unusual."""
    (directory := CACHE_DIRECTORY / "blank").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1)
    for index in range(select_size(500, 20)):
        (directory / f"{index}.jpg").write_bytes(paper.render_blank(rng))
    print_percentages(
        "blank paper flagged", [run.predict(directory)["unusual"].mean() for run in train_seeds()]
    )


def measure_small_classes():
    """Compare per-class recall with the supervised baseline's, when classes have few images."""
    train, test = load_mnist()
    test_path = test.save_npz("test")
    cases = [("a class of 3 images", [300] * 9 + [3], 93), ("200 images", [20] * 10, 10)]
    for name, counts, label_count in limit_cases(cases):
        pool_path, recalls = train.limit_classes(counts).save_npz(name), []
        overrides = "data=glyphs", f"data.path={pool_path}", f"labels={label_count}"
        for method in "self_training", "supervised":
            runs = train_seeds(*overrides, f"method={method}", "estimate.folds=0")
            predictions = np.array([run.predict(test_path)["label"] for run in runs])
            correct_fraction = (predictions == test.labels.astype(str)).mean(0)
            recalls.append(np.bincount(test.labels, correct_fraction) / np.bincount(test.labels))
        differences = (100 * np.subtract(*recalls)).round()
        print(f"{name}: recall minus the supervised baseline's, by class: {differences}")


def measure_label_issues():
    """Corrupt 5 of 100 labels, and count the true and false positives in suspect_labels.csv."""
    for name in limit_cases(["bangla", "meter", "eurosat"]):
        pool_path, labels_by_seed, corrupted_by_seed = get_split_path(name, "train"), [], []
        for seed in SEEDS:
            labels = sample_labels(read_class_indices(pool_path), LABELS_PER_CLASS, seed)
            rng = np.random.default_rng(seed)
            indices = rng.choice(np.flatnonzero(labels >= 0), 5, replace=False)
            labels[indices] = (labels[indices] + rng.integers(1, 10, 5)) % 10
            labels_by_seed.append(labels)
            corrupted_by_seed.append(set(np.array(open_collection(pool_path).names)[indices]))
        runs = train_with_labels(f"corrupted_{name}", pool_path, labels_by_seed)
        for run, corrupted in zip(runs, corrupted_by_seed, strict=True):
            lines = (run.directory / "suspect_labels.csv").read_text("utf-8-sig").splitlines()
            flagged = {row["file"] for row in csv.DictReader(lines)}
            detected, false_positives = flagged & corrupted, flagged - corrupted
            print(f"{name}: {len(detected)} of 5 detected, {len(false_positives)} false positives")


if __name__ == "__main__":
    run_benchmarks(
        measure_calibration,
        measure_unlabeled_classes,
        measure_synthetic_outliers,
        measure_blank_paper,
        measure_small_classes,
        measure_label_issues,
    )
