import os
import shlex
import signal
from pathlib import Path

import torch

from ssl_mnist.models.classifier import ClassifierModule


def test_job_equals_a_single_run_and_survives_failed_jobs(
    run_command, train, open_run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    overrides = "data=mnist_5k", "unlabeled=400", "steps=9"
    result = run_command("train", "-m", *overrides, "trainer.accelerator=cpu", "labels=5,20,100,7")
    assert result.code == 1 and "labels=5 is out" in result.err and "labels=7 is out" in result.err
    directories = sorted(path.parent for path in tmp_path.glob("outputs/*/*/summary.json"))
    assert [path.name.split("_")[0] for path in directories] == ["labels=100", "labels=20"]
    assert torch.equal(open_run(directories[0]).weights, train(*overrides).weights)


def test_repeated_sweep_skips_resumes_and_adds_jobs(
    run_command, small_dataset, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    sweep = "train", "-m", *small_dataset, "model=dense", "method=supervised", "steps=6"
    original_step, steps = ClassifierModule.optimizer_step, []

    def count_and_interrupt(module, *args, **kwargs):
        original_step(module, *args, **kwargs)
        steps.append(module.global_step)
        if len(steps) == 8:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(ClassifierModule, "optimizer_step", count_and_interrupt)
    result = run_command(*sweep, "seed=0,1")
    resume_arguments = result.err.partition("To resume: python -m ssl_mnist.train")[2]
    *arguments, directory_override = shlex.split(resume_arguments)
    assert result.code == 130 and arguments == [*sweep[1:], "seed=0,1"]
    directory = Path(directory_override.partition("=")[2])
    next(directory.glob("seed=0*")).rename(directory / "renamed")
    assert run_command(*sweep, "seed=2,1,0", directory_override).code == 0
    assert len(steps) == 3 * 6 and len(list(directory.glob("*/"))) == 3
    precisions = "trainer.precision=32-true,bf16-mixed"
    assert run_command(*sweep, "seed=0", precisions, directory_override).code == 0
    assert len(list(directory.glob("*/summary.json"))) == 4
