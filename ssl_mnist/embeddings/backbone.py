"""A frozen timm model, with the resizing and normalization that it expects."""

import inspect
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.hardware import apply_linear
from ssl_mnist.base.seeding import use_seed


class Backbone(nn.Module):
    """Extracts the mean patch token and the class token at several depths.

    A ViT without a class token gives its first register token instead. A model with neither gives
    its spatial mean for both.

    Args:
        name: The timm model's name.
        weights_path: Its `model.safetensors`.
        image_size: The input resolution, which is rounded to a whole number of patches.
        depths: The blocks whose tokens are used, as fractions of all blocks.
        includes_head: Append the model's own output, padded to the size of a token.
    """

    def __init__(
        self,
        name: str,
        weights_path: Path,
        image_size: int,
        depths: Sequence[float],
        includes_head: bool = False,
    ) -> None:
        super().__init__()
        self.depths, self.includes_head = depths, includes_head
        self.model = model = load_timm_model(name, weights_path, image_size)
        patch_size = _get_patch_size(model)
        self.image_size = image_size // patch_size * patch_size
        if model.pretrained_cfg.get("fixed_input_size") and self.image_size != image_size:
            self.image_size = math.ceil(image_size / patch_size) * patch_size
            self.model = load_timm_model(name, weights_path, self.image_size)
        parameters = inspect.signature(model.forward_intermediates).parameters
        self.has_class_token = "return_prefix_tokens" in parameters and model.num_prefix_tokens > 0
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        """Return (N, 2 · depths + `includes_head`, size) for float images."""
        model = self.model
        if images.shape[2:] != (self.image_size, self.image_size):
            images = F.interpolate(images, self.image_size, mode="bicubic", antialias=True)
        mean, std = (images.new_tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
        inputs = ((images - mean[:, None, None]) / std[:, None, None]).to(next(model.parameters()))
        block_count = len(model.blocks if self.has_class_token else model.feature_info)
        blocks = [max(round(depth * block_count), 1) - 1 for depth in self.depths]
        indices = sorted(set(blocks))
        options = {"indices": indices, "norm": True, "stop_early": not self.includes_head}
        if self.has_class_token:
            options |= {"return_prefix_tokens": True, "output_fmt": "NLC"}
            last, outputs = model.forward_intermediates(inputs, **options)
            pairs = [(patches.float().mean(1), prefix[:, 0].float()) for patches, prefix in outputs]
        else:
            last, outputs = model.forward_intermediates(inputs, **options)
            means = [output.float().mean((2, 3)) for output in outputs]
            pairs = [(F.pad(x, (0, means[-1].shape[1] - x.shape[1])),) * 2 for x in means]
        parts = [token for block in blocks for token in pairs[indices.index(block)]]
        if self.includes_head:
            head = model.forward_head(last).float()
            parts.append(F.pad(head, (0, parts[0].shape[1] - head.shape[1])))
        return torch.stack(parts, 1)

    def prepare_inference(self, accelerator: str, precision: str) -> Backbone:
        """Convert to the fastest form for this hardware, which ONNX cannot trace."""
        if (accelerator, precision) == ("cpu", "32-true"):
            for name, layer in list(self.named_modules()):
                if type(layer) is nn.Linear:
                    self.set_submodule(name, _FastLinear(layer))
        return self.to(accelerator, torch.bfloat16 if precision == "bf16-mixed" else torch.float32)


class _FastLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return apply_linear(inputs, self.weight, self.bias)


def _get_patch_size(model: Any) -> int:
    return getattr(getattr(model, "patch_embed", None), "patch_size", (1,))[0]


def load_timm_model(name: str, path: Path, image_size: int) -> Any:
    """Return the timm model `name` with the weights in the safetensors file at `path`."""
    import timm
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    if not timm.is_model(name):
        raise UserError(f"backbone.model={name} is unknown. Expected one of `timm.list_models()`.")
    try:
        weights = load_file(path)
        options: dict[str, Any] = {"pretrained_cfg_overlay": {"state_dict": weights}}
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = image_size
        if "visual.trunk.pos_embed" in weights:  # an open_clip model, whose trunk has no classifier
            options["num_classes"] = 0
        with use_seed(0):  # construction consumes random numbers
            model = timm.create_model(name, pretrained=True, **options)
    except (SafetensorError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(
            f"{path} is corrupt, or not the weights of {name} ({reason}). Delete or replace it."
        ) from None
    if not hasattr(model, "forward_intermediates"):
        raise UserError(f"backbone.model={name} has no `forward_intermediates`. Choose another.")
    return model
