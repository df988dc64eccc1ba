"""Several encoders as one, whose embeddings are concatenated."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.data.dataset import DecodedBatch, Images, join_batches, take_images
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.embeddings.pretrained import CACHE_BATCH_SIZE


class CombinedEncoder(Encoder):
    """Gives each member's embedding an equal norm. Each keeps its preprocessing and projection.

    Args:
        members: The encoders by name. The first one's image format stands for all in figures.
    """

    def __init__(self, members: Mapping[str, Encoder]) -> None:
        super().__init__(next(iter(members.values())).image_format, {})
        self.members, self.scale = dict(members), len(members) ** -0.5
        self.member_modules = nn.ModuleDict(members)  # registers their buffers

    @property
    def views(self) -> dict[str, slice]:
        return {
            f"{name} {view_name}": slice(start + view.start, start + view.stop)
            for name, member, start in self._iterate_members()
            for view_name, view in member.views.items()
        }

    @property
    def embeds_text(self) -> bool:
        return any(member.embeds_text for member in self.members.values())

    def compute_text_weights(self, texts: Sequence[str]) -> Tensor:
        _, member, start = next(x for x in self._iterate_members() if x[1].embeds_text)
        weights = member.compute_text_weights(texts) / self.scale
        return F.pad(weights, (start, self.size - start - member.size))

    def forward(self, images: Tensor) -> Tensor:
        return self.concatenate_embeddings([member(images) for member in self.members.values()])

    def concatenate_embeddings(self, parts: Sequence[Tensor]) -> Tensor:
        """Return unit vectors (N, D), from each member's."""
        return torch.cat(list(parts), 1) * self.scale

    def embed_readable(self, images: Images, show_progress: bool = False) -> DecodedBatch:
        batches = [member.embed_readable(images, show_progress) for member in self.members.values()]
        indices, parts, failures = join_batches(batches)
        values = self.concatenate_embeddings(parts) if indices else torch.empty(0)
        return DecodedBatch(indices, values, failures)

    def iterate_embeddings(self, images: Images) -> Iterator[DecodedBatch]:
        for indices in batched(range(len(images)), CACHE_BATCH_SIZE, strict=False):
            batch = self.embed_readable(take_images(images, indices))
            yield batch._replace(indices=[indices[index] for index in batch.indices])

    def to_exportable(self) -> Encoder:
        return CombinedEncoder({name: x.to_exportable() for name, x in self.members.items()})

    def to_state(self) -> dict[str, Any]:
        members = {
            name: member.to_state() | {"image_format": member.image_format._asdict()}
            for name, member in self.members.items()
        }
        return {"name": "CombinedEncoder", "members": members}

    @classmethod
    def load_state(cls, state: Mapping[str, Any], image_format: ImageFormat | None) -> Encoder:
        states = state["members"].items()
        return cls({k: Encoder.from_state(x, ImageFormat(**x["image_format"])) for k, x in states})

    def _iterate_members(self) -> Iterator[tuple[str, Encoder, int]]:
        """Yield each member with its name and its first dimension."""
        start = 0
        for name, member in self.members.items():
            yield name, member, start
            start += member.size
