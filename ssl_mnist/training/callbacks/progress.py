"""The training progress bar."""

from typing import Any

from lightning import Trainer
from lightning.pytorch import callbacks

from ssl_mnist.base.progress import ProgressBar


class StepProgressBar(callbacks.ProgressBar):
    """One bar over all steps of the run, which also shows the phase and the loss."""

    bar: Any = None
    is_enabled = True

    def disable(self) -> None:
        self.is_enabled = False

    def enable(self) -> None:
        self.is_enabled = True

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        options = {"initial": trainer.global_step, "dynamic_ncols": True}
        self.bar = ProgressBar("training", trainer.max_steps, "step", self.is_enabled, **options)

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        if self.bar.update():
            loss = f"{outputs['loss'].item():.3f}"
            self.bar.set_postfix(phase=module.scheduler.phase.name, loss=loss, refresh=False)

    def on_train_end(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
