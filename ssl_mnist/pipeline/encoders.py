"""From a config to an encoder, and from its embeddings to an ensemble."""

from collections.abc import Sequence

from torch import Tensor

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.config.instantiation import instantiate_node, validate_group
from ssl_mnist.config.schema import Config, Node
from ssl_mnist.embeddings.combined import CombinedEncoder
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.embeddings.pretrained import PretrainedEncoder
from ssl_mnist.embeddings.weights import WeightsUnavailableError
from ssl_mnist.ensemble.class_names import build_name_classifier
from ssl_mnist.ensemble.fitting import Ensemble, EnsembleFitter


def get_image_format(config: Config) -> ImageFormat | None:
    """Return the data's preprocessing, or None if it is left to the encoder."""
    data = config.data
    if data.normalization is None:
        return None
    return ImageFormat(data.channels, data.size, data.size, data.normalization)


def build_encoder(config: Config, features: Node | None = None) -> Encoder:
    """Construct the encoder of `config.features`, with an unfitted projection.

    With `features`, construct that encoder instead, with its own preprocessing.
    """
    node, image_format = features or config.features, None if features else get_image_format(config)

    def build_member(member: Node) -> Encoder:
        with validate_group("features"):
            encoder = instantiate_node("features", member, _partial_=True)(image_format)
        if isinstance(encoder, PretrainedEncoder) and config.trainer.accelerator == "cpu":
            encoder.accelerator = "cpu"
        return encoder

    if "members" not in node:
        return build_member(node)
    return CombinedEncoder({name: build_member(x) for name, x in list_members(node).items()})


def list_members(features: Node) -> dict[str, Node]:
    """Return the config of each encoder that is not set to null. A single one has the name ""."""
    members = features.get("members", {"": features})
    return {name: x for name, x in members.items() if x and x.get("model", True)}


def drop_unavailable_members(config: Config) -> tuple[Config, str | None]:
    """Return the config without the encoders that have no weights, and a warning if there are any.

    Raises:
        WeightsUnavailableError: If no encoder remains.
    """
    members, errors = {}, {}
    for name, member in list_members(config.features).items():
        try:
            build_encoder(config.replace(features=member))
            members[name] = member
        except WeightsUnavailableError as error:
            errors[name] = error
    if errors and not members:
        raise next(iter(errors.values()))
    if "members" in config.features:
        config = config.replace(features=config.features | {"members": members})
    warnings = (f"Continuing without the {name} encoder. {error}" for name, error in errors.items())
    return config, "\n".join(warnings) or None


def fit_ensemble(
    encoder: Encoder, embeddings: Tensor, labels: Tensor, classes: Sequence[str]
) -> Ensemble:
    """Fit the ensemble on the encoder's views and, if it embeds text, on the class names."""
    names = None
    if encoder.embeds_text:
        names = build_name_classifier(encoder.compute_text_weights, classes)
    return EnsembleFitter(embeddings, labels, len(classes), encoder.views, names).fit()
