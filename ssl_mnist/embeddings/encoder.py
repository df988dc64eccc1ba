"""The base class of all encoders."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ssl_mnist.base.batches import map_batches
from ssl_mnist.base.images import ImageFormat, to_float
from ssl_mnist.config.plugins import import_stored_target
from ssl_mnist.config.registry import to_stored_name
from ssl_mnist.data.dataset import DecodedBatch, Images, concatenate_batches, preprocess_batches
from ssl_mnist.embeddings.pca import PcaProjection

BATCH_SIZE = 128  # so that the intermediate tensors fit in the processor's cache


class Encoder(nn.Module):
    """A fixed feature extractor with its preprocessing, and a PCA that is fitted without labels.

    Args:
        image_format: How image files are preprocessed for `extract_features`.
        projection: The arguments of `PcaProjection`.
        arguments: The subclass's other arguments, as plain values from which it can be rebuilt.
    """

    def __init__(
        self, image_format: ImageFormat, projection: Mapping[str, Any], **arguments: Any
    ) -> None:
        super().__init__()
        self.image_format, self.projection = image_format, PcaProjection(**projection)
        self.arguments = {"projection": dict(projection), **arguments}

    @property
    def views(self) -> dict[str, slice]:
        """The dimensions of each part of the embedding that can be classified alone, by name."""
        return {"embeddings": slice(0, self.projection.components)}

    @property
    def size(self) -> int:
        """The number of dimensions of an embedding."""
        return max(view.stop for view in self.views.values())

    @property
    def embeds_text(self) -> bool:
        return False

    def compute_text_weights(self, texts: Sequence[str]) -> Tensor:
        """Return rows (T, D) that map embeddings to their cosines with `texts`."""
        raise NotImplementedError

    def extract_features(self, images: Tensor) -> Tensor:
        """Return the raw features (N, parts, size) of float images (N, C, H, W)."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        """Return the embeddings (N, D) of float images (N, C, H, W)."""
        return self.project_features(self.extract_features(images))

    def project_features(self, features: Tensor) -> Tensor:
        """Return the embeddings (N, D) of raw features, once the projection is fitted."""
        return self.projection(features)

    def iterate_embeddings(self, images: Images) -> Iterator[DecodedBatch]:
        """Yield the embeddings in batches, once the projection is fitted."""
        for batch in self.iterate_features(images):
            values = self.project_features(batch.values) if batch.indices else batch.values
            yield batch._replace(values=values)

    def iterate_features(self, images: Images) -> Iterator[DecodedBatch]:
        """Yield the raw features in batches, continuing past unreadable files."""
        for batch in preprocess_batches(images, self.image_format):
            yield batch._replace(values=self._extract_from_bytes(batch.values))

    def embed_images(self, images: Images, show_progress: bool = False) -> Tensor:
        """Return unit vectors (N, D), or raise a UserError that names the unreadable files."""
        return self.embed_readable(images, show_progress).require_complete()

    def embed_readable(self, images: Images, show_progress: bool = False) -> DecodedBatch:
        """Return the readable images' unit vectors. The first call fits the projection."""
        features = concatenate_batches(self.iterate_features(images), len(images), show_progress)
        if not features.indices:
            return features
        if not self.projection.is_fitted:
            self.projection.fit(features.values)
        (embeddings,) = map_batches(lambda x: [self.project_features(x)], features.values, 2048)
        return features._replace(values=embeddings)

    @torch.no_grad()
    def _extract_from_bytes(self, images: Tensor) -> Tensor:
        if not len(images):
            return torch.empty(0)
        return torch.cat([self.extract_features(to_float(x)) for x in images.split(BATCH_SIZE)])

    def to_exportable(self) -> Encoder:
        """Return this encoder as plain fp32 operations on the CPU, which ONNX can trace."""
        return self

    def to_state(self) -> dict[str, Any]:
        """Return tensors and plain values, which load without running code."""
        name, projection = to_stored_name(type(self)), self.projection.state_dict()
        return {"name": name, "arguments": self.arguments, "projection": projection}

    @staticmethod
    def from_state(state: Mapping[str, Any], image_format: ImageFormat | None) -> Encoder:
        """Rebuild an encoder of any class from the result of `to_state`."""
        return import_stored_target(state["name"]).load_state(state, image_format)

    @classmethod
    def load_state(cls, state: Mapping[str, Any], image_format: Any) -> Encoder:
        """Rebuild an encoder of this class."""
        encoder = cls(image_format, **state["arguments"])
        for name, value in state["projection"].items():
            encoder.projection.register_buffer(name, value)
        return encoder
