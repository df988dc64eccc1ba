"""Accuracy beside the linear probe, on the thirteen data sets: accuracy.py [CASE…] [DATASET…].

The cases are those of `CASES`, and all of them run by default. Runs and embeddings are cached.
"""

import sys
from typing import NamedTuple

import numpy as np
import probe
import torch
from harness import CACHE_DIRECTORY, SEEDS, add_smoke_overrides, limit_cases, print_percentages
from real_data import LABEL_COUNTS, SPLITS, embed_for_probe, get_split_path, read_labels
from sklearn.metrics import balanced_accuracy_score

from ssl_mnist.base.startup import configure_allocator
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.data.sources import Source, load_source
from ssl_mnist.ensemble.class_names import build_name_classifier
from ssl_mnist.pipeline.run import run_pipeline

RATIO_DATASETS = ["flowers", "pets", "blood_cells", "plankton", "solar_cells", "cifar100"]
RANDOM = "data.label_sampling=random"
CASES = {  # the data sets, and the settings beyond the paths and the label count
    "even": (list(LABEL_COUNTS), []),
    "random": (RATIO_DATASETS, ["data=photos", RANDOM]),
    "random_others": ([name for name in LABEL_COUNTS if name not in RATIO_DATASETS], [RANDOM]),
    "numbers": (RATIO_DATASETS, ["data=photos"]),  # with the classes renamed to their indices
    "fast": (RATIO_DATASETS, ["data=photos", "experiment=fast"]),
    "forty": (["eurosat"], ["labels=40"]),
}
ZERO_SHOT_DATASETS = ["flowers", "pets", "cifar100"]


class Outcome(NamedTuple):
    """One run's predictions on the test set, with its own assessment."""

    probabilities: torch.Tensor
    ood_scores: torch.Tensor
    labels: torch.Tensor
    labeled_indices: list[int]
    kind: str
    interval: tuple[float, float] | None
    issue_count: int
    zero_shot_accuracy: float | None

    @property
    def accuracy(self):
        return float((self.probabilities.argmax(1) == self.labels).float().mean())


def train_case(name, case, seed):
    """Return the cached `Outcome` of one run, trained in this process."""
    if (path := CACHE_DIRECTORY / f"{name}_{case}_{seed}.pt").exists():
        return Outcome(**torch.load(path))
    settings = {"data.path": get_split_path(name, "train"), "labels": LABEL_COUNTS[name]}
    settings |= {"data.test_path": get_split_path(name, "test"), "seed": seed}
    extra = CASES[case][1] if case in CASES else ["data=photos", "labels=all"]
    settings |= {"trainer.enable_progress_bar": False} | dict(x.split("=") for x in extra)
    arguments = add_smoke_overrides(*(f"{key}={value}" for key, value in settings.items()))
    overrides = ConfigOverrides.from_arguments(arguments)
    source = load_source((config := overrides.compose_config()).data)
    if case == "numbers":
        source = Source(
            *(x and x._replace(classes=list(map(str, range(len(x.classes))))) for x in source)
        )
    if case == "names":
        unlabeled = source.train._replace(labels=torch.full_like(source.train.labels, -1))
        source = source._replace(train=unlabeled)
    result = run_pipeline(overrides, config, source=source)
    (classifier, estimate, _, issues, _), split = result.assessment, result.split
    test, zero_shot_accuracy = split.source.test, None
    if case not in CASES:
        names = build_name_classifier(classifier.encoder.compute_text_weights, classifier.classes)
        predictions = names.predict_classes(classifier.prepare_inputs(test.images))
        zero_shot_accuracy = float((predictions == test.labels).float().mean())
    outcome = Outcome(
        *classifier.predict_images(test.images),
        test.labels,
        split.train.labeled_indices.tolist(),
        result.kind,
        estimate and estimate.interval,
        len(issues),
        zero_shot_accuracy,
    )
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    torch.save(outcome._asdict(), path)
    return outcome


def score_probe(name, indices):
    """Return the probe's accuracy and mean recall, given the labeled images' indices."""
    train_labels, labels = (read_labels(get_split_path(name, split)) for split in SPLITS)
    model = probe.fit_probe(embed_for_probe(name, "train", indices), train_labels[indices])
    predictions = model.predict(embed_for_probe(name, "test", range(len(labels))))
    return (predictions == labels).mean(), balanced_accuracy_score(labels, predictions)


def compare_with_probe(name, case):
    """Print a case's accuracy and mean recall beside the probe's, and return the error ratio."""
    outcomes = [train_case(name, case, seed) for seed in SEEDS]
    accuracies = [outcome.accuracy for outcome in outcomes]
    recalls = [balanced_accuracy_score(x.labels, x.probabilities.argmax(1)) for x in outcomes]
    print_percentages(f"{name}, {case}, as {[x.kind for x in outcomes]}", accuracies)
    baseline, baseline_recalls = zip(
        *(score_probe(name, x.labeled_indices) for x in outcomes), strict=True
    )
    print_percentages("  the probe", baseline)
    ratio, labels = (1 - np.mean(accuracies)) / (1 - np.mean(baseline)), outcomes[0].labels
    majority = labels.bincount().max() / len(labels)
    print(
        f"  error ratio {ratio:.2f}; mean recall {np.mean(recalls):.1%} against "
        f"{np.mean(baseline_recalls):.1%}; majority class {majority:.1%}"
    )
    return ratio


def main(arguments):
    configure_allocator()
    cases = [case for case in [*CASES, "names"] if case in arguments] or [*CASES, "names"]
    selected = [name for name in LABEL_COUNTS if name in arguments] or LABEL_COUNTS
    for case in (case for case in cases if case in CASES):
        names = limit_cases(name for name in CASES[case][0] if name in selected)
        ratios = {name: compare_with_probe(name, case) for name in names}
        if logs := [np.log(ratios[name]) for name in RATIO_DATASETS if name in ratios]:
            print(f"{case}: geometric mean of {len(logs)} ratios: {np.exp(np.mean(logs)):.3f}")
    for name in limit_cases(x for x in ZERO_SHOT_DATASETS if "names" in cases and x in selected):
        outcomes = [train_case(name, "names", seed) for seed in SEEDS]
        print_percentages(f"{name}, names alone", [outcome.accuracy for outcome in outcomes])
        print_percentages("  plain zero-shot", [outcomes[0].zero_shot_accuracy])


if __name__ == "__main__":
    main(sys.argv[1:])
