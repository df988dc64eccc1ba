"""The run's scalar curves in TensorBoard."""

from collections.abc import Mapping
from typing import Any

from lightning import Callback, Trainer
from torch import Tensor

from ssl_mnist.runs import Run
from ssl_mnist.training.tensorboard import RunLogger


class ScalarHistory(Callback):
    """Writes what the module logs, and the accuracy of the terms' pseudo-labels.

    The hidden labels are for monitoring only: nothing computed here affects training. Checkpoints
    store the history, so a resumed run rewrites it with no step lost or repeated.
    """

    def __init__(self, run: Run, hidden_labels: Tensor) -> None:
        run.delete_event_files()
        self.logger, self.hidden_labels = RunLogger(run.directory), hidden_labels
        self.history: list[tuple[int, dict[str, float]]] = []

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        for step, scalars in self.history:
            self.logger.log_metrics(scalars, step)

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        self._log_scalars(outputs["scalars"], trainer.global_step)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        metrics = trainer.callback_metrics.items()
        scalars = {name: value for name, value in metrics if name.startswith("val/")}
        is_known = self.hidden_labels >= 0
        for term in module.method.terms.values() if is_known.any() else ():
            for name, pseudo_labels in term.get_pseudo_labels().items():
                labels, expected = pseudo_labels.cpu()[is_known], self.hidden_labels[is_known]
                scalars[f"val/{name}_accuracy"] = (labels == expected).sum() / (labels >= 0).sum()
                scalars[f"val/{name}_coverage"] = (labels >= 0).float().mean()
        self._log_scalars(scalars, trainer.global_step)

    def on_fit_end(self, *_: Any) -> None:
        self.logger.finalize("success")

    def on_exception(self, *_: Any) -> None:
        self.on_fit_end()

    def _log_scalars(self, scalars: Mapping[str, Any], step: int) -> None:
        if scalars:
            self.history.append((step, {name: float(value) for name, value in scalars.items()}))
            self.logger.log_metrics(self.history[-1][1], step)
