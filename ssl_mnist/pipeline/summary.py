"""The last stage: score the final weights once, and write the run's outputs."""

import platform
import time
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from torch import Tensor
from torchmetrics.functional import mean_squared_error

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.images import to_float
from ssl_mnist.base.outputs import encode_png
from ssl_mnist.config.instantiation import instantiate_node
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.inference.forward import Outputs, reconstruct_images, run_inference
from ssl_mnist.io.csv_writing import encode_csv
from ssl_mnist.networks.pixel_losses import compute_binary_cross_entropy
from ssl_mnist.pipeline.figures import draw_figures, log_projector
from ssl_mnist.pipeline.result import TrainingResult
from ssl_mnist.runs import Checkpoint, Run, Summary
from ssl_mnist.training.tensorboard import RunLogger

PACKAGES = ("ssl-mnist", "torch", "torchvision", "lightning", "hydra-core", "torchmetrics")
HYPERPARAMETERS = ("model", "method", "data", "augment", "labels", "unlabeled", "seed", "steps")


def write_results(run: Run, result: TrainingResult, start_time: float) -> None:
    """Write the final checkpoint, the figures and then summary.json, which finishes the run."""
    classifier, (module, datamodule) = result.assessment.classifier, result.training
    checkpoint = Checkpoint(classifier, module.provenance)
    run.write_checkpoint(run.read_training_state() | checkpoint.to_state())
    test, outputs = result.split.test, None
    if test and datamodule.test:
        outputs = _compute_outputs(classifier, datamodule.test.inputs, test)
    summary, logger = _build_summary(result, outputs), RunLogger(run.directory)
    for name, figure in draw_figures(result, outputs).items():
        write_atomically(run.get_figure_path(name), encode_png(figure))
        logger.log_figure(name, figure, summary.steps)
    log_projector(logger, result, summary.steps)
    settings = {key: getattr(summary, key) for key in HYPERPARAMETERS}
    scores = {
        "test/accuracy": summary.test_accuracy,
        "train/accuracy": summary.train_accuracy,
        "test/reconstruction_loss": summary.test_reconstruction_loss,
    }
    logger.log_results(settings | {"lr": module.config.optimizer["lr"]}, scores, summary.steps)
    logger.finalize("success")
    if classifier.is_trained and not result.split.source.is_built_in:
        train, rows = result.split.train, [("file", "label", "likely", "agreement")]
        for index, suggestion, agreement in result.assessment.label_issues:
            labels = train.classes[train.labels[index]], train.classes[suggestion]
            rows.append((train.collection.names[index], *labels, f"{agreement:.2f}"))
        write_atomically(run.label_issues_path, encode_csv(rows))
    run.write_summary(replace(summary, seconds=round(time.time() - start_time, 1)))


def _build_summary(result: TrainingResult, outputs: Outputs | None) -> Summary:
    (classifier, estimate, ood_indices, _, weights), split = result.assessment, result.split
    module, data = result.training.module, result.training.datamodule.data
    config = result.selection.config
    measures = filter(None, instantiate_node("measures", config.measures).values())
    return Summary(
        experiment=config.preset,
        model=config.model.name,
        method=config.method.name,
        data=config.data.name,
        kind=result.kind,
        augment=config.augment.name,
        seed=config.seed,
        steps=int(config.steps),
        labels=len(data.labeled_indices),
        unlabeled=len(data.pool_indices),
        test_size=len(split.test.labels) if split.test else 0,
        pseudo_labels=module.provenance.method.pseudo_labels,
        unknown_classes=split.test.classes[len(classifier.classes) :] if split.test else [],
        estimated_accuracy=estimate.accuracy if estimate else None,
        estimated_interval=list(estimate.interval) if estimate else None,
        estimated_recall=estimate and dict(zip(classifier.classes, estimate.recalls, strict=True)),
        candidate_weights=weights,
        unreached=None if ood_indices is None else len(ood_indices),
        **_compute_scores(result, outputs),
        measures={
            key: x for measure in measures for key, x in measure(classifier, split.source).items()
        },
        data_fingerprint=split.fingerprint,
        seconds=0.0,
        device=config.trainer.accelerator,
        precision=config.trainer.precision,
        threads=int(config.threads),
        versions={"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
    )


def _compute_scores(result: TrainingResult, outputs: Outputs | None) -> dict[str, Any]:
    """Return the summary's accuracies and reconstruction errors, where they are defined."""
    classifier, (module, datamodule) = result.assessment.classifier, result.training
    data, test, scores = datamodule.data, datamodule.test, dict[str, Any]()

    if classifier.is_trained and len(indices := data.labeled_indices):
        labeled = result.split.train.take_subset(indices)
        logits = _compute_outputs(classifier, data.inputs[indices], labeled).logits
        scores["train_accuracy"] = _compute_accuracy(logits, labeled.labels)
    if classifier.is_trained and test and outputs:
        scores["test_accuracy"] = _compute_accuracy(outputs.logits, test.labels)
        if module.provenance.method.score_phases:
            snapshots: Any = module.scheduler.snapshots[: int(module.scheduler.index)]
            phases = [*(run_inference(x, test.inputs).logits for x in snapshots), outputs.logits]
            scores["phase_test_accuracy"] = [_compute_accuracy(x, test.labels) for x in phases]
    if test and outputs and classifier.network.decoder is not None:
        logits = reconstruct_images(classifier.network, outputs.encodings)
        images = to_float(test.inputs)
        loss = float(compute_binary_cross_entropy(logits, images)) / len(images)
        error = float(mean_squared_error(logits.sigmoid().flatten(), images.flatten()))
        scores |= {"test_reconstruction_loss": loss, "test_reconstruction_mse": error}
    return scores


def _compute_outputs(classifier: Classifier, inputs: Tensor, images: ImageSet) -> Outputs:
    """Run the network on the `inputs` of `images`, and add the frozen branch's logits."""
    outputs = run_inference(classifier.network, inputs)
    if (branch := classifier.frozen_branch) is None:
        return outputs
    embeddings = branch.encoder.embed_images(images.images)
    return outputs._replace(logits=branch.add_logits(outputs.logits, embeddings))


def _compute_accuracy(logits: Tensor, labels: Tensor) -> float:
    return int((logits.argmax(1) == labels).sum()) / len(labels)
