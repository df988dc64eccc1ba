"""`data=photos` and its feature cache, on a tiny backbone with random weights."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image

import ssl_mnist
from ssl_mnist.embeddings import cache
from ssl_mnist.embeddings.pretrained import PretrainedEncoder


@pytest.fixture
def overrides(tiny_backbone, color_dataset):
    data = "data=photos", f"data.path={color_dataset}", "labels=12"
    return *data, *tiny_backbone, "backbone.image_size=32", "steps=30"


@pytest.fixture
def run(train, overrides):
    return train(*overrides)


@pytest.fixture
def batch_sizes(monkeypatch):
    """The number of images in each forward pass of the backbone."""
    sizes, extract_features = [], PretrainedEncoder.extract_features

    def record_batch_size(encoder, images):
        sizes.append(len(images))
        return extract_features(encoder, images)

    monkeypatch.setattr(PretrainedEncoder, "extract_features", record_batch_size)
    return sizes


def test_subcommands_accept_the_run(run, run_command, color_dataset, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    assert (run.summary["kind"], run.summary["test_accuracy"]) == ("photos", 1.0)
    assert json.loads(run_command("evaluate", run.directory, "--json").out)["accuracy"] == 1.0
    Image.new("L", (9, 200)).save(tmp_path / "gray.png")
    result = run_command("predict", run.directory, color_dataset, tmp_path / "gray.png")
    assert result.out.count("\n") == 122
    options = "--run", run.directory, "--count", 3, "--output", tmp_path / "labels.csv"
    assert run_command("suggest", color_dataset, *options).code == 0
    assert "uint8" in run_command("export", run.directory, "--output", tmp_path / "m.onnx").out
    image = np.array(Image.open(color_dataset / "test/blue/0.png"))
    outputs = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"picture": image})
    model = ssl_mnist.load(run.directory)
    assert outputs[0] == pytest.approx(model.predict_proba([image]), abs=0.05)
    assert model.predict(model.prepare([image])).tolist() == ["blue"]
    assert (run.directory / "checkpoints/last.ckpt").stat().st_size < 1_200_000


def test_features_are_cached_by_content_and_resolution(
    batch_sizes, run, train, overrides, color_dataset, tmp_path
):
    assert sum(batch_sizes) == 120
    copied_directory = shutil.copytree(color_dataset, tmp_path / "copy")
    second_run = train(*overrides, f"data.path={copied_directory}")
    assert sum(batch_sizes) == 120 and torch.equal(second_run.weights, run.weights)
    train(*overrides, "backbone.image_size=48", "steps=1", "method=supervised")
    assert sum(batch_sizes) == 240


@pytest.mark.parametrize("fault", ["corrupt_file", "corrupt_rows", "unwritable"])
def test_faulty_cache_does_not_change_predictions(run, run_command, color_dataset, fault):
    expected, path = (
        run_command("predict", run.directory, color_dataset).out,
        cache.get_cache_path(),
    )
    assert expected
    if fault == "corrupt_rows":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("update vectors set value = zeroblob(length(value))")
    elif fault == "corrupt_file":
        path.write_bytes(b"corrupt" * 1000)
    else:
        path.unlink()
        path.mkdir()
    assert run_command("predict", run.directory, color_dataset).out == expected


def test_cache_evicts_the_oldest_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_MNIST_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 3 * 104)  # each entry has a 4-byte checksum
    keys = [bytes([index]) for index in range(5)]
    for key in keys:
        cache.store_values({key: key * 100})
    assert cache.fetch_values(keys) == {key: key * 100 for key in keys[2:]}


def test_run_accepts_only_its_original_weights(
    run, capture_error, run_command, write_weights, tmp_path, monkeypatch
):
    Image.new("RGB", (40, 40), "red").save(image_path := tmp_path / "new.png")
    write_weights(tmp_path / "weights", "test_vit", seed=1)
    assert "other weights" in capture_error("predict", run.directory, image_path)
    shutil.rmtree(tmp_path / "weights")
    monkeypatch.setenv("SSL_MNIST_BACKBONE", str(write_weights(tmp_path / "copy", "test_vit")))
    assert ",red," in run_command("predict", run.directory, image_path).out


def test_errors_explain_unavailable_weights(capture_error, overrides, color_dataset, tmp_path):
    command = "train", "data=photos", f"data.path={color_dataset}", f"hydra.run.dir={tmp_path}/run"
    assert "SSL_MNIST_BACKBONE" in capture_error(*command)
    assert "list_models" in capture_error(*command, "backbone.model=unknown")
    (tmp_path / "weights/model.safetensors").write_bytes(b"truncated")
    assert "is corrupt" in capture_error(*command, *overrides)


@pytest.mark.parametrize(
    ("model", "image_size"), [("test_resnet", 32), ("test_vit", 40), ("test_vit2", 32)]
)
def test_other_architectures_and_resolutions_train(
    train, overrides, write_weights, tmp_path, model, image_size
):
    """test_vit has patches of 16 pixels, and test_vit2 has no class token."""
    write_weights(tmp_path / "weights", model)
    run = train(*overrides, f"backbone.model={model}", f"backbone.image_size={image_size}")
    assert run.summary["test_accuracy"] == 1.0
