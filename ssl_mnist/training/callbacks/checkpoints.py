"""Periodic checkpoints, which a diverged run never overwrites."""

import signal
import threading
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from ssl_mnist.base.errors import UserError
from ssl_mnist.runs import Run


def require_finite(module: LightningModule) -> None:
    """Raise if training has diverged. The weights stay non-finite, so rare checks suffice."""
    if not torch.stack([weight.sum() for weight in module.parameters()]).isfinite().all():
        raise UserError(
            f"The loss was not finite by step {module.global_step}, so training stopped. "
            "Any checkpoint is from before that. Try a lower optimizer.lr."
        )


class FiniteWeightsCheck(Callback):
    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.global_step % 100 == 0 or trainer.global_step == trainer.max_steps:
            require_finite(module)


class RunCheckpointIO(TorchCheckpointIO):
    """Reads and writes the run's checkpoint through `Run`, atomically and with migrations.

    Any other path belongs to a callback, or returns the weights from DDP's processes.
    """

    def __init__(self, run: Run) -> None:
        self.run = run

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, *args: Any, **kwargs: Any
    ) -> None:
        if Path(path) != self.run.checkpoint_path:
            return super().save_checkpoint(checkpoint, path, *args, **kwargs)
        self.run.write_checkpoint(checkpoint)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if Path(path) != self.run.checkpoint_path:
            return super().load_checkpoint(path, weights_only=True)
        state = self.run.read_training_state()
        state["callbacks"].pop("Timer", None)  # trainer.max_time counts from the last resume
        return state


class PeriodicCheckpoint(Callback):
    """Saves after the first step, every `interval_seconds`, on a signal, and at the end.

    Ctrl-C and SIGTERM then stop the run. If a launcher has its own SIGTERM handler, that signal
    only saves: submitit ignores it, and requeues the job on the signal that follows.
    """

    def __init__(self, path: Path, interval_seconds: float) -> None:
        self.path, self.interval_seconds, self.next_save_time = path, interval_seconds, 0.0
        self.stop_signals = {signal.SIGINT, *([] if has_sigterm_handler() else [signal.SIGTERM])}
        self.interrupted = False
        self.previous_handlers: dict[int, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"interrupted": self.interrupted}

    @staticmethod
    def is_interrupted(checkpoint: dict[str, Any], total_steps: int) -> bool:
        """Return whether a signal or the time limit, and not early stopping, ended the run."""
        state = checkpoint["callbacks"].get("PeriodicCheckpoint", {})
        return bool(state.get("interrupted")) and checkpoint["global_step"] < total_steps

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                self.previous_handlers[number] = signal.signal(number, self._handle_signal)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        reduce_decision = trainer.strategy.reduce_boolean_decision
        if reduce_decision(self.interrupted, all=False):
            trainer.should_stop = self.interrupted = True
        elif reduce_decision(time.monotonic() >= self.next_save_time, all=False):
            self._save_checkpoint(trainer, module)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        timers = (x for x in trainer.callbacks if isinstance(x, Timer))  # type: ignore[attr-defined]
        self.interrupted |= any((timer.time_remaining() or 1) <= 0 for timer in timers)
        self._save_checkpoint(trainer, module)
        self.on_exception()

    def on_exception(self, *_: Any) -> None:
        for signal_number, handler in self.previous_handlers.items():
            signal.signal(signal_number, handler)

    def _save_checkpoint(self, trainer: Trainer, module: LightningModule) -> None:
        require_finite(module)
        trainer.save_checkpoint(self.path, weights_only=False)  # with the optimizer's state
        self.next_save_time = time.monotonic() + self.interval_seconds

    def _handle_signal(self, signal_number: int, _: Any) -> None:
        self.interrupted |= signal_number in self.stop_signals
        self.next_save_time = 0.0


def has_sigterm_handler() -> bool:
    """Return whether other code, such as a cluster launcher, handles SIGTERM."""
    return signal.getsignal(signal.SIGTERM) not in (signal.SIG_DFL, signal.default_int_handler)
