"""The training command's output directory and error messages."""

from unittest.mock import Mock

import pytest


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_directory_with_other_files_is_not_modified(capture_error, small_dataset, tmp_path):
    files = {"config.yaml": "seed: 42\n", "events.out.tfevents.1.host": "another project"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    message = capture_error("train", *small_dataset, f"hydra.run.dir={tmp_path}")
    assert "holds other files" in message
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_runs_with_equal_timestamps_get_distinct_directories(
    run_command, small_dataset, tmp_path, monkeypatch
):
    datetime = Mock()
    datetime.now.return_value.strftime.return_value = "1200"
    monkeypatch.setattr("hydra.core.utils.datetime", datetime)
    for _ in range(2):
        run_command("train", *small_dataset, "steps=1", "model=dense", "method=supervised")
    assert len(list(tmp_path.glob("outputs/1200_dense_supervised_glyphs_*/summary.json"))) == 2


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("labels=5", "Expected 10 to 4000"),
        ("labels=70000", "Expected 10 to 4000"),
        ("labels=abc", "labels=abc is invalid: expected an integer"),
        ("steps=0", "steps=0 is invalid: expected an integer of at least 1"),
        ("unlabeled=5000", "3,900 images remain"),
        ("model=resnet", "conv, conv_wide, dense"),
        ("epochs=3", "Unknown setting 'epochs'"),
        ("trainer.colour=red", "colour"),
        ("trainer.max_epochs=3", "steps="),
        ("optimizer.lr=-1", "learning rate"),
        ("model.activation=swish", "relu"),
        ("model=vmf model.kappa=-1", "model.kappa=-1"),
        ("model=vmf model.kappa=nan", "model.kappa=nan"),
        ("model=vmf model.bottleneck=1", "at least 2"),
        ("data=glyphs", "data.path"),
    ],
)
def test_invalid_setting_gives_one_line_and_no_directory(
    capture_error, tmp_path, overrides, expected
):
    message = capture_error("train", "data=mnist_5k", *overrides.split())
    assert expected in message and "\n" not in message
    assert not list(tmp_path.glob("outputs/*"))


def test_error_names_an_unwritable_output_directory(capture_error, tmp_path):
    (tmp_path / "file").touch()
    assert f"{tmp_path}/file" in capture_error("train", f"hydra.run.dir={tmp_path}/file/run")
