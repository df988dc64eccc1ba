"""A pretrained encoder whose images and texts share one embedding space."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.base.seeding import use_seed
from ssl_mnist.embeddings import cache
from ssl_mnist.embeddings.pretrained import PretrainedEncoder
from ssl_mnist.embeddings.weights import HubFile

TEXT_BATCH_SIZE = 64
TOKENIZER_FILES = "open_clip_config.json", "tokenizer.json", "tokenizer_config.json"


class ClipEncoder(PretrainedEncoder):
    """An open_clip model: timm runs its image tower, and open_clip its text tower.

    The last part of its raw features is the image's embedding in the joint space.

    Args:
        image_format: As in `PretrainedEncoder`, like `projection` and `arguments`.
        architecture: The model's name in open_clip.
        repository: The Hugging Face repository with its `open_clip_model.safetensors`.
        joint_size: The number of dimensions of the joint space.
    """

    includes_head = True

    def __init__(
        self,
        image_format: ImageFormat | None,
        projection: Mapping[str, Any],
        architecture: str,
        repository: str,
        joint_size: int,
        **arguments: Any,
    ) -> None:
        self.architecture, self.repository, self.joint_size = architecture, repository, joint_size
        super().__init__(image_format, projection, **arguments)
        self.arguments |= {"architecture": architecture, "repository": repository}
        self.arguments["joint_size"] = joint_size

    @property
    def hub_file(self) -> HubFile:
        return HubFile(self.model, self.repository, "open_clip_model.safetensors")

    def to_joint_space(self, features: Tensor) -> Tensor:
        """Return unit vectors (N, D) of raw features, in the space of `embed_texts`."""
        return F.normalize(features[:, -1, : self.joint_size].float())

    def extract_output(self, features: Tensor) -> Tensor:
        return self.to_joint_space(features)

    @property
    def embeds_text(self) -> bool:
        return self.keeps_output

    def compute_text_weights(self, texts: Sequence[str]) -> Tensor:
        return F.pad(2**0.5 * self.embed_texts(texts), (0, self.projection.components))

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Return unit vectors (T, D), through the disk cache."""
        keys = {text: hashlib.sha256(f"{self.digest}{text}".encode()).digest() for text in texts}
        values = cache.fetch_values(list(keys.values()))
        if misses := [text for text, key in keys.items() if key not in values]:
            rows = _load_text_tower(self.architecture, self.find_weights())(misses)
            computed = {keys[x]: row.numpy().tobytes() for x, row in zip(misses, rows, strict=True)}
            cache.store_values(computed)
            values |= computed
        content = bytearray().join(values[keys[text]] for text in texts)
        return torch.frombuffer(content, dtype=torch.float).view(len(texts), -1)


class _TextTower:
    def __init__(self, architecture: str, weights_path: Path) -> None:
        import open_clip

        with use_seed(0):  # construction consumes random numbers
            self.model = open_clip.create_model(architecture, str(weights_path)).eval()
        self.tokenizer = _load_tokenizer(architecture)
        del self.model.visual

    @torch.no_grad()
    def __call__(self, texts: list[str]) -> Tensor:
        batches = self.tokenizer(texts).split(TEXT_BATCH_SIZE)
        return torch.cat(list(map(self._encode_tokens, batches)))

    def _encode_tokens(self, tokens: Tensor) -> Tensor:
        """Skip the padding where attention is causal, which is several times as fast."""
        if getattr(self.model, "attn_mask", None) is None:
            return self.model.encode_text(tokens, normalize=True)
        model, length = self.model, int(tokens.argmax(1).max()) + 1  # the end token is the largest
        shortened = {
            "positional_embedding": model.positional_embedding[:length],
            "attn_mask": model.attn_mask[:length, :length],
        }
        _, features, *_ = functional_call(model, shortened, (None, tokens[:, :length]))
        return features


def _load_tokenizer(architecture: str) -> Callable[[list[str]], Tensor]:
    """Fetch a hub tokenizer's files by name, since a mirror may refuse transformers' probing."""
    import open_clip
    from huggingface_hub import hf_hub_download

    repository = open_clip.get_model_config(architecture)["text_cfg"].get("hf_tokenizer_name")
    if repository is None:
        return open_clip.get_tokenizer(architecture)
    try:
        paths = [Path(hf_hub_download(repository, name)) for name in TOKENIZER_FILES]
        return open_clip.get_tokenizer(f"local-dir:{paths[0].parent}")
    except (ImportError, OSError) as error:
        raise UserError(
            f"Could not load the tokenizer of clip.architecture={architecture} "
            f"({type(error).__name__}). It needs the hub once, and pip install '.[best]'."
        ) from None


_load_text_tower = lru_cache(maxsize=1)(_TextTower)
