"""The local cache of MNIST and Fashion-MNIST, with checksum verification and download."""

import gzip
import hashlib
import os
import sys
import zlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

import platformdirs

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError

TIMEOUT = 5  # seconds without a response before the next mirror is tried
FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
DECOMPRESSED_MD5 = {
    "MNIST": (
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ),
    "FashionMNIST": (
        "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "9018921c3c673c538a1fc5bad174d6f9",
        "8181f5470baa50b63fa0f6fddb340f0a",
        "15d484375f8d13e6eb1aabb0c3f46965",
    ),
}


def get_dataset_directory(dataset: str) -> Path:
    """Return the directory of the IDX files, under `SSL_MNIST_DATA` or the user's cache."""
    root = os.environ.get("SSL_MNIST_DATA") or platformdirs.user_cache_dir("ssl-mnist")
    return Path(root).expanduser() / dataset / "raw"


def read_dataset(dataset: str) -> list[bytes]:
    """Return the decompressed contents of `FILES`, and download those that are missing.

    Args:
        dataset: "MNIST" or "FashionMNIST".

    Raises:
        UserError: If a local file has the wrong checksum, or every mirror fails.
    """
    directory, contents = get_dataset_directory(dataset), []
    for name, md5 in zip(FILES, DECOMPRESSED_MD5[dataset], strict=True):
        path = directory / (name if (directory / name).exists() else f"{name}.gz")
        if not path.exists():
            _download_file(dataset, path, md5)
        content = _verify_content(path.read_bytes(), path.suffix, md5)
        if content is None:
            raise UserError(
                f"{path} is truncated or damaged: its checksum does not match {dataset}'s. "
                "Delete it and run again to download it, or replace it with a complete copy."
            )
        contents.append(content)
    return contents


def _verify_content(content: bytes, suffix: str, md5: str) -> bytes | None:
    """Return the decompressed content, or None if its checksum is not `md5`."""
    try:
        content = gzip.decompress(content) if suffix == ".gz" else content
    except gzip.BadGzipFile, EOFError, zlib.error:
        return None
    return content if hashlib.md5(content, usedforsecurity=False).hexdigest() == md5 else None


def _download_file(dataset: str, path: Path, md5: str) -> None:
    """Download one file from torchvision's mirrors, and write it atomically once it is verified."""
    from torchvision import datasets  # slow to import; its own downloader has no timeout

    path.parent.mkdir(parents=True, exist_ok=True)  # fails before the download if it is unwritable
    print(f"Downloading {path.name} into {path.parent}", file=sys.stderr)
    failures = []
    for mirror in getattr(datasets, dataset).mirrors:
        request = Request(mirror + path.name, headers={"User-Agent": "ssl-mnist"})
        try:
            with urlopen(request, timeout=TIMEOUT) as response:
                content = response.read()
        except (OSError, HTTPException) as error:
            failures.append(f"{mirror}: {error}")
            continue
        if _verify_content(content, path.suffix, md5) is not None:
            return write_atomically(path, content)
        failures.append(f"{mirror}: the downloaded file is damaged")
    raise UserError(
        f"Could not download {dataset} ({'; '.join(failures)}).\n"
        f"Use data=mnist_5k, which needs no network, or put {', '.join(FILES)}, "
        f"gzipped or not, in {path.parent}"
    )
