"""The LightningDataModule: a labeled and an unlabeled loader, concatenated and augmented."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from lightning import LightningDataModule
from torch import Tensor

from ssl_mnist.base.images import to_float
from ssl_mnist.base.seeding import Stream, seed_device
from ssl_mnist.data.augmentations import Augmentation
from ssl_mnist.data.sampler import EvaluationLoader, IndexGroup, TrainLoader
from ssl_mnist.data.tensors import SampleSet, TrainingData


class Batch(NamedTuple):
    """The labeled samples of one step, followed by the unlabeled ones."""

    inputs: Tensor  # augmented: images (labeled + unlabeled, C, H, W), or embeddings for a probe
    clean_inputs: Tensor  # before augmentation
    labels: Tensor  # (labeled,)
    unlabeled_indices: Tensor  # (unlabeled,), into the training data

    @property
    def labeled(self) -> slice:
        return slice(len(self.labels))

    @property
    def unlabeled(self) -> slice:
        return slice(len(self.labels), None)


class SemiSupervisedDataModule(LightningDataModule):
    """Serves a few labeled samples together with a pool of unlabeled ones.

    An epoch is one pass over the pool, or over the labels if the method does not use the pool.

    Args:
        data: The training data.
        augmentation: Applied to every training batch.
        seed: Determines every batch and its augmentation.
        val: Monitored during training, and never trained on.
        test: Likewise, after training.
    """

    def __init__(
        self,
        data: TrainingData,
        augmentation: Augmentation,
        seed: int,
        val: SampleSet | None = None,
        test: SampleSet | None = None,
    ) -> None:
        super().__init__()
        self.data, self.augmentation, self.seed = data, augmentation, seed
        self.val, self.test = val, test
        self.epoch_steps: int | None = None  # overrides the length of an epoch
        self.phase_augmentation = Augmentation({})
        self.replay_augmentation: Callable[[Tensor], Tensor] | None = None  # as a CUDA graph

    def train_dataloader(self) -> dict[str, TrainLoader]:
        trainer: Any = self.trainer
        data = self.data.to_device(trainer.strategy.root_device)
        labeled_size, unlabeled_size = trainer.lightning_module.method.max_batch_sizes
        size = len(self.pool_indices if unlabeled_size else data.labeled_indices)
        step_count = math.ceil(size / (unlabeled_size or labeled_size) / trainer.world_size)
        length = self.epoch_steps or step_count
        self.labeled, self.unlabeled = (
            TrainLoader(data, length, self.seed, stream, trainer.global_rank, trainer.world_size)
            for stream in (Stream.LABELED_ORDER, Stream.UNLABELED_ORDER)
        )
        return {"labeled": self.labeled, "unlabeled": self.unlabeled}

    def val_dataloader(self) -> Any:
        return EvaluationLoader(self.val) if self.val else []

    def test_dataloader(self) -> Any:
        return EvaluationLoader(self.test) if self.test else []

    def predict_dataloader(self) -> EvaluationLoader:
        """Serve the test set or, if there is none, the training set."""
        return EvaluationLoader(self.test or self.data)

    @property
    def pool_indices(self) -> Tensor:
        """The unlabeled samples or, if there are none, the labeled ones."""
        return self.data.pool_indices if len(self.data.pool_indices) else self.data.labeled_indices

    def seek_step(self, step: int) -> None:
        """Position the loaders. Lightning restores none that it created to estimate the length."""
        self.labeled.step = self.unlabeled.step = step

    def configure_sampling(
        self, batch_sizes: tuple[int, int], groups: Sequence[IndexGroup], augmentation: Augmentation
    ) -> None:
        """Set the labeled and unlabeled batch sizes, the pool's groups and extra augmentation."""
        self.labeled.set_groups([IndexGroup(self.data.class_balanced_indices)], batch_sizes[0])
        self.unlabeled.set_groups(groups or [IndexGroup(self.pool_indices)], batch_sizes[1])
        self.phase_augmentation = augmentation

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        if isinstance(batch, dict):
            return batch  # the training data is already on the device
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if not isinstance(batch, dict):
            return batch
        labeled, unlabeled = batch["labeled"], batch["unlabeled"]
        clean = to_float(torch.cat([labeled.inputs, unlabeled.inputs]))
        # This seed also determines the step's other random numbers, such as a VAE's noise.
        seed_device(clean.device, self.seed, Stream.STEP, self.labeled.step, self.labeled.rank)
        augment = self.replay_augmentation or self.augment_inputs
        return Batch(augment(clean), clean, labeled.labels, unlabeled.indices)

    def augment_inputs(self, inputs: Tensor) -> Tensor:
        """Apply the phase's augmentation, and then the run's."""
        return self.augmentation(self.phase_augmentation(inputs))
