"""The LightningModule that trains any network by any method, under any Trainer."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, cast

import torch
from lightning import LightningModule
from PIL import Image
from torch import Tensor
from torchmetrics.classification import MulticlassAccuracy

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.hardware import disable_autocast
from ssl_mnist.base.images import to_float
from ssl_mnist.config.instantiation import instantiate_node
from ssl_mnist.config.plugins import import_stored_target, require_safe
from ssl_mnist.data.datamodule import Batch, SemiSupervisedDataModule
from ssl_mnist.data.tensors import SampleSet
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.methods.method import Method
from ssl_mnist.methods.phases import PhaseScheduler
from ssl_mnist.methods.teacher import Teacher
from ssl_mnist.methods.term import ReconstructionLoss, Step
from ssl_mnist.networks.base import Network
from ssl_mnist.runs import Checkpoint, Provenance, Run


class Losses(NamedTuple):
    total: Tensor  # the weighted sum
    by_term: dict[str, Tensor]


class ClassifierModule(LightningModule):
    """Trains `network` by gradient descent. Its EMA, the teacher, is what is evaluated and saved.

    Args:
        classifier: The network, with its preprocessing and its classes.
        provenance: The config, and the description of the data that checkpoints store.
    """

    network_class: ClassVar[type[Network] | None] = None  # unless `model.network` names another

    def __init__(self, classifier: Classifier, provenance: Provenance) -> None:
        super().__init__()
        self.student, self.provenance, self.config = classifier, provenance, provenance.config
        self.network, self.total_steps = classifier.network, int(self.config.steps)
        self.method = Method(provenance.method, self.get_reconstruction_loss() is not None)
        self.teacher = Teacher(self.network, provenance.method.teacher_decay)
        self.scheduler = PhaseScheduler(self.method, self.teacher)
        # The extra class stands for all classes without a training label, and is never predicted.
        self.accuracy = MulticlassAccuracy(max(len(classifier.classes), 1) + 1, average="micro")
        self.replay_losses: Callable[..., Losses] | None = None  # as a CUDA graph
        self.are_terms_set_up = False

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Any]:
        terms, weights = self.method.terms, self.scheduler.phase.get_weights(self.global_step)
        factors = {name: weights[name] * terms[name].scale(self.total_steps) for name in weights}
        losses = (self.replay_losses or self.compute_losses)(batch, factors)
        return {"loss": losses.total, "scalars": self._log_losses(losses, weights)}

    def compute_losses(self, batch: Batch, factors: Mapping[str, float]) -> Losses:
        """Run the shared forward pass, and sum the terms that `factors` names and weights."""
        encodings = self.network.encode(batch.inputs)
        logits = self.network.classify(encodings)
        reconstruction_loss = self.get_reconstruction_loss()
        step = Step(batch, self.network, self.teacher, encodings, logits, reconstruction_loss)
        by_term = {name: self.method.terms[name](step) for name in factors}
        return Losses(cast(Tensor, sum(factors[name] * by_term[name] for name in factors)), by_term)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        self.teacher.update_ema(self.global_step)

    def forward(self, images: Tensor) -> Tensor:
        """Return the teacher's logits for images (N, C, H, W), as uint8 or in [0, 1]."""
        inputs, encoder = to_float(images), self.student.input_encoder
        with disable_autocast(self.device):
            if encoder is not None and inputs.dim() > 2:
                inputs = encoder(inputs.cpu()).to(self.device)
            return self.teacher.get_eval_network()(inputs)

    def validation_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        self._log_accuracy("val/accuracy", *batch)

    def test_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        self._log_accuracy("test/accuracy", *batch)

    def predict_step(self, batch: tuple[Tensor, ...] | Tensor, batch_idx: int = 0) -> Tensor:
        return self(batch if isinstance(batch, Tensor) else batch[0])

    def get_reconstruction_loss(self) -> ReconstructionLoss | None:
        """Return the model's reconstruction loss, or None if it has no decoder."""
        return None

    def pictures(self, network: Network, shown: SampleSet) -> dict[str, Image.Image]:
        """Return this model's own figures by name, given the trained network and the test set."""
        return {}

    @property
    def classifier(self) -> Classifier:
        return replace(self.student, network=self.teacher.get_eval_network())

    @property
    def datamodule(self) -> SemiSupervisedDataModule:
        datamodule = cast(Any, self.trainer).datamodule
        if not isinstance(datamodule, SemiSupervisedDataModule):
            raise UserError("Fit this module with the DataModule that ssl_mnist.build returns.")
        return datamodule

    def setup_terms(self, datamodule: SemiSupervisedDataModule) -> None:
        """Call each term's `setup`, once. It must precede loading a checkpoint's buffers."""
        for term in () if self.are_terms_set_up else self.method.terms.values():
            term.setup(datamodule.data)
        self.are_terms_set_up = True

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.setup_terms(self.datamodule)

    def configure_optimizers(self) -> Any:
        if 0 < (length := self.trainer.estimated_stepping_batches) < math.inf:
            self.total_steps = int(length)
        parameters = [*self.network.named_parameters(), *self.method.named_parameters("method")]
        groups = [
            {"params": [x for name, x in parameters if name.startswith("decoder.") == is_decoder]}
            for is_decoder in (False, True)
        ]
        settings, schedule = dict(self.config.optimizer), self.config.schedule
        if self.trainer.gradient_clip_val:
            settings.pop("fused", None)  # Lightning cannot clip for a fused optimizer
        optimizer = instantiate_node("optimizer", settings)(groups)
        factors: list[Any] = [
            lambda _, scale=scale: (
                scale * schedule.compute_factor(self.global_step, self.total_steps)
            )
            for scale in (1, schedule.decoder_lr_multiplier)
        ]
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factors)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    def on_train_start(self) -> None:
        self.scheduler.phases = self.method.schedule_phases(self.total_steps)
        self.datamodule.seek_step(self.global_step * self.trainer.accumulate_grad_batches)
        self.scheduler.update(self.global_step, self.method, self.teacher, self.datamodule)

    def on_train_batch_end(self, *_: Any) -> None:
        if self.global_step >= self.total_steps:
            self.trainer.should_stop = True  # for a Trainer without a length of its own
        elif self.scheduler.is_due(self.global_step):
            self.scheduler.update(self.global_step, self.method, self.teacher, self.datamodule)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self.teacher.get_eval_network()  # updates the statistics, which the stored teacher needs
        return super().state_dict(*args, **kwargs)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= Checkpoint(self.classifier, self.provenance).to_state()

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = None, **_: Any
    ) -> Self:
        """Rebuild the module, importing only what the plugin allowlist permits."""
        run = Run(checkpoint_path)
        classifier, provenance = run.read_checkpoint()
        require_safe(provenance.config.model_dump(include={"method", "optimizer"}))
        classifier.network.train().requires_grad_()
        module = import_stored_target(provenance.config.model.target)(classifier, provenance)
        # The terms have no buffers until their `setup`.
        module.load_state_dict(run.read_training_state()["state_dict"], strict=False)
        return module.to(map_location or "cpu")

    def _log_losses(self, losses: Losses, weights: Mapping[str, float]) -> dict[str, Any]:
        """Log only at the steps that a logger or callback reads, since each value costs 0.2 ms."""
        step, interval = self.global_step + 1, cast(Any, self.trainer).log_every_n_steps
        is_due = step in (1, self.total_steps) or (interval and step % interval == 0)
        if not (is_due or self.trainer.is_last_batch):
            return {}
        scalars: dict[str, Tensor | float] = {
            "train/loss": losses.total.detach(),
            **{f"train/{name}_loss": loss.detach() for name, loss in losses.by_term.items()},
            **{f"train/{name}_weight": float(weight) for name, weight in weights.items()},
        }
        self.log_dict(scalars, batch_size=1)
        return scalars

    def _log_accuracy(self, name: str, inputs: Tensor, labels: Tensor) -> None:
        if self.student.is_trained:
            labels = labels.clamp(max=len(self.student.classes))
            self.accuracy.update(self(inputs).argmax(1), labels)
            self.log(name, self.accuracy, batch_size=len(labels), prog_bar=True)
