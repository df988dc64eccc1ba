import shutil

import pytest
import yaml


def test_run_directory_and_tensorboard_contain_the_documented_outputs(trained_run):
    directory, tags = trained_run.directory, trained_run.events.Tags()
    figures, accuracy = set(tags["images"]), trained_run.summary["test_accuracy"]
    losses = {f"train/{name}" for name in ("loss", "classification_loss", "reconstruction_loss")}
    assert losses | {"val/accuracy", "test/accuracy"} <= set(tags["scalars"])
    assert {"reconstructions", "confusion_matrix", "worst_mistakes", "inputs"} <= figures
    assert {path.stem for path in directory.glob("figures/*.png")} == figures
    assert trained_run.events.PluginTagToContent("hparams")
    assert list(directory.glob("*/bottleneck/sprite.png"))
    assert trained_run.read_scalars("test/accuracy") == [(300, pytest.approx(accuracy))]
    assert yaml.safe_load((directory / "config.yaml").read_text())["steps"] == 300
    assert f"{accuracy:.2%} of 1,000" in trained_run.outcome.out


def test_run_without_a_test_set_reports_no_accuracy_and_is_relocatable(
    train, run_command, capture_error, write_images, tmp_path
):
    names = {index: f"{'ab'[index // 400]}/{index}.png" for index in range(0, 800, 40)}
    images = write_images(tmp_path / "é (1)=x", names)
    run = train("data=glyphs", f"data.path={images}", "steps=2", directory=tmp_path / "run é (1)=x")
    assert run.summary["test_accuracy"] is None and "no test set" in run.outcome.out
    assert "no test set" in capture_error("evaluate", run.directory)
    shutil.move(images / "a/0.png", tmp_path)
    shutil.rmtree(images)
    moved_directory = run.directory.rename(tmp_path / "moved")
    assert run_command("predict", moved_directory, tmp_path / "0.png").code == 0
