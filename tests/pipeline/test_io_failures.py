"""Unreadable images, files that disappear, and a full disk."""

import errno
import os
import shutil

import pytest
import torch
from tensorboard.summary.writer.record_writer import RecordWriter

import ssl_mnist
from ssl_mnist.pipeline import run as pipeline

SETTINGS = "data=glyphs", "steps=4", "estimate.folds=0"


@pytest.fixture
def directory(write_images, tmp_path):
    """12 labeled images in two classes, and 40 unlabeled ones."""
    names = {index: f"{index // 400}/{index}.png" for index in [*range(6), *range(400, 406)]}
    names |= {index: f"unlabeled/{index}.png" for index in range(380, 400)}
    names |= {index: f"unlabeled/{index}.png" for index in range(410, 430)}
    return write_images(tmp_path / "images", names)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-60])


@pytest.mark.parametrize("model", ["dense", "probe"])
def test_an_unreadable_pool_image_is_skipped_as_if_absent(train, directory, model):
    truncate_file(directory / "unlabeled/385.png")
    run = train(*SETTINGS, f"model={model}", f"data.path={directory}")
    assert "cannot be read (1)" in run.outcome.out and "385.png" in run.outcome.out
    assert run.summary["unlabeled"] == 39
    (directory / "unlabeled/385.png").unlink()
    clean_run = train(*SETTINGS, f"model={model}", f"data.path={directory}")
    assert torch.equal(run.weights, clean_run.weights)


def test_model_selection_suggest_and_the_estimator_skip_it_too(run_command, directory, tmp_path):
    truncate_file(directory / "unlabeled/385.png")
    result = run_command("suggest", directory, "--count", 3, "--output", tmp_path / "labels.csv")
    assert result.code == 0 and "385.png" in result.out
    paths = sorted(directory.rglob("*.png"))
    model = ssl_mnist.SemiSupervisedClassifier("dense", None, "glyphs", 2, 0, SETTINGS[2:])
    with pytest.warns(UserWarning, match=r"385\.png"):
        model.fit(paths, [path.parent.name for path in paths])


@pytest.mark.parametrize(
    ("pattern", "expected"), [("0/3.png", "3.png"), ("unlabeled/3*.png", "at most 10 are skipped")]
)
def test_a_labeled_or_too_many_unreadable_images_stop_training(
    capture_error, directory, tmp_path, pattern, expected
):
    for path in directory.glob(pattern):
        truncate_file(path)
    arguments = *SETTINGS, f"data.path={directory}", f"hydra.run.dir={tmp_path}/run"
    assert expected in capture_error("train", *arguments)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("model", ["dense", "probe"])
def test_images_deleted_during_training_do_not_lose_the_run(train, directory, monkeypatch, model):
    calibrate_classifier = pipeline.calibrate_classifier

    def delete_and_calibrate(*arguments):
        shutil.rmtree(directory)
        return calibrate_classifier(*arguments)

    monkeypatch.setattr(pipeline, "calibrate_classifier", delete_and_calibrate)
    run = train(*SETTINGS, f"model={model}", f"data.path={directory}")
    assert run.summary["unlabeled"] == 40 and (run.directory / "figures/inputs.png").exists()


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_full_disk_under_tensorboard_is_one_error_and_resumable(
    run_command, small_dataset, tmp_path, monkeypatch
):
    write = RecordWriter.write

    def write_until_full(writer, data):
        if b"train/loss" in data:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(writer, data)

    with monkeypatch.context() as patch:
        patch.setattr(RecordWriter, "write", write_until_full)
        arguments = *small_dataset, "model=dense", "steps=6", f"hydra.run.dir={tmp_path}"
        result = run_command("train", *arguments)
    assert f"{tmp_path}: No space left" in result.err and "resume=" in result.err
    assert run_command("train", f"resume={tmp_path}").code == 0
