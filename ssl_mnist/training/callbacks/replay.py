"""Steps as CUDA graphs. A step is hundreds of tiny kernels, slower to launch than to run."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from ssl_mnist.base.hardware import disable_autocast
from ssl_mnist.config.comparison import flatten_config
from ssl_mnist.config.registry import IMPORT_PATHS
from ssl_mnist.config.schema import Config
from ssl_mnist.data.datamodule import Batch
from ssl_mnist.models.classifier import Losses


def can_replay(config: Config) -> bool:
    """Return whether steps may skip their Python code, as only built-in parts allow."""
    trainer = config.trainer
    sections = config.model_dump(include={"model", "method", "augment"}, by_alias=True)
    targets = {value for key, value in flatten_config(sections) if key.endswith("._target_")}
    return (
        trainer.accelerator in ("cuda", "gpu")
        and torch.cuda.is_available()
        and (trainer.devices, trainer.strategy) == (1, "auto")
        and trainer.precision in ("bf16-mixed", "32-true")  # fp16 scales the loss afterwards
        and not (trainer.detect_anomaly or config.model.network or any(config.callbacks.values()))
        and targets <= IMPORT_PATHS.keys()
    )


class GraphedFunction:
    """Calls a function of tensors once, captures it on the second call, and then replays it.

    The shapes must not change, and each replay overwrites the previous result.
    """

    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self.function, self.device = function, device
        self.static_inputs: list[Tensor] = []
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor) -> Any:
        if not self.static_inputs:  # the warm-up call loads the kernels and fills the caches
            self.static_inputs = [tensor.to(self.device, copy=True) for tensor in inputs]
            return self.function(*self.static_inputs)
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
                self.result = self.function(*self.static_inputs)
        for static_input, tensor in zip(self.static_inputs, inputs, strict=True):
            static_input.copy_(tensor, non_blocking=True)
        self.graph.replay()
        return self.result


class CudaGraphReplay(Callback):
    """Replays the augmentation, and the forward and backward passes, captured once per phase.

    Lightning's own backward pass then has nothing to do, and the gradients are assigned after it.
    """

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.module, self.phase = module, None
        module.replay_losses = self.replay_losses
        module.datamodule.replay_augmentation = self.replay_augmentation

    def replay_augmentation(self, inputs: Tensor) -> Tensor:
        if self.phase is not self.module.scheduler.phase:
            self.phase = self.module.scheduler.phase
            self.augment = GraphedFunction(self.module.datamodule.augment_inputs, inputs.device)
            self.run_passes = GraphedFunction(self._run_passes, inputs.device)
        return self.augment(inputs)

    def replay_losses(self, batch: Batch, factors: Mapping[str, float]) -> Losses:
        self.term_names = list(factors)
        losses, self.gradients = self.run_passes(torch.tensor([*factors.values()]), *batch)
        return Losses(losses.total.detach().requires_grad_(), losses.by_term)

    def _run_passes(self, factors: Tensor, *batch: Tensor) -> tuple[Losses, list[Any]]:
        self.module.zero_grad()
        named_factors = dict(zip(self.term_names, factors, strict=True))
        total, by_term = self.module.compute_losses(Batch(*batch), named_factors)
        with disable_autocast(total.device):
            total.backward()
        gradients = [(x, x.grad) for x in self.module.parameters() if x.grad is not None]
        self.module.zero_grad()
        return Losses(total.detach(), {name: x.detach() for name, x in by_term.items()}), gradients

    def on_after_backward(self, *_: Any) -> None:
        for parameter, gradient in self.gradients:
            parameter.grad = gradient

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        module.replay_losses = module.datamodule.replay_augmentation = None
        vars(self).clear()  # frees the graphs now: the collector might do so during a capture
