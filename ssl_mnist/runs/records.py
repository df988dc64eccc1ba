"""The values that a run stores."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ssl_mnist.config import FORMAT_VERSION

if TYPE_CHECKING:
    from ssl_mnist.config.schema import Config, MethodConfig
    from ssl_mnist.data.leakage import LabeledImageIndex
    from ssl_mnist.inference.classifier import Classifier


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The content of summary.json."""

    format_version: int = FORMAT_VERSION
    experiment: str | None
    model: str
    method: str
    data: str
    kind: str | None
    augment: str
    seed: int
    steps: int
    labels: int
    unlabeled: int
    test_size: int
    pseudo_labels: str | None
    train_accuracy: float | None = None
    test_accuracy: float | None = None
    unknown_classes: list[str]
    estimated_accuracy: float | None
    estimated_interval: list[float] | None
    estimated_recall: dict[str, float | None] | None
    candidate_weights: dict[str, float] | None
    unreached: int | None
    phase_test_accuracy: list[float] | None = None
    test_reconstruction_loss: float | None = None
    test_reconstruction_mse: float | None = None
    measures: dict[str, float]
    data_fingerprint: str | None
    seconds: float
    device: str
    precision: str
    threads: int
    versions: dict[str, str]


class Provenance(NamedTuple):
    """The settings and the data that a classifier was trained with."""

    config: Config
    labeled_images: LabeledImageIndex
    fingerprints: dict[str, str]  # of the train and test data, where known
    uses_fallback: bool = False

    @property
    def method(self) -> MethodConfig:
        """The method that trains: `config.method`, or its fallback."""
        return (self.uses_fallback and self.config.method.fallback) or self.config.method

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Provenance:
        """Read the keys that `Checkpoint.to_state` writes."""
        from ssl_mnist.config.schema import Config
        from ssl_mnist.data.leakage import LabeledImageIndex

        index = LabeledImageIndex(
            state["labeled_digests"],
            state["labeled_signatures"],
            state["digest_function"],
            state.get("labeled_classes"),
            state.get("labeled_content_keys"),
        )
        config = Config.from_dict(state["config"])
        return cls(config, index, state["fingerprints"], state["uses_fallback"])


class Checkpoint(NamedTuple):
    """What a checkpoint holds in addition to Lightning's training state."""

    classifier: Classifier
    provenance: Provenance

    def to_state(self) -> dict[str, Any]:
        """Return tensors and plain values, which load without running code."""
        return {
            "format_version": FORMAT_VERSION,
            "classifier": self.classifier.to_state(),
            "config": self.provenance.config.to_dict(),
            "labeled_digests": self.provenance.labeled_images.digests,
            "labeled_signatures": self.provenance.labeled_images.signatures,
            "labeled_classes": self.provenance.labeled_images.labels,
            "labeled_content_keys": self.provenance.labeled_images.content_keys,
            "digest_function": self.provenance.labeled_images.digest_function,
            "fingerprints": self.provenance.fingerprints,
            "uses_fallback": self.provenance.uses_fallback,
        }
