"""Deep and multi-band images, through training, the subcommands, the estimator and the export."""

import csv
import io
import json

import numpy as np
import pytest
import tifffile
from PIL import Image

import ssl_mnist
from ssl_mnist.app.session import LabelingSession

SETTINGS = "data=images/exact", "model=dense", "method=supervised", "steps=30", "estimate.folds=0"
LABELS = np.arange(40) % 2
# 12-bit images whose class is their brightness.
IMAGES = np.random.default_rng(0).normal(200 + 3000 * LABELS[:, None, None], 30, (40, 16, 16))
IMAGES = IMAGES.astype(np.uint16)


def write_tiffs(directory, images):
    for index, (image, label) in enumerate(zip(images, LABELS, strict=True)):
        (directory / str(label)).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(directory / str(label) / f"{index}.tif", image, photometric="minisblack")
    return directory


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def deep_directory(tmp_path_factory):
    return write_tiffs(tmp_path_factory.mktemp("deep"), IMAGES)


@pytest.fixture(scope="module")
def deep_run(train, deep_directory):
    return train(*SETTINGS, f"data.path={deep_directory}", "labels=20")


def test_twelve_bit_images_reach_the_network_with_their_full_range(deep_run):
    prepared = ssl_mnist.load(deep_run.directory).prepare(IMAGES)
    assert prepared.max() > 0.95
    assert prepared[LABELS == 0].mean() == pytest.approx(200 / IMAGES.max(), abs=0.01)


def test_a_prediction_does_not_depend_on_the_other_images_of_the_call(deep_run):
    model, is_dim = ssl_mnist.load(deep_run.directory), LABELS == 0
    dim_images = IMAGES[is_dim].clip(max=255)  # alone, they would pass for 8-bit data
    together = model.predict_proba(np.concatenate([dim_images, IMAGES[~is_dim]]))[:20]
    assert model.predict_proba(dim_images) == pytest.approx(together, abs=1e-5)
    assert model.predict(dim_images).tolist() == [0] * 20


def test_the_subcommands_use_the_stored_scale(deep_run, deep_directory, run_command, tmp_path):
    rows = read_rows(run_command("predict", deep_run.directory, deep_directory).out)
    assert len(rows) == 40 and all(row["file"].startswith(row["label"]) for row in rows)
    result = json.loads(run_command("evaluate", deep_run.directory, deep_directory, "--json").out)
    assert (result["accuracy"], result["size"], result["left_out"]) == (1, 20, 20)
    arguments = "--run", deep_run.directory, "--count", 2, "--output", tmp_path / "labels.csv"
    assert run_command("suggest", deep_directory, *arguments).code == 0


def test_the_app_shows_the_images_in_the_scale_of_training(deep_directory, tmp_path):
    collection = LabelingSession(deep_directory, tmp_path / "labels.csv").collection
    dim, bright = (collection.read_images([index])[0].mean() for index in (0, 39))
    assert (dim, bright) == pytest.approx((200 / IMAGES.max(), 3200 / IMAGES.max()), abs=0.02)


def test_the_raw_export_takes_the_samples_in_their_own_units(deep_run, run_command, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    result = run_command("export", deep_run.directory, "--raw", "--output", tmp_path / "m.onnx")
    assert "float32 H×W×1" in result.out
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    outputs = [session.run(None, {"picture": x[..., None].astype("f")})[0][0] for x in IMAGES[:4]]
    expected = ssl_mnist.load(deep_run.directory).predict_proba(IMAGES[:4])
    assert np.array(outputs) == pytest.approx(expected, abs=0.02)


def test_an_ambiguous_bit_depth_is_refused_with_both_types(trained_run, capture_error, tmp_path):
    tifffile.imwrite(tmp_path / "deep.tif", IMAGES[1])
    message = capture_error("predict", trained_run.directory, tmp_path / "deep.tif")
    assert "uint16" in message and "uint8" in message


def test_data_bands_selects_the_band_that_holds_the_class(train, capture_error, tmp_path):
    noise = np.random.default_rng(1).integers(0, 4096, (80, 16, 16, 5), np.uint16)
    noise[..., 4] = np.concatenate([IMAGES, IMAGES[:, ::-1]])
    np.savez(tmp_path / "set", x_train=noise[:40], y_train=LABELS, x_test=noise[40:], y_test=LABELS)
    settings = *SETTINGS, f"data.path={tmp_path}/set.npz"
    run = train(*settings, "data.bands=[4]")
    assert run.summary["test_accuracy"] == 1 and run.outcome.out.count("data.bands") == 1
    assert train(*settings).summary["test_accuracy"] < 0.8
    arguments = *settings, "data.bands=[7]", f"hydra.run.dir={tmp_path}/run"
    assert "data.bands" in capture_error("train", *arguments)


def test_the_estimator_masks_nan_pixels():
    images = IMAGES.astype(np.float32)
    images[:, 0, :2] = np.nan
    model = ssl_mnist.SemiSupervisedClassifier(random_state=0, overrides=SETTINGS)
    assert model.fit(images, LABELS).score(images, LABELS) == 1


def test_reencoded_training_images_are_not_scored(train, run_command, digits, tmp_path):
    for index in [0, 1, 2, 400, 401, 402, 3, 403]:
        image = Image.fromarray(digits.train.images[index].numpy())
        for split, suffix in [("test", "jpg"), ("train", "png")][: 1 + (index % 400 < 3)]:
            (tmp_path / split / str(index // 400)).mkdir(parents=True, exist_ok=True)
            image.save(tmp_path / split / str(index // 400) / f"{index}.{suffix}", quality=90)
    run = train("data=glyphs", f"data.path={tmp_path}", "model=dense", "steps=2")
    assert run.summary["test_size"] == 2 and "6 test images" in run.outcome.out
    assert json.loads(run_command("evaluate", run.directory, "--json").out)["left_out"] == 6
    for path in tmp_path.glob("test/*/*3.jpg"):
        path.unlink()
    run = train("data=glyphs", f"data.path={tmp_path}", "model=dense", "steps=2")
    assert run.summary["test_accuracy"] is None and "6 test images" in run.outcome.out
