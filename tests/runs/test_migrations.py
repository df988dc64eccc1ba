"""Stored runs of each format. probabilities.json holds the predictions of those versions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import ssl_mnist
from ssl_mnist.base.errors import UserError
from ssl_mnist.config import FORMAT_VERSION
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.models.base import AutoencoderModule
from ssl_mnist.runs import Run

STORED = Path(__file__).parents[1] / "stored"
PROBABILITIES = json.loads((STORED / "probabilities.json").read_text())
# The models without `model.bottleneck`: 4 maps of 4×4, and the embeddings' 32 components.
LATENT_SIZES = {"format_1_mirror": 64, "format_2_photos": 32}


@pytest.fixture(autouse=True)
def stored_backbone(monkeypatch):
    monkeypatch.setenv("SSL_MNIST_BACKBONE", str(STORED / "backbone"))
    # The stored probabilities come from a CPU in fp32.
    monkeypatch.setattr("ssl_mnist.embeddings.pretrained.choose_accelerator", lambda: "cpu")
    monkeypatch.setattr("ssl_mnist.embeddings.pretrained.choose_precision", lambda _: "32-true")


@pytest.mark.parametrize("name", PROBABILITIES)
def test_estimator_reproduces_stored_probabilities(name, digits):
    estimator = ssl_mnist.load(STORED / name / "checkpoints/last.ckpt")  # some are unfinished
    actual = estimator.predict_proba(digits.test.images[::50].numpy())
    assert actual == pytest.approx(np.array(PROBABILITIES[name]), abs=2e-3)


@pytest.mark.parametrize("name", PROBABILITIES)
def test_lightning_module_reproduces_stored_predictions(name, digits):
    checkpoint_path = STORED / name / "checkpoints/last.ckpt"
    module = AutoencoderModule.load_from_checkpoint(checkpoint_path)
    settings = yaml.safe_load((STORED / name / "config.yaml").read_text())["model"]
    assert module.network.latent_size == (LATENT_SIZES.get(name) or settings["bottleneck"])
    images = ssl_mnist.load(checkpoint_path).prepare(digits.test.images[::50].numpy())
    predictions = module(torch.tensor(images)).argmax(1)
    assert predictions.tolist() == np.argmax(PROBABILITIES[name], 1).tolist()


@pytest.mark.parametrize("name", ["format_1", "format_1_kmeans", "format_2"])
def test_evaluate_and_report_reproduce_stored_accuracy(name, run_command, tmp_path):
    accuracy = json.loads((STORED / name / "summary.json").read_text())["test_accuracy"]
    assert json.loads(run_command("evaluate", STORED / name, "--json").out)["accuracy"] == accuracy
    assert f"{100 * accuracy:.2f}" in run_command("report", STORED / name, "--output", tmp_path).out


@pytest.mark.parametrize(
    ("name", "uninterrupted_name"),
    [("format_1_unfinished", "format_1_conv"), ("format_2_unfinished", "format_2_unbroken")],
)
def test_unfinished_run_resumes(name, uninterrupted_name, run_command, open_run, tmp_path):
    """The tolerances allow for the rounding of another processor."""
    run = open_run(shutil.copytree(STORED / name, tmp_path / "run"))
    expected, initial_weights = open_run(STORED / uninterrupted_name), run.weights
    result = run_command("train", f"resume={run.directory}")
    assert result.code == 0, result.err
    assert run.summary["format_version"] == run.checkpoint["format_version"] == FORMAT_VERSION
    assert [step for step, _ in run.read_scalars("train/loss")] == [1, 50, 60]
    accuracy = expected.summary["test_accuracy"]
    assert run.summary["test_accuracy"] == pytest.approx(accuracy, abs=0.03)
    error, initial_error = (
        (x - expected.weights).abs().median() for x in (run.weights, initial_weights)
    )
    assert error < 2e-3 and error < initial_error / 5


@pytest.mark.parametrize("name", ["format_1", "format_1_conv", "format_2"])
def test_stored_digests_match_exactly_the_labeled_images(name, digits):
    index = Run(STORED / name).read_provenance().labeled_images
    assert (index.digest_function == "compute_gray_digests") == name.startswith("format_1")
    train, test = (
        ImageSet(split.images[:, None], split.labels, digits.classes)
        for split in (digits.train, digits.test)
    )
    expected = json.loads((STORED / name / "labeled_indices.json").read_text())
    assert index.find_matches(train).nonzero()[:, 0].tolist() == sorted(expected)
    assert not index.find_matches(test).any()


def test_stored_scale_and_signatures_apply_to_new_input(digits, run_command, tmp_path):
    """The run was trained on every tenth digit, as 12 bits in uint16, with 50 labels."""
    images, labels = digits.train.images[::10].numpy(), digits.train.labels[::10].numpy()
    np.savez(tmp_path / "8_bit.npz", images=images, labels=labels)
    result = run_command("evaluate", STORED / "format_3", tmp_path / "8_bit.npz", "--json")
    assert json.loads(result.out)["left_out"] == 50
    estimator = ssl_mnist.load(STORED / "format_3")
    deep_images = np.round(images * (4095 / 255)).astype(np.uint16)
    assert estimator.prepare(deep_images) == pytest.approx(estimator.prepare(images), abs=0.01)


def test_newer_format_is_rejected(trained_run, tmp_path):
    run, newer = Run(shutil.copytree(trained_run.directory, tmp_path / "run")), FORMAT_VERSION + 1
    change = {"format_version": newer}
    run.config_path.write_text(yaml.safe_dump(yaml.safe_load(run.config_path.read_text()) | change))
    run.summary_path.write_text(json.dumps(trained_run.summary | change))
    torch.save(trained_run.checkpoint | change, run.checkpoint_path)
    for read in run.read_config, run.read_summary, run.read_checkpoint:
        with pytest.raises(UserError, match=f"format_version={newer} .* Upgrade ssl-mnist"):
            read()
