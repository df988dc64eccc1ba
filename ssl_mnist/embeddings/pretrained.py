"""The encoder of a frozen pretrained backbone, whose features are cached on disk."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import batched
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.hardware import choose_accelerator, choose_precision
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.data.dataset import DecodedBatch, Images, preprocess_batches
from ssl_mnist.embeddings import cache
from ssl_mnist.embeddings.backbone import Backbone
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.embeddings.quantization import QuantizedBackbone, can_quantize, smooth_activations
from ssl_mnist.embeddings.weights import (
    DIRECTORY_VARIABLE,
    HubFile,
    compute_file_digest,
    find_weights,
)
from ssl_mnist.io.collection import ImageCollection

CACHE_BATCH_SIZE = 64  # images between writes to the cache
CPU_BATCH_PIXELS = 230_000  # 32 images of 84 pixels; larger batches overflow a CPU's cache


class PretrainedEncoder(Encoder):
    """Encodes an image by a `Backbone`, which is loaded only on a cache miss and never stored.

    Args:
        image_format: The data's preprocessing. With None, the encoder uses its own.
        projection: The arguments of `PcaProjection`.
        model: The timm model's name.
        image_size: The backbone's input resolution.
        depths: The blocks whose tokens are used, as fractions of the backbone's depth.
        directory: A directory with the weights, in place of the Hugging Face hub.
        digest: The weights' SHA-256. A stored run accepts no other weights.
        normalization: The encoder's own preprocessing: `exact` stretches the image to a square.
        quantize: On a CPU, use int8 matrix products if onnxruntime is installed.
        keeps_output: Precede the principal components by the backbone's own output, which suits
            fine-grained classes better, and keeps what makes an image foreign.
    """

    includes_head: ClassVar[bool] = False

    def __init__(
        self,
        image_format: ImageFormat | None,
        projection: Mapping[str, Any],
        model: str,
        image_size: int,
        depths: Sequence[float],
        directory: str | None = None,
        digest: str | None = None,
        normalization: str = "exact",
        quantize: bool = False,
        keeps_output: bool = False,
    ) -> None:
        self.model, self.image_size, self.depths = model, image_size, list(depths)
        self.directory, self.quantize, self.keeps_output = directory, quantize, keeps_output
        self.digest = digest or compute_file_digest(find_weights(self.hub_file, directory))
        image_format = image_format or ImageFormat(3, image_size, image_size, normalization)
        names = "model", "image_size", "depths", "directory", "digest", "quantize", "keeps_output"
        super().__init__(image_format, projection, **{name: getattr(self, name) for name in names})
        self.accelerator = choose_accelerator()
        self.exported_backbone: Backbone | None = None

    @property
    def hub_file(self) -> HubFile:
        return HubFile(self.model)

    @property
    def precision(self) -> str:
        """`int8`, or one of Lightning's precisions."""
        is_int8 = self.quantize and self.accelerator == "cpu" and can_quantize()
        return "int8" if is_int8 else choose_precision(self.accelerator)

    @property
    def views(self) -> dict[str, slice]:
        if not (self.keeps_output and self.projection.is_fitted):
            return super().views
        size = self.extract_output(self.projection.center[None]).shape[1]
        return {"output": slice(0, size), "tokens": slice(size, size + self.projection.components)}

    def extract_output(self, features: Tensor) -> Tensor:
        """Return the last part of the raw features, as unit vectors (N, size)."""
        return F.normalize(features[:, -1].float())

    def project_features(self, features: Tensor) -> Tensor:
        if not self.keeps_output:
            return self.projection(features)
        return torch.cat([self.extract_output(features), self.projection(features)], 1) / 2**0.5

    def extract_features(self, images: Tensor) -> Tensor:
        if self.exported_backbone is not None:
            return self.exported_backbone(images)
        if images.shape[2:] != (size := self.image_format.shape[1:]):  # of the int8 model's input
            images = F.interpolate(images, size, mode="bicubic", antialias=True)
        backbone = _load_backbone(self._describe_backbone(), self.accelerator, self.precision)
        is_batched_on_cpu = self.accelerator == "cpu" and self.precision != "int8"
        count = CPU_BATCH_PIXELS // self.image_size**2 if is_batched_on_cpu else len(images)
        parts = [backbone(x.to(self.accelerator)) for x in images.split(max(count, 1))]
        return torch.cat(parts).to(images.device, torch.half)

    def to_exportable(self) -> Encoder:
        encoder, backbone = copy.deepcopy(self), self._describe_backbone().load()
        is_int8 = self.precision == "int8"
        encoder.exported_backbone = smooth_activations(backbone) if is_int8 else backbone
        return encoder

    def iterate_features(self, images: Images) -> Iterator[DecodedBatch]:
        if not isinstance(images, ImageCollection):
            return super().iterate_features(images)
        batches = batched(range(len(images)), CACHE_BATCH_SIZE, strict=False)
        return (self._extract_with_cache(images, indices) for indices in batches)

    def _extract_with_cache(self, images: ImageCollection, indices: Sequence[int]) -> DecodedBatch:
        settings = self.model, self.digest, self.image_size, self.depths, self.image_format
        salt = hashlib.sha256(f"{settings}{self.precision}{images.scale}".encode()).digest()[:8]
        content_keys = images.compute_content_keys(indices)
        keys = {index: salt + key for index, key in zip(indices, content_keys, strict=True)}
        values, failures = cache.fetch_values(list(keys.values())), []
        misses = [index for index in indices if keys[index] not in values]
        for batch in preprocess_batches(images, self.image_format, misses):
            rows = zip(batch.indices, self._extract_from_bytes(batch.values), strict=True)
            computed = {keys[index]: row.numpy().tobytes() for index, row in rows}
            cache.store_values(computed)
            values |= computed
            failures += batch.failures
        if not (indices := [index for index in indices if keys[index] in values]):
            return DecodedBatch([], torch.empty(0), failures)
        content = bytearray().join(values[keys[index]] for index in indices)
        flat = torch.frombuffer(content, dtype=torch.half)
        part_count = 2 * len(self.depths) + self.includes_head
        return DecodedBatch(indices, flat.view(len(indices), part_count, -1), failures)

    def find_weights(self) -> Path:
        """Return the weights' file, or raise a UserError if its digest has changed."""
        path = find_weights(self.hub_file, self.directory)
        if compute_file_digest(path) != self.digest:
            raise UserError(
                f"{path} holds other weights than this run was trained with. "
                f"Set {DIRECTORY_VARIABLE} to a directory with the original ones, or train again."
            )
        return path

    def _describe_backbone(self) -> _BackboneSettings:
        settings = self.digest, self.image_format.shape, self.image_size, tuple(self.depths)
        return _BackboneSettings(self.model, self.find_weights(), *settings, self.includes_head)


class _BackboneSettings(NamedTuple):
    model: str
    path: Path
    digest: str  # so that new weights at the same path are loaded
    input_shape: tuple[int, int, int]
    image_size: int
    depths: tuple[float, ...]
    includes_head: bool

    def load(self) -> Backbone:
        return Backbone(self.model, self.path, self.image_size, self.depths, self.includes_head)


@lru_cache(maxsize=3)
def _load_backbone(
    settings: _BackboneSettings, accelerator: str, precision: str
) -> Callable[[Tensor], Tensor]:
    if precision == "int8":
        key = repr(tuple(settings._replace(path=Path())))
        return QuantizedBackbone(key, settings.load, settings.input_shape)
    return settings.load().prepare_inference(accelerator, precision)
