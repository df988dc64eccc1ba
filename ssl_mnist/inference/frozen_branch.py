"""A linear classifier on frozen embeddings, whose logits are added to a trained network's."""

from typing import Any, NamedTuple

from torch import Tensor

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.propagation.linear import LinearClassifier


class FrozenBranch(NamedTuple):
    encoder: Encoder
    classifier: LinearClassifier  # with its stacking weight applied
    network_weight: float

    def add_logits(self, network_logits: Tensor, embeddings: Tensor) -> Tensor:
        """Return the combined logits (N, classes)."""
        return self.network_weight * network_logits + self.classifier(embeddings)

    def to_state(self) -> dict[str, Any]:
        """Return tensors and plain values, which load without running code."""
        encoder = self.encoder.to_state() | {"image_format": self.encoder.image_format._asdict()}
        return self._asdict() | {"encoder": encoder, "classifier": self.classifier._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> FrozenBranch:
        """Rebuild a branch from the result of `to_state`."""
        encoder = Encoder.from_state(
            state["encoder"], ImageFormat(**state["encoder"]["image_format"])
        )
        return cls(encoder, LinearClassifier(**state["classifier"]), state["network_weight"])
