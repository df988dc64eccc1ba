"""Training a network on one fold of the labels, for cross-validation."""

from dataclasses import replace

from ssl_mnist.config.schema import Config, TrainerConfig
from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.inference.forward import run_inference
from ssl_mnist.pipeline.building import build_classifier, build_training
from ssl_mnist.pipeline.stages import propagate_labels
from ssl_mnist.propagation.cross_validation import Fold, Predictor
from ssl_mnist.training.trainer import fit_module


def train_fold(
    config: Config, encoder: Encoder | None, data: TrainingData, fold: Fold
) -> Predictor:
    """Train on the fold's labels, on one device and without callbacks or output."""
    trainer = TrainerConfig(**config.trainer.model_dump(include={"accelerator", "precision"}))
    config = config.replace(trainer=trainer, callbacks={})
    classifier = build_classifier(config, list(map(str, range(data.class_count))), encoder)
    data = propagate_labels(config, classifier, replace(data, labels=fold.train_labels))
    module, datamodule = build_training(config, classifier, data)
    fit_module(module, datamodule)
    network = module.classifier.network
    return lambda indices: run_inference(network, data.inputs[indices]).logits.softmax(1)
