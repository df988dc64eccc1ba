"""The pipeline's invariants: determinism, no label leakage, and the fallback method."""

import json

import numpy as np
import pytest
import torch

import ssl_mnist
from ssl_mnist.data import sources, splits
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.methods.terms.teacher_labels import TeacherLabels
from ssl_mnist.models.classifier import ClassifierModule

SHORT_RUN = ("data=mnist_5k", "unlabeled=400", "steps=9")


@pytest.fixture(scope="module")
def short_run(train):
    return train(*SHORT_RUN)


@pytest.fixture
def noise_path(tmp_path):
    images = np.random.default_rng(0).integers(0, 255, (300, 12, 12))
    np.savez(tmp_path / "noise", images=images, labels=np.arange(300) % 5)
    return tmp_path / "noise.npz"


def test_seed_determines_the_weights(train, short_run):
    assert torch.equal(train(*SHORT_RUN).weights, short_run.weights)
    assert not torch.equal(train(*SHORT_RUN, "seed=1").weights, short_run.weights)


def test_hidden_labels_and_test_set_do_not_affect_weights(train, short_run, digits, monkeypatch):
    indices = torch.tensor(json.loads((short_run.directory / "labeled_indices.json").read_text()))
    scrambled_labels = digits.train.labels.roll(777)
    scrambled_labels[indices] = digits.train.labels[indices]
    source = sources.Source(
        ImageSet(digits.train.images[:, None], scrambled_labels, digits.classes),
        ImageSet(255 - digits.test.images[:300, None], digits.test.labels[-300:], digits.classes),
    )
    monkeypatch.setattr(sources, "load_mnist_5k", lambda: source)
    monkeypatch.setattr(splits, "sample_labeled_indices", lambda *_: indices)
    run = train(*SHORT_RUN)
    assert run.read_scalars("val/graph_accuracy") != short_run.read_scalars("val/graph_accuracy")
    assert run.summary["test_size"] == 300
    assert torch.equal(run.weights, short_run.weights)


def test_validation_labels_do_not_affect_weights(train, small_dataset):
    overrides = *small_dataset, "model=dense", "steps=4"
    run = train(*overrides, small_dataset[2].replace("test_path", "val_path"))
    assert torch.equal(run.weights, train(*overrides).weights)
    assert run.read_scalars("val/accuracy") == [(4, pytest.approx(run.summary["test_accuracy"]))]


def test_labeled_training_images_are_excluded_from_the_test_set(train, small_dataset):
    test_path = small_dataset[1].replace("data.path", "data.test_path")
    run = train(*small_dataset, test_path, "steps=1", "model=dense")
    assert run.summary["test_size"] == 400 - 50 and "50 test images" in run.outcome.out


def test_classes_are_listed_and_split_directories_are_used(train, write_images, tmp_path):
    names = {0: "training_set/o/0", 1: "training_set/o/1", 400: "training_set/l/0"}
    names |= {2: "training_set/no_label/0", 3: "test_set/o/0", 800: "test_set/z/0"}
    write_images(tmp_path, {index: f"{name}.png" for index, name in names.items()})
    run = train("data=glyphs", f"data.path={tmp_path}", "steps=2", "model=dense")
    expected = "Classes, with their label counts: l (1), o (2). Unlabeled: 1."
    assert run.outcome.out.startswith(expected)
    assert (run.summary["test_size"], run.summary["unknown_classes"]) == (2, ["z"])
    assert run.summary["test_accuracy"] <= 0.5


def test_multiple_paths_are_concatenated(train, small_dataset, write_images, tmp_path):
    write_images(tmp_path / "more (1)", {1: "a.png", 2: "b.png"})
    paths = f"data.path=[{small_dataset[1].partition('=')[2]},{tmp_path}/more (1)]"
    assert train("data=glyphs", paths, "labels=50", "steps=1").summary["unlabeled"] == 352


@pytest.mark.parametrize("kind", ["glyphs", "images"])
def test_blank_and_duplicate_images_give_finite_weights(train, digits, tmp_path, kind):
    images = np.concatenate([np.zeros((20, 28, 28)), digits.train.images[[0, 500] * 10].numpy()])
    np.savez(tmp_path / "set", images=images, labels=[-1] * 36 + [0, 1] * 2)
    run = train(f"data={kind}", f"data.path={tmp_path}/set.npz", "steps=6")
    assert run.weights.isfinite().all()


def test_failed_propagation_falls_back_to_the_teacher_and_reloads_with_it(train, noise_path):
    run = train("data=glyphs", f"data.path={noise_path}", "labels=50", "steps=4")
    assert (run.summary["method"], run.summary["pseudo_labels"]) == ("self_training", "teacher")
    assert "from the teacher" in run.outcome.out
    module = ClassifierModule.load_from_checkpoint(run.directory / "checkpoints/last.ckpt")
    assert (module.config.method.name, module.method.config.name) == ("self_training", "teacher")
    assert type(module.method.terms["pseudo_label"]) is TeacherLabels


def test_pixel_graph_changes_probabilities_and_few_predictions(small_dataset):
    overrides = *small_dataset, "unlabeled=150", "data.graph.refinements=[{rounds:0}]"
    trainings = (
        ssl_mnist.build(*overrides, f"method.propagation.pixel_graph={value}")
        for value in ("false", "true")
    )
    single, combined = (datamodule.data.propagated_probabilities for _, datamodule in trainings)
    assert not torch.allclose(single, combined)
    assert (single.argmax(1) == combined.argmax(1)).float().mean() > 0.8


def test_run_on_noise_warns_and_has_low_confidence(train, run_command, tmp_path):
    images = np.random.default_rng(0).integers(0, 255, (200, 12, 12))
    np.savez(tmp_path / "noise", images=images, labels=np.arange(200) % 4)
    run = train("data=images", f"data.path={tmp_path}/noise.npz", "labels=80", "steps=30")
    low, high = run.summary["estimated_interval"]
    assert "reaches the majority-class baseline" in run.outcome.out and low < 0.25 < high
    rows = run_command("predict", run.directory, tmp_path / "noise.npz").out.splitlines()[1:]
    assert np.median([float(row.split(",")[2]) for row in rows if row.endswith(",model")]) < 0.5
