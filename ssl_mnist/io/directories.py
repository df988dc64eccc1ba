"""List the images in a directory, with their classes and splits."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.outputs import is_output_directory
from ssl_mnist.io.directory_layout import assign_subdirectories
from ssl_mnist.io.image_files import get_image_suffixes
from ssl_mnist.io.labels import normalize_labels
from ssl_mnist.io.names import format_list

REVIEW_SUFFIX = ".review.png"  # `predict` may write this figure among the images
SYSTEM_FILES = ("__MACOSX", "Thumbs.db", "desktop.ini")
METADATA_FILES = ("metadata.csv", "metadata.jsonl")  # Hugging Face's ImageFolder convention


class Listing(NamedTuple):
    """The images in a directory. The first three fields have one element per image."""

    names: list[str]  # sorted relative paths
    labels: list[str]
    splits: list[str]  # train, val or test
    notes: list[str]


def list_directory(directory: Path) -> Listing:
    """List the images under `directory` recursively.

    Raises:
        UserError: If `directory` contains no images, or is an output of this program.
    """
    if is_output_directory(path.name for path in directory.iterdir()):
        raise UserError(
            f"{directory} is a run directory or the output of predict --sort-into, not a dataset. "
            "Pass the directory of the original images, or one class directory inside this one."
        )
    skipped: Counter[str] = Counter()
    ancestors = {_get_inode(path) for path in (directory, *directory.absolute().parents)}
    names = sorted(_walk_images(directory, "", ancestors, skipped))
    counts = format_list((f"{kind} ({count:,})" for kind, count in skipped.most_common()), 10)
    notes = [f"Skipped in {directory}: {counts}."] if skipped else []
    if not names:
        raise UserError(" ".join([f"{directory} is empty: it has no supported images.", *notes]))
    parents = [tuple(name.split("/")[:-1]) for name in names]
    assignments, layout_notes = assign_subdirectories(directory, set(parents))
    labels = normalize_labels([assignments[parent].class_name for parent in parents], directory)
    splits = [assignments[parent].split for parent in parents]
    return Listing(names, labels, splits, notes + layout_notes)


def _walk_images(
    directory: Path, prefix: str, ancestors: set[tuple[int, int]], skipped: Counter[str]
) -> Iterator[str]:
    """Yield the images' relative paths, and count the other visible entries in `skipped`."""
    entries = list(os.scandir(directory))
    if is_output_directory(entry.name for entry in entries):
        skipped["run and --sort-into directories"] += 1
        return
    for entry in entries:
        name, suffix = entry.name, os.path.splitext(entry.name)[1].lower()  # noqa: PTH122 (faster)
        if name.startswith(".") or name in SYSTEM_FILES or name.endswith(REVIEW_SUFFIX):
            continue
        if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (never raises)
            skipped["broken links"] += 1
        elif entry.is_dir():
            if (inode := _get_inode(child := directory / name)) not in ancestors:  # symlink cycle
                yield from _walk_images(child, f"{prefix}{name}/", ancestors | {inode}, skipped)
        elif suffix in get_image_suffixes() and entry.is_file():
            yield prefix + name
        elif name not in METADATA_FILES:
            skipped[f"{suffix} files" if suffix else "files with no extension"] += 1


def _get_inode(directory: Path) -> tuple[int, int]:
    status = directory.stat()
    return status.st_dev, status.st_ino
