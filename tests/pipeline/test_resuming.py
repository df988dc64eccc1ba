import errno
import os
import shutil
import signal
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from filelock import FileLock

from ssl_mnist.base import hardware
from ssl_mnist.config import FORMAT_VERSION
from ssl_mnist.models.classifier import ClassifierModule

OVERRIDES = "steps=12", "trainer.log_every_n_steps=1"


@pytest.fixture
def train_with_hook(run_command, small_dataset, tmp_path, monkeypatch):
    """Train into `./run`, and call `hook(module)` after the optimizer step numbered `step`."""

    def run_training(step, hook, *overrides):
        original_step = ClassifierModule.optimizer_step

        def run_step_and_hook(module, *args, **kwargs):
            original_step(module, *args, **kwargs)
            if module.global_step + 1 == step:
                hook(module)

        overrides = *small_dataset, *OVERRIDES, "trainer.accelerator=cpu", *overrides
        with monkeypatch.context() as patch:
            patch.setattr(ClassifierModule, "optimizer_step", run_step_and_hook)
            return run_command("train", *overrides, f"hydra.run.dir={tmp_path}/run")

    monkeypatch.chdir(tmp_path)
    # Scaled down, so that 12 steps on 400 images exercise hard-example mining.
    monkeypatch.setattr("ssl_mnist.methods.phases.REFRESH_INTERVAL", 3)
    monkeypatch.setattr("ssl_mnist.methods.terms.graph_labels.MIN_HARD_EXAMPLES", 50)
    return run_training


def send_sigint(_):
    os.kill(os.getpid(), signal.SIGINT)


def send_sigterm(_):
    os.kill(os.getpid(), signal.SIGTERM)


def raise_error(_):
    raise OSError("simulated crash")


@pytest.fixture
def interrupted_directory(train_with_hook, tmp_path):
    train_with_hook(2, send_sigint, "model=dense")
    return tmp_path / "run"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(
    "override", ["model=conv", "experiment=report/dense_augmented_semi", "model=vmf", "model=probe"]
)
@pytest.mark.parametrize(
    ("step", "hook"), [(4, send_sigint), (7, send_sigterm), (6, raise_error), (1, raise_error)]
)
def test_resumed_run_is_bit_exact(
    train_with_hook, run_command, train, small_dataset, open_run, override, step, hook
):
    result = train_with_hook(step, hook, override)
    assert result.code != 0
    assert hook is raise_error or "python -m ssl_mnist.train resume=run" in result.err
    assert run_command("train", "resume=run").code == 0
    resumed, expected = open_run(Path("run")), train(*small_dataset, *OVERRIDES, override)
    assert torch.equal(resumed.weights, expected.weights)
    assert resumed.read_scalars("train/loss") == expected.read_scalars("train/loss")
    assert resumed.summary["phase_test_accuracy"] == expected.summary["phase_test_accuracy"]


@pytest.mark.skipif(hardware.choose_accelerator() == "cpu", reason="requires a GPU")
@pytest.mark.parametrize("accelerator", ["gpu", "cpu"])
def test_gpu_run_resumes_on_any_accelerator(
    train_with_hook, run_command, train, small_dataset, open_run, accelerator
):
    """Each device has its own random numbers, so the losses on the CPU diverge."""
    overrides = "trainer.accelerator=gpu", "trainer.precision=32-true", "optimizer.eps=0.1"
    assert train_with_hook(7, send_sigint, *overrides).code != 0
    assert run_command("train", "resume=run", f"trainer.accelerator={accelerator}").code == 0
    runs = open_run(Path("run")), train(*small_dataset, *OVERRIDES, *overrides)
    actual, expected = (dict(run.read_scalars("train/loss")) for run in runs)
    assert actual == pytest.approx(expected, rel=0.005 if accelerator == "gpu" else 0.3)


def test_requeued_job_resumes(interrupted_directory, train_with_hook):
    assert train_with_hook(1, raise_error, "model=dense").code == 0  # step 1 is not repeated


def test_bf16_run_resumes_in_fp32_without_native_support(train_with_hook, monkeypatch, open_run):
    monkeypatch.setattr(hardware, "has_native_bf16", lambda _: True)
    train_with_hook(2, send_sigint, "model=dense")
    monkeypatch.setattr(hardware, "has_native_bf16", lambda _: False)
    result = train_with_hook(1, raise_error, "model=dense")
    assert result.code == 0 and "not bit-exact" in result.err
    assert open_run(Path("run")).summary["precision"] == "32-true"


def test_resume_accepts_hardware_overrides(interrupted_directory, run_command, open_run):
    assert "threads=2 instead of 1" in run_command("train", "resume=run", "threads=2").err
    assert open_run(interrupted_directory).summary["threads"] == 2


