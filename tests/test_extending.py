"""The examples of docs/extending.md, in a user's project directory."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import ssl_mnist
from ssl_mnist.config.plugins import import_stored_target
from ssl_mnist.models.base import AutoencoderModule

DOCUMENTATION = (Path(__file__).parents[1] / "docs/extending.md").read_text("utf-8")
PLUGIN_ARGUMENTS = "--config-dir", "conf", "model=linear", "method=entropy"


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    files = re.findall(r"`([\w/]+\.(?:py|yaml))`:\n\n```\w+\n(.*?)```", DOCUMENTATION, re.DOTALL)
    assert len(files) == 4
    for name, text in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield
    remove_plugin_modules()


def remove_plugin_modules():
    for module in "entropy", "linear":
        sys.modules.pop(module, None)


def test_stored_run_imports_only_allowlisted_plugins(
    run_command, capture_error, small_dataset, monkeypatch
):
    original_step = AutoencoderModule.optimizer_step

    def run_step_and_interrupt(module, *args, **kwargs):
        original_step(module, *args, **kwargs)
        if module.global_step == 20:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(AutoencoderModule, "optimizer_step", run_step_and_interrupt)
    result = run_command(
        "train", *PLUGIN_ARGUMENTS, *small_dataset, "steps=150", "hydra.run.dir=run"
    )
    assert result.code == 130
    remove_plugin_modules()
    for arguments in ["train", "resume=run"], ["evaluate", "run"]:
        assert "SSL_MNIST_PLUGINS=" in capture_error(*arguments)
    with pytest.raises(ValueError, match="SSL_MNIST_PLUGINS"):
        AutoencoderModule.load_from_checkpoint("run/checkpoints/last.ckpt")
    assert not {"entropy", "linear"} & set(sys.modules)

    monkeypatch.setenv("SSL_MNIST_PLUGINS", "entropy,linear")
    assert run_command("train", "resume=run").code == 0
    assert json.loads(run_command("evaluate", "run", "--json").out)["accuracy"] > 0.6
    assert run_command("export", "run", "--output", "m.onnx").code == 0


def test_allowlist_excludes_reexports_and_unregistered_built_ins(monkeypatch):
    Path("entropy.py").write_text("import os\nfrom os import system\n")
    monkeypatch.setenv("SSL_MNIST_PLUGINS", "entropy")
    for name in "entropy.os.system", "entropy.system", "ssl_mnist.base.atomic.write_atomically":
        with pytest.raises(ValueError, match="could run any code"):
            import_stored_target(name)


def test_installed_command_sweeps_plugins_with_model_selection(small_dataset):
    script = Path(sys.executable).with_name("ssl-mnist")
    sweep = *small_dataset[1:], "labels=10", "steps=3", "seed=0,1", "hydra.sweep.dir=s"
    subprocess.run(
        [script, "train", *PLUGIN_ARGUMENTS[:2], "-m", *PLUGIN_ARGUMENTS[2:], *sweep], check=True
    )
    summaries = [json.loads(path.read_text()) for path in Path("s").glob("*/summary.json")]
    assert [(x["method"], x["kind"]) for x in summaries] == [("entropy", "glyphs")] * 2


def test_estimator_accepts_plugins(digits):
    images, labels = (tensor[::20].numpy() for tensor in digits.train)
    settings = [*PLUGIN_ARGUMENTS[:2], "labels=50", "estimate.folds=0"]
    model = ssl_mnist.SemiSupervisedClassifier("linear", "entropy", "glyphs", 60, 0, settings)
    assert model.fit(images, labels).transform(images).shape == (200, 32)
    assert model.score(images, labels) > 0.5


def test_plugin_network_replaces_the_built_in_network(train, small_dataset):
    run = train(*small_dataset, "model=dense", "model.network=linear.LinearAutoencoder", "steps=2")
    assert len(run.weights) == 784 * 64 + 64 + 64 * 784 + 784 + 64 * 10 + 10


def test_network_annotations_may_be_unresolvable(train, small_dataset):
    source = Path("linear.py").read_text("utf-8")
    Path("linear.py").write_text(source.replace("classes: int", "classes: Absent"), "utf-8")
    run = train(*small_dataset, "model=dense", "model.network=linear.LinearAutoencoder", "steps=2")
    assert run.summary["steps"] == 2


def test_term_parameters_are_optimized(train, small_dataset):
    Path("entropy.py").write_text(
        "import torch, ssl_mnist\n"
        "class Entropy(ssl_mnist.Term):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.level = torch.nn.Parameter(torch.zeros(()))\n"
        "    def forward(self, step):\n"
        "        return (self.level - 1) ** 2\n"
    )
    run = train(*PLUGIN_ARGUMENTS, *small_dataset, "steps=20")
    weights = torch.load(run.directory / "checkpoints/last.ckpt")["state_dict"]
    assert weights["method.term_modules.entropy.level"] > 0.02
