"""From a config and the training data to the LightningModule and the LightningDataModule."""

import inspect
from annotationlib import Format
from typing import Any, NamedTuple

import torch

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import to_float
from ssl_mnist.base.seeding import Stream, draw_sample, seed_device
from ssl_mnist.config.instantiation import instantiate_node, validate_group
from ssl_mnist.config.plugins import import_target
from ssl_mnist.config.registry import to_stored_name
from ssl_mnist.config.schema import Config, ModelConfig
from ssl_mnist.data.augmentations import Augmentation
from ssl_mnist.data.datamodule import SemiSupervisedDataModule
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.data.leakage import LabeledImageIndex
from ssl_mnist.data.splits import Split
from ssl_mnist.data.tensors import SampleSet, TrainingData
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.inference.classifier import Classifier, build_network
from ssl_mnist.io.intensity_scale import IntensityScale
from ssl_mnist.models.classifier import ClassifierModule
from ssl_mnist.networks.probe import LinearProbe
from ssl_mnist.pipeline.encoders import build_encoder, get_image_format
from ssl_mnist.runs import Provenance

MONITORING_SIZE = 1000  # pool samples for val/accuracy, if there is no validation set
MEAN_IMAGE_SAMPLES = 2000


class Training(NamedTuple):
    module: ClassifierModule
    datamodule: SemiSupervisedDataModule


def build_classifier(
    config: Config,
    classes: list[str],
    encoder: Encoder | None = None,
    scale: IntensityScale | None = None,
) -> Classifier:
    """Construct the untrained network and, unless one is given or none is needed, the encoder."""
    is_trained, image_format = config.method.is_classifying, get_image_format(config)
    if is_trained and len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else "no labels"
        raise UserError(
            f"The data has {found}; method={config.method.name} requires at least 2 classes. Label "
            "images by subdirectory, in data.label_file, or with `ssl-mnist label`. "
            "A label of -1 means no label."
        )
    network_class, arguments = _resolve_network(config.model)
    finds_label_issues = is_trained and config.data.source == "files"
    needs_encoder = getattr(network_class, "uses_embeddings", False) or config.method.propagation
    if needs_encoder or finds_label_issues or not image_format:
        encoder = encoder or build_encoder(config)
        image_format = encoder.image_format
    if encoder and arguments.get("size", 0) is None:
        arguments = arguments | {"size": encoder.size}
    seed_device(torch.device("cpu"), config.seed, Stream.WEIGHTS)
    with validate_group("model"):
        network = build_network(network_class, image_format, len(classes), arguments)
    with validate_group("optimizer"):
        instantiate_node("optimizer", config.optimizer)(network.parameters())
    name = to_stored_name(network_class)
    return Classifier(network, name, arguments, image_format, classes, is_trained, encoder, scale)


def build_training(
    config: Config, classifier: Classifier, data: TrainingData, split: Split | None = None
) -> Training:
    """Construct the module and its data. The method's fallback replaces a failed propagation."""
    if classifier.input_encoder:  # the embeddings' size is known only once they are computed
        classifier = build_classifier(
            config, classifier.classes, classifier.encoder, classifier.scale
        )
        if data.ensemble and isinstance(classifier.network, LinearProbe):
            classifier.network.load_linear(*data.ensemble.classifier)
    needs_propagation = config.method.propagation is not None and len(data.pool_indices) > 0
    uses_fallback = needs_propagation and data.propagation is None
    provenance = Provenance(config, LabeledImageIndex(torch.empty(0)), {}, uses_fallback)
    val = test = None
    if split:
        provenance = Provenance(config, split.labeled_images, split.fingerprints, uses_fallback)
        val, test = (x and _prepare_samples(config, classifier, x) for x in (split.val, split.test))
        val = val or _sample_monitoring_set(data, split.hidden_labels)
    module: ClassifierModule = import_target(config.model.target)(classifier, provenance)
    if config.initialize_decoder_bias:
        indices = data.indices if module.method.max_batch_sizes[1] else data.labeled_indices
        mean_image = to_float(data.inputs[draw_sample(indices, MEAN_IMAGE_SAMPLES)]).mean(0)
        for network in module.network, module.teacher.network:
            network.initialize_decoder_bias(mean_image)
    augmentation = Augmentation(instantiate_node("augment", config.augment.transforms))
    datamodule = SemiSupervisedDataModule(data, augmentation, config.seed, val, test)
    module.setup_terms(datamodule)
    return Training(module, datamodule)


def _prepare_samples(config: Config, classifier: Classifier, images: ImageSet) -> SampleSet:
    inputs = classifier.prepare_inputs(images.images, config.trainer.enable_progress_bar)
    return SampleSet(labels=images.labels).with_inputs(inputs)


def _sample_monitoring_set(data: TrainingData, hidden_labels: torch.Tensor) -> SampleSet | None:
    indices = draw_sample((hidden_labels >= 0).nonzero()[:, 0], MONITORING_SIZE)
    samples = SampleSet(labels=hidden_labels[indices]).with_inputs(data.inputs[indices])
    return samples if len(indices) else None


def _resolve_network(config: ModelConfig) -> tuple[Any, dict[str, Any]]:
    """Return the network's class and arguments. A replacement gets only those that it accepts."""
    default_class, arguments = import_target(config.target).network_class, config.network_arguments
    if config.network is None:
        return default_class, arguments
    network_class = import_target(config.network)
    parameters = inspect.signature(network_class, annotation_format=Format.STRING).parameters
    if default_class and not any(x.kind == x.VAR_KEYWORD for x in parameters.values()):
        arguments = {key: value for key, value in arguments.items() if key in parameters}
    return network_class, arguments
