"""Behavior that all subcommands share."""

import subprocess
import sys
from pathlib import Path

import pytest

from ssl_mnist.cli import build_parser
from ssl_mnist.io.label_layout import LabelColumns


def test_help_lists_config_groups_subcommands_and_options(run_command):
    assert "dense_deep" in run_command("train", "--help").out
    assert "suggest" in run_command("--help").out and "SUBCOMMAND" in run_command("--help").out
    assert "--label-file" in run_command("evaluate", "--help").out


def test_train_help_omits_internal_config_groups(run_command):
    text = run_command("train", "--help").out
    assert "report/dense_semi" in text and "tuning" not in text and "/_" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("label images --port 70000", "--port: 70000 is not an integer from 0 to 65,535"),
        ("predict run images --least-confidence 90", "90 is not a number from 0 to 1"),
        ("evaluate run --max-error 5", "5 is not a fraction above 0 and below 1"),
        ("evaluate run --target-class a", "--target-class requires --max-miss-rate"),
        ("evaluate run --target-class a --max-miss-rate .1 --max-error .1", "cannot be combined"),
        ("predict run images --min-probability 0", "--min-probability requires --target-class"),
        ("suggest x --count 1 --output l.csv --target-class a", "--target-class requires --run"),
        ("count run images", "required: --label-file"),
        ("generate run --output grid.jpg", "--output: grid.jpg must end in .png"),
    ],
)
def test_invalid_argument_is_reported_with_its_value(capture_error, arguments, message):
    assert message in capture_error(*arguments.split())


def test_label_passes_its_arguments_to_the_app(run_command, monkeypatch):
    calls = []
    monkeypatch.setattr("ssl_mnist.app.serve", lambda *arguments: calls.append(arguments))
    run_command("label", "images", "--port", 8123, "--no-browser", "--label-column", "breed")
    columns = LabelColumns(label="breed")
    assert calls == [(Path("images"), Path("labels.csv"), 8123, False, columns, [])]


@pytest.mark.parametrize("subcommand", ["predict", "evaluate"])
def test_inference_imports_no_slow_library(trained_run, labeled_npz, subcommand):
    script = "import sys; from ssl_mnist.cli import main; main(); print(*sys.modules)"
    arguments = sys.executable, "-c", script, subcommand, trained_run.directory, labeled_npz
    modules = set(subprocess.check_output(arguments, text=True).split())
    assert "torch" in modules
    assert not modules & {"lightning", "torchvision", "sklearn", "scipy", "matplotlib", "hydra"}


@pytest.mark.parametrize(
    ("subcommand", "output", "user_file"),
    [
        ("predict", "p.csv", "p.csv"),
        ("predict", "p.csv", "p.review.png"),
        ("export", "m.onnx", "m.onnx"),
        ("generate", "g.png", "g.png"),
        ("report", ".", "results.md"),
        ("report", ".", "results.csv"),
        ("report", ".", "accuracy_by_labels.png"),
    ],
)
def test_user_file_is_not_overwritten(
    trained_run, capture_error, labeled_npz, tmp_path, subcommand, output, user_file
):
    (tmp_path / user_file).write_text("file,label,confidence\na.png,7,high\n")
    inputs = [labeled_npz] * (subcommand == "predict")
    arguments = subcommand, trained_run.directory, *inputs, "--output", tmp_path / output
    assert "exists" in capture_error(*arguments)
    assert [path.read_text()[-5:] for path in tmp_path.iterdir()] == ["high\n"]


@pytest.mark.parametrize("output", ["file/output", "x" * 300])
@pytest.mark.parametrize(
    ("command", "work"),
    [
        ("predict {run} {images} --output {output}.csv", "predict.open_inputs"),
        ("predict {run} {images} --sort-into {output}", "predict.open_inputs"),
        ("suggest {images} --count 1 --output {output}.csv", "suggest.open_collection"),
        ("generate {run} --output {output}.png", "generate.decode_prior_grid"),
        ("report {run} --output {output}", "report.collect_results"),
    ],
)
def test_unwritable_output_fails_before_the_work(
    trained_run, capture_error, labeled_npz, tmp_path, monkeypatch, command, work, output
):
    (tmp_path / "file").touch()
    monkeypatch.setattr(f"ssl_mnist.commands.{work}", lambda *_: pytest.fail("the work started"))
    values = {"run": trained_run.directory, "images": labeled_npz, "output": tmp_path / output}
    message = capture_error(*(word.format(**values) for word in command.split()))
    assert f"Cannot write {tmp_path / output}" in message and command.split()[-2] in message
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    "command",
    [
        "evaluate ~/a ~/b --label-file=~/c",
        "predict ~/a ~/b ~/c --output=~/d.csv --sort-into=~/e",
        "count ~/a ~/b --label-file=~/c --label-file=~/d",
        "import-labels ~/a --output=~/b.csv",
        "label ~/a --labels=~/b.csv",
        "suggest ~/a --count 1 --run=~/b --output=~/c.csv",
        "generate ~/a --output=~/b.png",
        "export ~/a --output=~/b.onnx",
        "report ~/a ~/b --output=~/c",
    ],
)
def test_tilde_is_expanded_in_every_path(command):
    values = vars(build_parser().parse_args(command.split())).values()
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    parents = [item.parent for item in items if isinstance(item, Path)]
    assert parents == [Path.home()] * command.count("~")


def test_tilde_without_a_user_is_part_of_the_file_name():
    assert build_parser().parse_args(["label", "~$scan.png"]).input_path == Path("~$scan.png")
