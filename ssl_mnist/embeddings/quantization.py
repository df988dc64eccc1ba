"""A backbone with int8 matrix products under onnxruntime, about twice as fast on a CPU."""

import hashlib
import importlib.util
import logging
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.onnx import trace_module
from ssl_mnist.embeddings.backbone import Backbone
from ssl_mnist.embeddings.cache import get_cache_directory

SMOOTHED_LAYERS = ("attn.qkv", "mlp.fc1")  # those that read a layer norm; others get less accurate


def can_quantize() -> bool:
    """Return whether onnxruntime is installed. It has no build for Python 3.15 yet."""
    return all(map(importlib.util.find_spec, ("onnxruntime", "onnxscript")))


class QuantizedBackbone:
    """Converts a backbone once, caches the result on disk, and runs it.

    Args:
        key: Identifies the backbone's weights and settings.
        load_backbone: Called only if the converted model is not cached.
        input_shape: The shape of an image, (C, H, W).
    """

    def __init__(
        self, key: str, load_backbone: Callable[[], Backbone], input_shape: Sequence[int]
    ) -> None:
        from onnxruntime import InferenceSession, SessionOptions

        options = SessionOptions()
        options.intra_op_num_threads = 1
        self.session = InferenceSession(_fetch_model(key, load_backbone, input_shape), options)

    def __call__(self, images: Tensor) -> Tensor:
        """Return `Backbone`'s features, with one image per thread.

        The activations' scales are chosen per call, so a batch would make an image's features
        depend on the other images.
        """
        with ThreadPoolExecutor(torch.get_num_threads()) as executor:
            rows = executor.map(self._extract_one, images.cpu().contiguous().numpy())
            return torch.from_numpy(np.concatenate(list(rows)))

    def _extract_one(self, image: np.ndarray) -> np.ndarray:
        return self.session.run(None, {"images": image[None]})[0]


def smooth_activations(backbone: Backbone) -> Backbone:
    """Move half of each input channel's range into the weights, which leaves the output unchanged.

    This is SmoothQuant (Xiao et al., 2023). Outlier channels barely depend on the image, so crops
    of scikit-learn's two sample photographs suffice to find them.
    """
    layers = {x: layer for x, layer in backbone.named_modules() if x.endswith(SMOOTHED_LAYERS)}
    ranges: dict[nn.Module, Tensor] = {}

    def record_range(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        ranges[layer] = inputs[0].abs().flatten(0, -2).amax(0).clamp(min=1e-3)

    linears = {name: layer for name, layer in layers.items() if type(layer) is nn.Linear}
    hooks = [layer.register_forward_pre_hook(record_range) for layer in linears.values()]
    backbone(_load_calibration_images(backbone.image_size))
    for hook in hooks:
        hook.remove()
    for name, layer in linears.items():
        if layer in ranges:  # blocks beyond the last depth never run
            scales = (ranges[layer] / layer.weight.abs().amax(0).clamp(min=1e-5)).sqrt()
            layer.weight.mul_(scales)
            backbone.set_submodule(name, nn.Sequential(_ChannelScale(1 / scales), layer))
    return backbone


def quantize_model(model: Any, node_names: list[str] | None = None) -> bytes:
    """Return an ONNX model with int8 weights in the named matrix products, by default in all."""
    from onnxruntime.quantization import quantize_dynamic

    del model.graph.value_info[:]  # the quantizer infers the shapes again
    logging.disable(logging.WARNING)  # its advice to preprocess the model, on the root logger
    try:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "model.onnx")
            # Without VNNI, the sum of two 8-bit products can saturate, hence `reduce_range`.
            options = {"per_channel": True, "reduce_range": True, "nodes_to_quantize": node_names}
            quantize_dynamic(model, path, ["MatMul"], **options)
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


class _ChannelScale(nn.Module):
    def __init__(self, scales: Tensor) -> None:
        super().__init__()
        self.scales = nn.Parameter(scales, requires_grad=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs * self.scales


def _fetch_model(
    key: str, load_backbone: Callable[[], Backbone], input_shape: Sequence[int]
) -> bytes:
    """Return the converted model. Its file starts with its SHA-256, which detects corruption."""
    path = get_cache_directory() / "models" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.bin"
    with suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(model := content[32:]).digest() == content[:32]:
            return model
    backbone, example = smooth_activations(load_backbone()), torch.zeros(1, *input_shape)
    model = quantize_model(trace_module(backbone, example, input_names=["images"]).model_proto)
    with suppress(OSError):  # the cache is only an optimization
        write_atomically(path, hashlib.sha256(model).digest() + model, durable=False)
    return model


def _load_calibration_images(image_size: int) -> Tensor:
    from sklearn.datasets import load_sample_images

    images = torch.from_numpy(np.stack(load_sample_images().images)).permute(0, 3, 1, 2) / 255
    crops = images[..., :213, :320], images[..., 213:, 320:], images[..., 160:260, 270:370]
    views = images, *crops, images[..., :60, :60]
    return torch.cat([F.interpolate(x, image_size, mode="bicubic", antialias=True) for x in views])
