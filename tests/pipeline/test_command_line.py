"""Path settings, label columns, and repeating a run from its config."""

import json
import shutil
from pathlib import Path

import pytest
import torch

STORED = Path(__file__).parents[1] / "stored"
SHORT = "model=dense", "steps=3"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.mark.parametrize(
    "arguments", [["hydra.run.dir=~/x"], ["hydra.run.dir='~/x'"], ["hydra.sweep.dir=~/x", "-m"]]
)
def test_a_tilde_is_the_home_directory(run_command, small_dataset, home, arguments):
    assert run_command("train", *small_dataset, *SHORT, *arguments).code == 0
    assert len(list(home.glob("x/**/summary.json"))) == 1 and not Path("~").exists()


def test_a_run_is_repeated_from_its_config(run_command, train, small_dataset, open_run):
    original = train(*small_dataset, *SHORT)
    repeat = "train", "--config-path", original.directory, "--config-name", "config"
    assert run_command(*repeat).code == 0
    (directory,) = Path("outputs").iterdir()
    assert torch.equal(open_run(directory).weights, original.weights)
    assert run_command(*repeat, "-m", "seed=1,2", "hydra.sweep.dir=sweep").code == 0
    seeds = [open_run(path.parent).summary["seed"] for path in Path("sweep").glob("*/summary.json")]
    assert sorted(seeds) == [1, 2]


def test_a_run_of_an_old_format_is_repeated(run_command, open_run):
    arguments = f"--config-path={STORED / 'format_2'}", "-cn", "config", "hydra.run.dir=run"
    assert run_command("train", *arguments).code == 0
    expected = open_run(STORED / "format_2").summary["test_accuracy"]
    assert open_run(Path("run")).summary["test_accuracy"] == pytest.approx(expected, abs=0.03)


def test_repeating_a_run_applies_the_allowlist(capture_error):
    config = shutil.copytree(STORED / "format_2", Path("run")) / "config.yaml"
    config.write_text(config.read_text().replace("torch.optim.AdamW", "os.system"))
    assert "os.system" in capture_error("train", "--config-path=run", "--config-name=config")


def test_unrecognized_headings_are_named_by_settings_and_flags(
    run_command, capture_error, train, write_images
):
    indices = [0, 1, 2, 400, 401, 402]
    write_images(Path("images"), {index: f"{index}.png" for index in [*indices, 3, 403]})
    header = "Scan (png),Notes,Final verdict\n"
    Path("labels.csv").write_text(header + "".join(f"{i}.png,,{i // 400}\n" for i in indices))
    Path("audit.csv").write_text(f"{header}3.png,,0\n")
    settings = "data=glyphs", "data.path=images", "data.label_file=labels.csv", *SHORT
    message = capture_error("train", *settings)
    assert "Final verdict" in message and "data.label_column" in message
    run = train(*settings, "data.label_column=Final verdict", "data.file_column=Scan (png)")
    assert run.summary["labels"] == 6

    flags = "--label-column", "Final verdict", "--file-column", "Scan (png)"
    arguments = run.directory, "images", "--label-file", "audit.csv", "--json", *flags
    assert json.loads(run_command("evaluate", *arguments).out)["size"] == 1
    assert (
        run_command("suggest", "images", "--count", 2, "--output", "labels.csv", *flags).code == 0
    )
    assert sorted(Path("labels.csv").read_text().splitlines()[-2:]) == ["3.png,,", "403.png,,"]
