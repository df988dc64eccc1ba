"""The directory of `predict --sort-into`: which ones are accepted, and the names inside it."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.outputs import DIRECTORY_MARKER
from ssl_mnist.commands.output_paths import require_writable
from ssl_mnist.commands.sort_manifest import MANIFEST_NAME, Manifest
from ssl_mnist.io.directories import list_directory

UNSURE = "unsure"
MAX_NAME_BYTES = 255  # the limit of ext4, APFS and most other file systems
_INVALID_CHARACTERS = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')
_WINDOWS_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def require_sort_directory(root: Path, data_paths: Iterable[Path]) -> None:
    """Check that images can be sorted into `root` without mixing predictions into user data.

    Args:
        root: The value of `--sort-into`.
        data_paths: The inputs of `predict` and the training data of the run.

    Raises:
        UserError: `root` is not empty and has no marker, is inside a class directory of
            `data_paths`, is not writable, or has a damaged manifest.
    """
    if root.exists() and not root.is_dir():
        raise UserError(f"--sort-into {root} is a file. Pass a new or empty directory.")
    if not (root / DIRECTORY_MARKER).exists():
        if root.exists() and any(root.iterdir()):
            raise UserError(
                f"--sort-into {root} is not empty and was not created by predict, so predictions "
                "could be mistaken for labels there. Pass a new or empty directory."
            )
        for data_path in data_paths:
            if class_directory := _find_class_directory(root, data_path):
                raise UserError(
                    f"--sort-into {root} is inside {class_directory}, which contains labeled "
                    "images, so predictions could be mistaken for labels. Pass a path outside it."
                )
    require_writable(root / MANIFEST_NAME, "--sort-into")
    Manifest.read(root)


def require_class_directories(root: Path, classes: Sequence[str]) -> None:
    """Raise `UserError` unless each class's directories in `root` are absent or writable."""
    for directory in (root / name for name in list_sort_directories(classes)):
        if directory.is_symlink() or directory.is_file():
            raise UserError(
                f"--sort-into {root} needs the directory {directory}, which is a file or a "
                "symbolic link. Rename it."
            )
        if directory.exists():
            require_writable(directory / "image", "--sort-into")


def _find_class_directory(path: Path, data_path: Path) -> Path | None:
    """Return the subdirectory of `data_path` that contains both `path` and labeled images."""
    ancestors = set(path.resolve().parents)
    with suppress(UserError, OSError):  # `data_path` is not a directory of images
        for child in data_path.iterdir():
            if child.resolve() in ancestors:
                listing = list_directory(data_path)
                pairs = zip(listing.names, listing.labels, strict=True)
                if any(label and name.startswith(f"{child.name}/") for name, label in pairs):
                    return child
    return None


def create_sort_directory(root: Path) -> None:
    """Create `root` with the marker that excludes it from every image listing."""
    root.mkdir(parents=True, exist_ok=True)
    (root / DIRECTORY_MARKER).touch()


def make_directory_names(classes: Sequence[str]) -> list[str]:
    """Return a portable directory name per class, unique on case-insensitive file systems too."""
    allocator = NameAllocator([UNSURE])
    return [allocator.acquire_name(sanitize_name(name)) for name in classes]


def list_sort_directories(classes: Sequence[str]) -> list[str]:
    """Return the relative path of every directory that a sort can create."""
    names = make_directory_names(classes)
    return [*names, UNSURE, *(f"{UNSURE}/{name}" for name in names)]


def sanitize_name(name: str) -> str:
    """Return a file name of at most 201 bytes that is valid on Linux, macOS and Windows."""
    name = _INVALID_CHARACTERS.sub("_", name.encode(errors="replace")[:200].decode(errors="ignore"))
    return f"_{name}" if _WINDOWS_DEVICE_NAME.fullmatch(name) else name


class NameAllocator:
    """Allocates the unused names `x.png`, `x (2).png`, … of one directory in amortized O(1)."""

    def __init__(self, used_names: Iterable[str]) -> None:
        self._used_keys = set(map(_normalize_name, used_names))
        self._last_numbers: Counter[str] = Counter()

    def acquire_name(self, stem: str, suffix: str = "") -> str:
        """Reserve and return a name, shortening `stem` if the number needs the space."""
        base_key = _normalize_name(stem + suffix)
        while True:
            self._last_numbers[base_key] += 1
            number = self._last_numbers[base_key]
            ending = suffix if number == 1 else f" ({number}){suffix}"
            while stem and len(os.fsencode(stem + ending)) > MAX_NAME_BYTES:
                stem = stem[:-1]
            if (key := _normalize_name(stem + ending)) not in self._used_keys:
                self._used_keys.add(key)
                return stem + ending


def _normalize_name(name: str) -> str:
    """Map the names that macOS or Windows treats as equal to one key."""
    return unicodedata.normalize("NFC", name).casefold()
