"""The stages before training. They do not import Lightning, which takes seconds."""

from dataclasses import replace

from ssl_mnist.base.errors import UserError
from ssl_mnist.config.schema import Config, PropagationConfig, Refinement
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.data.sources import Source, load_source
from ssl_mnist.data.splits import Split, split_source
from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.embeddings.pixels import PixelEncoder
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.io.intensity_scale import estimate_intensity_scale
from ssl_mnist.pipeline.encoders import fit_ensemble
from ssl_mnist.propagation.propagator import LabelPropagator, Propagation

PRIOR_WEIGHT = 20  # `expected_accuracy` counts as this many held-out labels


def read_split(config: Config, source: Source | None = None) -> Split:
    """Open the data, estimate its intensity scale, and sample the labels and the pool."""
    source = source or load_source(config.data)
    if not source.is_built_in:
        scale = estimate_intensity_scale(source.train.collection, config.data.bands)
        source = source.with_scale(scale)
    return sample_split(config, source)


def sample_split(config: Config, source: Source) -> Split:
    """Sample the labels and the pool."""
    is_balanced = config.data.label_sampling == "balanced"
    return split_source(source, config.labels, config.unlabeled, config.seed, is_balanced)


def preprocess_training_set(
    config: Config, classifier: Classifier, split: Split
) -> tuple[Split, TrainingData]:
    """Decode the images into the network's inputs, and drop unreadable ones from the split.

    For a network that takes embeddings, each batch is embedded at once, and no image is kept.
    """
    _require_labels(config, classifier, split.train)
    decoded = classifier.prepare_readable(split.train.images, config.trainer.enable_progress_bar)
    split = split.skip_unreadable(decoded)
    data = TrainingData(labels=split.train.labels, class_count=len(split.train.classes))
    return split, data.with_inputs(decoded.values)


def embed_training_set(config: Config, classifier: Classifier, data: TrainingData) -> TrainingData:
    """Add the images' embeddings, if the classifier has an encoder. This fits its projection."""
    if classifier.encoder is None or data.images is None:
        return data
    embeddings = classifier.encoder.embed_images(data.images, config.trainer.enable_progress_bar)
    return replace(data, embeddings=embeddings)


def propagate_labels(config: Config, classifier: Classifier, data: TrainingData) -> TrainingData:
    """Add the propagated labels, unless their accuracy is below `min_accuracy`.

    The accuracy is cross-validated, and shrunk toward `expected_accuracy`. With an empty pool,
    only a probe runs the propagation, for its accuracy estimate.
    """
    settings, has_pool = config.method.propagation, len(data.pool_indices) > 0
    if settings is None or data.embeddings is None or not (has_pool or data.images is None):
        return data
    if settings.ensemble:
        return _propagate_by_ensemble(settings, classifier, data)
    propagator = LabelPropagator(settings.neighbors, settings.refinements)
    views = [data.embeddings]
    if settings.pixel_graph and data.images is not None:
        views.append(PixelEncoder(classifier.image_format).embed_images(data.images))
    graphs = map(propagator.build_graph, views)
    result = propagator.propagate_labels(data.embeddings, data.labels, data.class_count, *graphs)
    outcomes = result.out_of_fold.is_correct.tolist() if result.out_of_fold else []
    prior = PRIOR_WEIGHT * settings.expected_accuracy
    accuracy = (sum(outcomes) + prior) / (len(outcomes) + PRIOR_WEIGHT)
    if accuracy >= settings.min_accuracy:
        return replace(data, propagation=result)
    if config.method.fallback is None and has_pool:
        raise UserError(
            f"Label propagation has an accuracy of {accuracy:.2f}, below method.propagation."
            f"min_accuracy={settings.min_accuracy}, and method.fallback is null."
        )
    return data


def _require_labels(config: Config, classifier: Classifier, train: ImageSet) -> None:
    """Raise a UserError unless two classes have labels, or can be recognized by their names."""
    propagation, encoder = config.method.propagation, classifier.input_encoder
    uses_names = propagation and propagation.ensemble and encoder and encoder.embeds_text
    count = len(train.labels[train.labeled_indices].unique())
    if classifier.is_trained and count < 2 and not uses_names:
        raise UserError(
            f"{count} of the {len(train.classes)} classes have labels. Label at least 2, or "
            "classify by data.class_names, which needs data=photos with its clip encoder."
        )


def _propagate_by_ensemble(
    settings: PropagationConfig, classifier: Classifier, data: TrainingData
) -> TrainingData:
    assert classifier.encoder is not None and data.embeddings is not None
    ensemble = fit_ensemble(classifier.encoder, data.embeddings, data.labels, classifier.classes)
    probabilities = ensemble.classifier(data.embeddings).softmax(1)
    graph = LabelPropagator(settings.neighbors).build_graph(data.embeddings)
    result = Propagation(probabilities, ensemble.out_of_fold, True, Refinement(), graph, graph)
    return replace(data, propagation=result, ensemble=ensemble)
