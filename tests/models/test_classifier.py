"""The LightningModule and the LightningDataModule under a user's Trainer."""

import csv

import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch.utils.data import DataLoader

import ssl_mnist


@pytest.fixture
def build_training(small_dataset):
    return lambda *overrides: ssl_mnist.build(*small_dataset, "model=dense", *overrides)


def build_trainer(**options):
    defaults = {"accelerator": "cpu", "enable_checkpointing": False, "logger": False}
    return Trainer(enable_progress_bar=False, enable_model_summary=False, **defaults | options)


class LearningRateRecorder(Callback):
    def __init__(self):
        self.rates = []

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.rates.append(optimizer.param_groups[0]["lr"])


@pytest.mark.parametrize("model", ["conv", "vmf", "probe"])
def test_module_fits_tests_predicts_and_reloads(build_training, digits, tmp_path, model):
    module, datamodule = build_training(f"model={model}")
    checkpoint = ModelCheckpoint(tmp_path, monitor="val/accuracy", mode="max")
    trainer = build_trainer(
        max_epochs=20,
        callbacks=[checkpoint, EarlyStopping("train/loss", patience=20)],
        enable_checkpointing=True,
        logger=CSVLogger(tmp_path),
        log_every_n_steps=3,
        gradient_clip_val=1.0,
        precision="bf16-mixed" if model == "vmf" else "32-true",
    )
    trainer.fit(module, datamodule)
    images, labels = digits.test.images[::10, None], datamodule.test.labels
    logits = module(images / 255)
    accuracy = float((logits.argmax(1) == labels).float().mean())
    assert accuracy > 0.6
    metrics = trainer.test(module, datamodule, verbose=False)
    assert metrics == [{"test/accuracy": pytest.approx(accuracy)}]
    predicted_logits = torch.cat(trainer.predict(module, datamodule))
    torch.testing.assert_close(predicted_logits, logits, atol=0.02, rtol=0)
    torch.testing.assert_close(torch.cat(trainer.predict(module, DataLoader(images, 30))), logits)
    with next(tmp_path.rglob("metrics.csv")).open() as file:
        columns = set(next(csv.reader(file)))
    assert {"train/loss", "train/pseudo_label_loss", "val/accuracy"} <= columns

    loaded = type(module).load_from_checkpoint(checkpoint.best_model_path)
    (metrics,) = build_trainer().validate(loaded, datamodule, verbose=False)
    assert metrics["val/accuracy"] == pytest.approx(float(checkpoint.best_model_score))
    predictions = ssl_mnist.load(checkpoint.best_model_path).predict(images.numpy())
    assert predictions.tolist() == loaded(images).argmax(1).tolist()
    build_trainer(max_steps=3).fit(loaded, datamodule)
    assert loaded.global_step == 3


@pytest.mark.parametrize(
    ("method", "options", "steps"),
    [
        ("self_training", {"max_epochs": 4}, 4 * 3),  # 350 unlabeled images in batches of 128
        ("supervised", {"max_epochs": 4}, 4),  # 50 labeled images in batches of 136
        ("self_training", {"max_steps": 40}, 40),
        ("self_training", {"max_epochs": -1}, 10),
        ("self_training", {"max_epochs": 4, "accumulate_grad_batches": 2}, 4 * 2),
    ],
)
def test_schedule_spans_the_trainer_length(build_training, method, options, steps):
    recorder = LearningRateRecorder()
    overrides = f"method={method}", "steps=10", "schedule.warmup=0", "schedule.decay=1"
    build_trainer(callbacks=[recorder], **options).fit(*build_training(*overrides))
    assert recorder.rates == pytest.approx([3e-3 * (1 - step / steps) for step in range(steps)])


def test_resuming_from_a_callback_checkpoint_is_bit_exact(build_training, tmp_path):
    checkpoint = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    expected, resumed = build_training(), build_training()
    build_trainer(max_epochs=4, callbacks=[checkpoint], enable_checkpointing=True).fit(*expected)
    path = tmp_path / "epoch=1.ckpt"
    build_trainer(max_epochs=4).fit(*resumed, ckpt_path=path, weights_only=True)
    images = expected.datamodule.test.images
    assert torch.equal(resumed.module(images), expected.module(images))