def test_sigterm_saves_and_sigusr2_requeues_under_submitit(train_with_hook, open_run, monkeypatch):
    """Slurm preempts a job with SIGTERM, which submitit ignores, and then with SIGUSR2."""
    from submitit.core.job_environment import SignalHandler

    requeue_calls = []
    monkeypatch.setattr("submitit.core.job_environment._checkpoint", lambda *_: "")
    environment = Mock(global_rank=0, _requeue=requeue_calls.append)
    handler = SignalHandler(environment, Mock(), Mock(_timeout_min=60, _timeout_countdown=3))
    previous_handler = signal.signal(signal.SIGTERM, handler.bypass)
    signal.signal(signal.SIGUSR2, handler.checkpoint_and_try_requeue)

    def send_preemption_signals(module):
        send_sigterm(module)
        module.network.encoder.register_forward_pre_hook(send_sigusr2)

    def send_sigusr2(*_):
        os.kill(os.getpid(), signal.SIGUSR2)

    try:
        train_with_hook(5, send_preemption_signals, "model=dense")
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        signal.signal(signal.SIGUSR2, signal.SIG_DFL)
    assert requeue_calls and open_run(Path("run")).checkpoint["global_step"] == 5
    assert train_with_hook(1, raise_error, "model=dense").code == 0


def test_time_limit_saves_the_last_step(train_with_hook, open_run, monkeypatch):
    def set_timer_expired(_):
        monkeypatch.setattr("lightning.pytorch.callbacks.Timer.time_elapsed", lambda *_: 3600)

    result = train_with_hook(5, set_timer_expired, "model=dense", "trainer.max_time=00:00:30:00")
    assert "resume=run" in result.err
    assert open_run(Path("run")).checkpoint["global_step"] == 5


def test_divergence_keeps_the_last_finite_checkpoint(train_with_hook, open_run):
    def set_bias_to_nan(module):
        module.network.head.bias.data.fill_(torch.nan)

    assert "not finite by step 5" in train_with_hook(5, set_bias_to_nan, "checkpoint_seconds=0").err
    assert open_run(Path("run")).weights.isfinite().all() and not Path("run/summary.json").exists()


def test_full_disk_keeps_the_previous_checkpoint(train_with_hook, run_command, monkeypatch):
    fsync = Mock(side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
    with monkeypatch.context() as patch:
        result = train_with_hook(
            5, lambda _: patch.setattr(os, "fsync", fsync), "checkpoint_seconds=0"
        )
    assert "last.ckpt: No space left" in result.err
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["last.ckpt"]
    assert run_command("train", "resume=run").code == 0


class PicklePayload:
    def __reduce__(self):
        return os.mkdir, ("executed",)


def update_checkpoint(path, **changes):
    torch.save(torch.load(path) | changes, path)


@pytest.mark.parametrize(
    ("corrupt", "expected"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "truncated"),
        (lambda path: update_checkpoint(path, format_version=FORMAT_VERSION + 1), "Upgrade"),
        (lambda path: update_checkpoint(path, extra=PicklePayload()), "pickled"),
        (lambda path: torch.save({"weight": torch.ones(1)}, path), "not written by ssl-mnist"),
    ],
)
def test_invalid_checkpoint_is_rejected_and_not_modified(
    interrupted_directory, capture_error, corrupt, expected
):
    corrupt(interrupted_directory / "checkpoints/last.ckpt")
    files = read_files(interrupted_directory)
    assert expected in capture_error("train", "resume=run")
    assert expected in capture_error("evaluate", "run")
    assert read_files(interrupted_directory) == files and not Path("executed").exists()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("torch.optim.AdamW", "os.system", "os.system"),
        ("torch.optim.AdamW", "torchvision.transforms.v2.functional", "not an allowed _target_"),
        ("lr: 0.003", "lr: ${oc.env:HOME}", "interpolations are not allowed"),
        ("lr: 0.003", "lr: 0.1", "optimizer.lr"),
    ],
)
def test_edited_config_is_rejected(interrupted_directory, capture_error, old, new, expected):
    path = interrupted_directory / "config.yaml"
    path.write_text(path.read_text().replace(old, new))
    assert expected in capture_error("train", "resume=run")


def test_changed_settings_and_locked_directory_are_rejected(
    interrupted_directory, capture_error, small_dataset
):
    files = read_files(interrupted_directory)
    assert "steps would change" in capture_error("train", "resume=run", "steps=99")
    assert "model.name would change" in capture_error("train", "resume=run", "model=conv")
    assert "other settings" in capture_error("train", *small_dataset, "hydra.run.dir=run")
    with FileLock(interrupted_directory / ".lock"):
        assert "Another process" in capture_error("train", "resume=run")
    assert read_files(interrupted_directory) == files


def test_changed_data_is_rejected(train_with_hook, capture_error, small_dataset):
    shutil.copy(small_dataset[1].partition("=")[2], "copy.npz")
    train_with_hook(2, send_sigint, "model=dense", "data.path=copy.npz")
    arrays = dict(np.load("copy.npz"))
    arrays["images"][0] = 0
    np.savez("copy.npz", **arrays)
    assert "data or its labels have changed" in capture_error("train", "resume=run")


def test_finished_run_is_neither_resumed_nor_overwritten(
    trained_run, capture_error, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    directory = trained_run.directory
    files = read_files(directory)
    assert "has finished" in capture_error("train", f"resume={directory}")
    assert "finished run" in capture_error("train", "data=mnist_5k", f"hydra.run.dir={directory}")
    assert read_files(directory) == files
