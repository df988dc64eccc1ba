"""The classifier as an ONNX model."""

import json
from dataclasses import replace

import torch
from torch import Tensor, nn

from ssl_mnist.base.onnx import trace_module
from ssl_mnist.base.outputs import SIGNATURE
from ssl_mnist.embeddings.combined import CombinedEncoder
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.embeddings.pretrained import PretrainedEncoder
from ssl_mnist.embeddings.quantization import quantize_model
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.io.intensity_scale import IntensityScale
from ssl_mnist.preprocessing.normalization import RawInput


class _ExportedClassifier(nn.Module):
    """Takes one decoded image if `is_raw`, and otherwise the network's preprocessed images."""

    def __init__(self, classifier: Classifier, is_raw: bool) -> None:
        super().__init__()
        encoder, branch = classifier.encoder, classifier.frozen_branch
        encoder = encoder and encoder.to_exportable()
        branch = branch and branch._replace(encoder=branch.encoder.to_exportable())
        self.classifier = replace(classifier, encoder=encoder, frozen_branch=branch)
        self.is_raw = is_raw
        modules = classifier.network, classifier.ood_detector, encoder, branch and branch.encoder
        self.parts = nn.ModuleList(filter(None, modules))

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        classifier, branch = self.classifier, self.classifier.frozen_branch
        frozen_embeddings = _embed_raw(branch.encoder, inputs) if branch else None
        if classifier.input_encoder:
            inputs = _embed_raw(classifier.input_encoder, inputs)
        elif self.is_raw:
            inputs = RawInput(classifier.image_format).forward(inputs)
        return tuple(classifier.predict_batch(inputs, frozen_embeddings))


def _embed_raw(encoder: Encoder, image: Tensor) -> Tensor:
    if isinstance(encoder, CombinedEncoder):
        parts = [_embed_raw(member, image) for member in encoder.members.values()]
        return encoder.concatenate_embeddings(parts)
    return encoder(RawInput(encoder.image_format).forward(image))


class _RawSamples(nn.Module):
    def __init__(self, scale: IntensityScale) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, image: Tensor) -> Tensor:
        return self.scale.apply(image)


def get_raw_format(classifier: Classifier) -> tuple[str, int]:
    """Return the dtype and the number of bands of the image that a raw export takes."""
    scale = classifier.scale
    if scale is None or scale.is_plain:
        return "uint8", 3
    return "uint8" if scale.sample_type == "uint8" else "float32", scale.input_band_count


def serialize_onnx(classifier: Classifier, is_raw: bool) -> bytes:
    """Return the model's file content.

    With `is_raw`, it maps `picture`, in the format of `get_raw_format`, to `probabilities` and
    `novelty`. Otherwise it maps preprocessed `images` (N, C, H, W) to `probabilities`.
    """
    model: nn.Module = _ExportedClassifier(classifier, is_raw)
    is_int8 = any(
        isinstance(x, PretrainedEncoder) and x.precision == "int8" for x in model.modules()
    )
    image_format, dynamic = classifier.image_format, torch.export.Dim.DYNAMIC
    name, example, shapes = "images", torch.zeros(2, *image_format.shape), {0: "N"}
    if is_raw:
        if classifier.scale and not classifier.scale.is_plain:
            model = nn.Sequential(_RawSamples(classifier.scale), model)
        dtype, band_count = get_raw_format(classifier)
        example = torch.zeros(45, 67, band_count, dtype=getattr(torch, dtype))
        name, shapes = "picture", {0: dynamic, 1: dynamic}
    program = trace_module(
        model,
        example,
        input_names=[name],
        output_names=["probabilities", "novelty"],
        dynamic_shapes=(shapes,),
        # It takes a minute on glyph cleanup, and onnxruntime repeats it; quantization needs it.
        optimize=is_int8 or not is_raw,
    )
    if not is_raw:
        program.model.graph.outputs.pop()  # its documented interface has one output
    int8_nodes = [
        str(node.name)
        for node in program.model.graph
        if is_int8 and "exported_backbone" in node.metadata_props.get("namespace", "")
    ]
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, which contain local paths
    program.model.doc_string = SIGNATURE
    program.model.metadata_props["classes"] = json.dumps(classifier.classes)
    program.model.metadata_props["normalization"] = image_format.normalization
    if int8_nodes:
        return quantize_model(program.model_proto, int8_nodes)
    return program.model_proto.SerializeToString()
