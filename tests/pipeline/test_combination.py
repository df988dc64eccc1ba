"""Runs that combine two tiny encoders, the class names and a trained network."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import ssl_mnist
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.embeddings.clip import ClipEncoder
from ssl_mnist.ensemble.class_names import format_prompt

TINY_SIZES = "backbone.image_size=32", "steps=10"


@pytest.fixture
def overrides(tiny_clip, color_dataset):
    return *tiny_clip, *TINY_SIZES, f"data.path={color_dataset}"


@pytest.fixture
def aligned_texts(monkeypatch, color_dataset):
    """Make each color's name embed as one of its images does, which random weights cannot."""

    def embed_texts(encoder, texts):
        files = {format_prompt(x.name): x / "0.png" for x in (color_dataset / "test").iterdir()}
        images = [np.array(Image.open(files[text]).resize((224, 224))) for text in texts]
        pixels = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255
        return F.normalize(encoder.to_joint_space(encoder.extract_features(pixels)))

    monkeypatch.setattr(ClipEncoder, "embed_texts", embed_texts)


def assert_export_matches(run, run_command, color_dataset, path):
    assert run_command("export", run.directory, "--output", path).code == 0
    image = np.array(Image.open(color_dataset / "test/blue/1.png"))
    probabilities, novelty = onnxruntime.InferenceSession(path).run(None, {"picture": image})
    model = ssl_mnist.load(run.directory)
    assert probabilities == pytest.approx(model.predict_proba([image]), abs=0.02)
    assert novelty == pytest.approx(model.novelty([image]), abs=0.1)


def test_both_encoders_and_the_names_are_combined_and_exported(
    train, overrides, aligned_texts, run_command, color_dataset, tmp_path
):
    run = train("data=photos", *overrides, "labels=15")
    weights = run.summary["candidate_weights"]
    assert {"class names", "regression on clip output", "regression on backbone tokens"} < {
        *weights
    }
    assert sum(weights.values()) == pytest.approx(1) and run.summary["test_accuracy"] == 1
    assert run.summary["estimated_recall"] == {"blue": 1, "green": 1, "red": 1}
    assert "\ncombined " in run.outcome.out
    assert_export_matches(run, run_command, color_dataset, tmp_path / "model.onnx")


def test_export_of_an_int8_run_is_quantized_too(
    train, tiny_backbone, run_command, color_dataset, tmp_path
):
    settings = *tiny_backbone, *TINY_SIZES, "backbone.quantize=true", "clip.model=null"
    run = train("data=photos", *settings, f"data.path={color_dataset}", "labels=15")
    assert_export_matches(run, run_command, color_dataset, path := tmp_path / "model.onnx")
    assert b"MatMulInteger" in path.read_bytes()


def test_names_alone_classify_and_give_no_estimate(
    train, tiny_clip, aligned_texts, color_dataset, tmp_path, capture_error
):
    (pool := tmp_path / "pool").mkdir()
    for path in color_dataset.glob("train/*/*"):
        shutil.copy(path, pool / f"{path.parent.name[::-1]}{path.name}")
    data = f"data.path={pool}", f"data.test_path={color_dataset}/test"
    settings = *tiny_clip, *TINY_SIZES, *data, "data.class_names=[red, green,blue]"
    run = train(*settings)
    assert (run.summary["labels"], run.summary["test_accuracy"]) == (0, 1)
    assert run.summary["estimated_accuracy"] is None and "there are no labels" in run.outcome.out
    error = capture_error("train", *settings, "clip.model=null", f"hydra.run.dir={tmp_path}/run")
    assert "0 of the 3 classes have labels" in error


def test_run_continues_without_an_unavailable_encoder(train, tiny_backbone, color_dataset):
    run = train("data=photos", *tiny_backbone, *TINY_SIZES, f"data.path={color_dataset}")
    assert "Continuing without the clip encoder" in run.outcome.out
    assert not any("clip" in name for name in run.summary["candidate_weights"])


def test_fast_preset_needs_one_encoder(train, tiny_backbone, color_dataset):
    run = train(
        *tiny_backbone, *TINY_SIZES, f"data.path={color_dataset}", "labels=15", "experiment=fast"
    )
    assert (run.summary["experiment"], run.summary["model"]) == ("fast", "probe")
    assert "clip" not in run.outcome.out


def test_frozen_encoders_rescue_an_untrained_network(
    train, overrides, monkeypatch, run_command, color_dataset, tmp_path
):
    """The network has the only trial, and then does not learn at a learning rate of 0."""
    monkeypatch.setattr("ssl_mnist.pipeline.trials.NETWORK_STEPS", 30)
    monkeypatch.setattr("ssl_mnist.pipeline.trials.TrialRunner.run_regression", lambda *_: None)
    monkeypatch.setattr("ssl_mnist.pipeline.trials.TrialRunner.run_propagation", lambda *_: None)
    run = train(*overrides, "labels=30", "optimizer.lr=0", "method=supervised", "clip.model=null")
    assert (run.summary["kind"], run.summary["model"]) == ("photos", "conv")
    assert run.summary["candidate_weights"]["trained network"] < 0.5
    evaluation = json.loads(run_command("evaluate", run.directory, "--json").out)
    assert evaluation["accuracy"] == run.summary["test_accuracy"] == 1
    assert (
        run_command("predict", run.directory, color_dataset / "test/red").out.count(",red,") == 10
    )
    assert_export_matches(run, run_command, color_dataset, tmp_path / "model.onnx")


def test_best_preset_names_larger_encoders():
    config = ConfigOverrides(["data=photos", "experiment=photos/best"]).compose_config()
    assert all("vit_base" in member["model"] for member in config.features["members"].values())
