"""Locating a pretrained model's weights, in a local directory or on the Hugging Face hub."""

import hashlib
import logging
import os
import sys
from contextlib import suppress
from functools import cache, partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

from ssl_mnist.base.errors import UserError

DIRECTORY_VARIABLE = "SSL_MNIST_BACKBONE"  # replaces the hub, or a stored run's missing directory
CONNECT_TIMEOUT = 15  # seconds
PINNED_WEIGHTS = {  # by repository: the revision, and the file's SHA-256
    "timm/vit_small_patch14_dinov2.lvd142m": (
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
    "laion/CLIP-ViT-B-32-laion2B-s34B-b79K": (
        "1a25a446712ba5ee05982a381eed697ef9b435cf",
        "ac4f8c4b88af6d963118cbf40ad93176d092abbedfcb752601ae1866352656e6",
    ),
}


class HubFile(NamedTuple):
    """Where a model's weights are on the hub."""

    model: str
    repository: str | None = None  # by default, the one that timm names
    name: str = "model.safetensors"  # the one format that cannot contain code


class WeightsUnavailableError(UserError):
    """The weights are not on this machine, and could not be downloaded."""


def find_weights(file: HubFile, directory: str | None) -> Path:
    """Return the weights in `directory`, or else in `SSL_MNIST_BACKBONE`, or else from the hub."""
    directories = [Path(path) for path in (directory, os.environ.get(DIRECTORY_VARIABLE)) if path]
    for path in (candidate.expanduser() / file.name for candidate in directories):
        if path.is_file():
            return path
    if directories:
        raise WeightsUnavailableError(
            f"{directories[-1]} has no {file.name}. Set backbone.folder or {DIRECTORY_VARIABLE} "
            "to the directory that has it."
        )
    return _download_weights(file)


def _download_weights(file: HubFile) -> Path:
    from huggingface_hub import hf_hub_download

    repository = file.repository or f"timm/{file.model}"
    revision, digest = PINNED_WEIGHTS.get(repository, (None, None))
    try:  # a cached file saves importing timm
        path = hf_hub_download(repository, file.name, revision=revision, local_files_only=True)
    except FileNotFoundError:
        path = _fetch_from_hub(file, revision)
    if digest not in (None, compute_file_digest(Path(path))):
        raise UserError(
            f"{Path(path).resolve()} does not have the SHA-256 of {file.model}. Delete it."
        )
    return Path(path)


def _fetch_from_hub(file: HubFile, revision: str | None) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import tqdm

    repository = file.repository or _get_repository(file.model)
    url = hf_hub_url(repository, file.name, revision=revision)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        # Where packets are dropped, the download would retry for minutes, and even one request
        # waits once for each of the hub's addresses.
        with ThreadPool(1) as pool:
            request = pool.apply_async(get_hf_file_metadata, [url], {"timeout": CONNECT_TIMEOUT})
            request.get(CONNECT_TIMEOUT)
        bar: Any = partial(tqdm, disable=not sys.stderr.isatty())
        return hf_hub_download(repository, file.name, revision=revision, tqdm_class=bar)
    except Exception as error:  # the hub's client also raises its HTTP library's errors
        raise WeightsUnavailableError(
            f"Could not download {file.model} ({type(error).__name__}). Download {url} on another "
            f"machine, and set backbone.folder or {DIRECTORY_VARIABLE} to its directory."
        ) from None


def _get_repository(model: str) -> str:
    import timm

    with suppress(RuntimeError):
        if (settings := timm.get_pretrained_cfg(model)) and settings.hf_hub_id:
            return str(settings.hf_hub_id)
    raise UserError(
        f"backbone.model={model} is unknown. Expected one of `timm.list_models(pretrained=True)`."
    )


def compute_file_digest(path: Path) -> str:
    """Return the file's SHA-256, which is cached until the file is modified."""
    return _hash_file(path, path.stat().st_mtime_ns)


@cache
def _hash_file(path: Path, modification_time: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
