"""The one call of `Trainer.fit`, which training, the estimator and cross-validation share."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from ssl_mnist.base.workarounds import disable_nvml_check
from ssl_mnist.config.instantiation import instantiate_node, validate_group
from ssl_mnist.config.schema import Config
from ssl_mnist.data.datamodule import SemiSupervisedDataModule
from ssl_mnist.models.classifier import ClassifierModule
from ssl_mnist.runs import Run
from ssl_mnist.training.callbacks import checkpoints
from ssl_mnist.training.callbacks.checkpoints import PeriodicCheckpoint, RunCheckpointIO
from ssl_mnist.training.callbacks.progress import StepProgressBar
from ssl_mnist.training.callbacks.replay import CudaGraphReplay, can_replay

MIN_VALIDATION_INTERVAL = 200  # steps; one validation costs about five
_IGNORED_WARNINGS = (
    r".*LeafSpec.*",
    r"The `srun` command is available",
    r"GPU available but not used",
    r".*smaller than the logging interval",
    r"Found \d+ module\(s\) in eval mode",  # the teacher
    r"Total length of `list` across ranks is zero",  # there is no validation set
    r"Checkpoint directory .* exists",
)


def fit_module(
    module: ClassifierModule,
    datamodule: SemiSupervisedDataModule,
    run: Run | None = None,
    callbacks: Sequence[Callback] = (),
) -> None:
    """Train for the config's steps, and leave the module on the CPU.

    With a `run`, checkpoints are written to it, and training resumes from its checkpoint.

    Raises:
        KeyboardInterrupt: If a signal or `trainer.max_time` stopped training early.
    """
    config, callbacks = module.config, list(callbacks)
    datamodule.epoch_steps = int(config.steps)  # short epochs would only add overhead
    callbacks[:0] = checkpoints.FiniteWeightsCheck(), *[CudaGraphReplay()] * can_replay(config)
    if run:
        callbacks.append(PeriodicCheckpoint(run.checkpoint_path, config.checkpoint_seconds))
        callbacks += [StepProgressBar()] * config.trainer.enable_progress_bar
    checkpoint_path = run.checkpoint_path if run and run.checkpoint_path.exists() else None
    with _suppress_lightning_messages():
        try:
            trainer = _build_trainer(config, callbacks, run)
            trainer.fit(module, datamodule=datamodule, ckpt_path=checkpoint_path)
        except SystemExit as error:
            if isinstance(error.__context__, KeyboardInterrupt):  # as Lightning reports Ctrl-C
                raise KeyboardInterrupt from None
            raise
    module.cpu()
    if run and PeriodicCheckpoint.is_interrupted(run.read_training_state(), int(config.steps)):
        raise KeyboardInterrupt


def _build_trainer(config: Config, callbacks: list[Callback], run: Run | None) -> Trainer:
    disable_nvml_check()
    steps, logger = int(config.steps), None
    with validate_group("callbacks", MisconfigurationException):
        callbacks += filter(None, instantiate_node("callbacks", config.callbacks).values())
    if run and config.logger:
        logger = instantiate_node("logger", config.logger, save_dir=str(run.directory))
    arguments: dict[str, Any] = {
        "val_check_interval": steps // max(min(steps // MIN_VALIDATION_INTERVAL, 10), 1),
        "check_val_every_n_epoch": None,
        "num_sanity_val_steps": 0,
    } | config.trainer.model_dump()
    strategy = config.trainer.strategy
    if strategy == "ddp_spawn" or (strategy in ("auto", "ddp") and config.trainer.devices != 1):
        # Plain `ddp` would relaunch a whole sweep, and a phase may leave the decoder unused.
        arguments["strategy"] = "ddp_spawn_find_unused_parameters_true"
    with validate_group("trainer", MisconfigurationException):
        return Trainer(
            max_steps=steps,
            max_epochs=-1,
            callbacks=callbacks,
            logger=logger or False,
            # A cluster's launcher starts the job, so Lightning must ignore Slurm's variables.
            plugins=[LightningEnvironment(), *([RunCheckpointIO(run)] if run else [])],
            enable_checkpointing=any(isinstance(callback, Checkpoint) for callback in callbacks),
            default_root_dir=run.directory if run else None,
            **arguments,
        )


@contextmanager
def _suppress_lightning_messages() -> Iterator[None]:
    loggers = [logging.getLogger(f"lightning.{package}") for package in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="|".join(_IGNORED_WARNINGS))
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
