"""Read → preprocess → embed → propagate labels → train → calibrate → write the run."""

from collections.abc import Callable

import torch

from ssl_mnist.base.hardware import use_threads
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.config.schema import Config
from ssl_mnist.data.sources import Source
from ssl_mnist.pipeline import stages
from ssl_mnist.pipeline.building import Training, build_classifier, build_training
from ssl_mnist.pipeline.calibration import calibrate_classifier
from ssl_mnist.pipeline.console import describe_failures, describe_split
from ssl_mnist.pipeline.model_selection import select_model
from ssl_mnist.pipeline.result import TrainingResult
from ssl_mnist.pipeline.resuming import restore_run
from ssl_mnist.pipeline.summary import write_results
from ssl_mnist.runs import Run
from ssl_mnist.training.callbacks.history import ScalarHistory
from ssl_mnist.training.trainer import fit_module


def run_pipeline(
    overrides: ConfigOverrides,
    config: Config,
    run: Run | None = None,
    *,
    source: Source | None = None,
    notify: Callable[[list[str]], None] = lambda lines: None,
    start_time: float = 0.0,
) -> TrainingResult:
    """Train and calibrate a classifier.

    Args:
        overrides: The user's overrides, from which model selection composes its candidates.
        config: The config that they compose to.
        run: The directory to write, and to resume from if it has a checkpoint.
        source: The data, in place of that which `config.data` names.
        notify: Receives lines for the user.
        start_time: The `time.time()` from which the summary counts the seconds.
    """
    split = stages.read_split(config, source)
    notify(describe_split(split))
    if run and run.checkpoint_path.exists():
        split, selection = restore_run(run, overrides, config, split)
    else:
        selection = select_model(overrides, config, split.train)
    notify(selection.messages)
    config = selection.config
    if run:
        run.write_config(config, split.source_indices[split.train.labeled_indices].tolist())

    with use_threads(int(config.threads)):
        classifier = build_classifier(
            config, split.train.classes, selection.encoder, split.source.scale
        )
        split, data = stages.preprocess_training_set(config, classifier, split)
        notify(describe_failures(split))
        data = stages.embed_training_set(config, classifier, data)
        data = stages.propagate_labels(config, classifier, data)
        training = build_training(config, classifier, data, split)
        fit_module(*training, run, [ScalarHistory(run, split.hidden_labels)] if run else [])
        assessment = calibrate_classifier(training, split.train)
        result = TrainingResult(selection, split, training, assessment)
        if run:
            write_results(run, result, start_time)
    return result


def build(*overrides: str) -> Training:
    """Return the LightningModule and LightningDataModule of these settings, for any Trainer.

    >>> module, datamodule = build("data=mnist_5k", "model=dense", "labels=50")
    >>> len(datamodule.data.labeled_indices)
    50
    """
    parsed = ConfigOverrides.from_arguments(overrides)
    split = stages.read_split(config := parsed.compose_config())
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        config = select_model(parsed, config, split.train).config
        classifier = build_classifier(config, split.train.classes, scale=split.source.scale)
        split, data = stages.preprocess_training_set(config, classifier, split)
        data = stages.embed_training_set(config, classifier, data)
        data = stages.propagate_labels(config, classifier, data)
        return build_training(config, classifier, data, split)
