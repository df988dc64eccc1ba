"""A trained network with everything that prediction needs, and its stored form."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.batches import map_batches
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import ImageFormat, to_float
from ssl_mnist.base.seeding import use_seed
from ssl_mnist.config.plugins import import_stored_target
from ssl_mnist.data.dataset import (
    DecodedBatch,
    Images,
    apply_scale,
    join_batches,
    preprocess_batches,
    preprocess_readable,
    take_images,
)
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.inference.forward import BATCH_SIZE, compute_outputs, use_eval_mode
from ssl_mnist.inference.frozen_branch import FrozenBranch
from ssl_mnist.io.intensity_scale import IntensityScale
from ssl_mnist.networks.base import Network
from ssl_mnist.networks.kmeans import KMeansHead
from ssl_mnist.uncertainty.calibration import Calibration
from ssl_mnist.uncertainty.ood import OodDetector


class Predictions(NamedTuple):
    probabilities: Tensor  # (N, classes)
    ood_scores: Tensor  # (N,), which the outputs call `novelty`; above 1 is out of distribution


class PredictedBatch(NamedTuple):
    indices: list[int]  # of the images that could be read
    predictions: Predictions | None  # None if there is none
    failures: list[str]  # a message for each of the others


@dataclass
class Classifier:
    network: Network
    network_name: str  # a registry name, or a plugin's import path
    network_arguments: dict[str, Any]
    image_format: ImageFormat
    classes: list[str]
    is_trained: bool  # False for method=unsupervised, which leaves the head untrained
    encoder: Encoder | None = None
    scale: IntensityScale | None = None  # None decodes each file or array in its own range
    ood_space: Literal["latents", "embeddings", "both"] = "latents"
    calibration: Calibration = Calibration()  # noqa: RUF009
    ood_detector: OodDetector | None = None  # None until the run has finished
    frozen_branch: FrozenBranch | None = None
    kmeans_arguments: dict[str, Any] | None = None  # if the head is a `KMeansHead`

    @property
    def input_encoder(self) -> Encoder | None:
        """The encoder, if the network takes its embeddings instead of images."""
        return self.encoder if self.network.uses_embeddings else None

    def prepare_inputs(self, images: Images, show_progress: bool = False) -> Tensor:
        """Return what the network takes: uint8 images (N, C, H, W), or embeddings (N, D)."""
        return self.prepare_readable(images, show_progress).require_complete()

    def prepare_readable(self, images: Images, show_progress: bool = False) -> DecodedBatch:
        """Return the same for the readable images, instead of raising for the others."""
        images = apply_scale(images, self.scale)
        if encoder := self.input_encoder:
            return encoder.embed_readable(images, show_progress)
        return preprocess_readable(images, self.image_format, show_progress)

    def predict_images(self, images: Images, show_progress: bool = False) -> Predictions:
        """Classify the images, or raise a UserError that names the unreadable files."""
        inputs, branch = self.prepare_inputs(images, show_progress), self.frozen_branch
        images = apply_scale(images, self.scale)
        return self.predict(inputs, branch and branch.encoder.embed_images(images, show_progress))

    def iterate_predictions(self, images: Images) -> Iterator[PredictedBatch]:
        """Classify the readable images in batches, so that memory does not grow with them."""
        images, encoder = apply_scale(images, self.scale), self.input_encoder
        if encoder:
            batches = encoder.iterate_embeddings(images)
        else:
            batches = preprocess_batches(images, self.image_format)
        for batch in batches:
            parts = [batch]
            if self.frozen_branch and batch.indices:
                frozen = self.frozen_branch.encoder.embed_readable(
                    take_images(images, batch.indices)
                )
                parts.append(frozen._replace(indices=[batch.indices[i] for i in frozen.indices]))
            indices, inputs, failures = join_batches(parts)
            yield PredictedBatch(indices, self.predict(*inputs) if indices else None, failures)

    def predict(self, inputs: Tensor, frozen_embeddings: Tensor | None = None) -> Predictions:
        """Classify the result of `prepare_inputs`, with the frozen branch's embeddings if any."""

        def predict_rows(indices: Tensor) -> Predictions:
            frozen = None if frozen_embeddings is None else frozen_embeddings[indices]
            return self.predict_batch(to_float(inputs[indices]), frozen)

        with use_eval_mode(self.network):
            indices = torch.arange(len(inputs), device=inputs.device)
            return Predictions(*map_batches(predict_rows, indices, BATCH_SIZE))

    def predict_batch(self, inputs: Tensor, frozen_embeddings: Tensor | None = None) -> Predictions:
        """Classify one batch of float inputs. This is what the ONNX export traces."""
        logits, latents, _ = compute_outputs(self.network, inputs)
        if self.frozen_branch:
            assert frozen_embeddings is not None
            logits = self.frozen_branch.add_logits(logits, frozen_embeddings)
        if self.ood_detector is None:
            return Predictions(logits.softmax(1), torch.full_like(logits[:, 0], torch.nan))
        embeddings = self.encoder(inputs) if self.encoder and not self.input_encoder else inputs
        ood_scores = self.ood_detector(self.to_ood_space(latents, embeddings))
        return Predictions(self.calibration.compute_probabilities(logits, ood_scores), ood_scores)

    def to_ood_space(self, latents: Tensor, embeddings: Tensor) -> Tensor:
        """Return the unit vectors that the OOD detector takes."""
        if self.ood_space == "both":
            return F.normalize(torch.cat([F.normalize(latents), embeddings], 1))
        return F.normalize(latents) if self.ood_space == "latents" else embeddings

    def require_trained(self) -> Classifier:
        """Return this classifier, or raise a UserError if it was trained without labels."""
        if not self.is_trained:
            raise UserError("This run used no labels, so it cannot classify. Train another method.")
        return self

    def to_state(self) -> dict[str, Any]:
        """Return tensors and plain values, which load without running code."""
        return vars(self) | {
            "network": {name: value.cpu() for name, value in self.network.state_dict().items()},
            "image_format": self.image_format._asdict(),
            "encoder": self.encoder and self.encoder.to_state(),
            "frozen_branch": self.frozen_branch and self.frozen_branch.to_state(),
            "scale": self.scale and asdict(self.scale),
            "calibration": self.calibration._asdict(),
            "ood_detector": self.ood_detector and self.ood_detector.state_dict(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Classifier:
        """Rebuild a classifier from the result of `to_state`."""
        image_format, class_count = ImageFormat(**state["image_format"]), len(state["classes"])
        with use_seed(0):  # initializing the weights must not advance the caller's generator
            network_class = import_stored_target(state["network_name"])
            arguments = state["network_arguments"]
            network = build_network(network_class, image_format, class_count, arguments)
            if arguments := state["kmeans_arguments"]:
                network.head = KMeansHead(network.latent_size, classes=class_count, **arguments)
        network.load_state_dict(state["network"])
        objects: dict[str, Any] = {
            "network": network.eval().requires_grad_(False),
            "image_format": image_format,
            "encoder": state["encoder"] and Encoder.from_state(state["encoder"], image_format),
            "frozen_branch": state["frozen_branch"]
            and FrozenBranch.from_state(state["frozen_branch"]),
            "scale": state["scale"] and IntensityScale(**state["scale"]),
            "calibration": Calibration(**state["calibration"]),
            "ood_detector": state["ood_detector"] and OodDetector(**state["ood_detector"]),
        }
        return cls(**state | objects)


def build_network(
    network_class: Any, image_format: ImageFormat, class_count: int, arguments: dict[str, Any]
) -> Network:
    """Construct a network with the keywords that every `Network` accepts, and its own."""
    if Network not in getattr(network_class, "__mro__", ()):
        raise UserError(f"model.network={network_class} must be a subclass of ssl_mnist.Network.")
    return network_class(image_format=image_format, classes=max(class_count, 1), **arguments)
