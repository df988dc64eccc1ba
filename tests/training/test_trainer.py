import subprocess
import sys

import ssl_mnist


def test_callbacks_and_logger_are_config_groups(train, small_dataset):
    groups = "callbacks=[early_stopping,best_checkpoint]", "logger=csv"
    intervals = "trainer.val_check_interval=2", "trainer.log_every_n_steps=2"
    overrides = "model=probe", "method=supervised", "steps=50", "optimizer.lr=0"
    run = train(*small_dataset, *overrides, *groups, *intervals)
    assert [step for step, _ in run.read_scalars("val/accuracy")] == [2, 4, 6, 8]
    assert "val/accuracy" in next(run.directory.glob("csv/*/metrics.csv")).read_text()
    best_model = ssl_mnist.load(next(run.directory.rglob("best.ckpt")))
    assert best_model.classes_.tolist() == list(range(10))


def test_ddp_with_two_processes_writes_one_run(small_dataset, open_run, tmp_path):
    overrides = "trainer.accelerator=cpu", "trainer.devices=2", "threads=1", "steps=60"
    arguments = *small_dataset, *overrides, f"hydra.run.dir={tmp_path}"
    command = sys.executable, "-m", "ssl_mnist.train", *arguments
    result, run = subprocess.run(command, capture_output=True, text=True), open_run(tmp_path)
    assert result.returncode == 0, result.stderr
    assert run.summary["test_size"] == 100 and run.summary["test_accuracy"] > 0.85
    assert result.stdout.count("run directory") == 1
    assert [step for step, _ in run.read_scalars("train/loss")] == [1, 50, 60]
