"""`predict --sort-into`: keep one copy of each image, in the directory of its predicted class.

A sort is planned first, and the plan is saved in the manifest before any file changes, so the next
sort can complete an interrupted one. Files are only created or renamed, never replaced or deleted.
"""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from posixpath import dirname
from typing import NamedTuple

from filelock import FileLock

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.outputs import encode_png
from ssl_mnist.commands.sort_directory import (
    UNSURE,
    NameAllocator,
    list_sort_directories,
    make_directory_names,
    sanitize_name,
)
from ssl_mnist.commands.sort_manifest import CopyRecord, Manifest
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.image_array import to_rgb_image
from ssl_mnist.reporting.review import Prediction

LOCK_NAME = ".ssl-mnist.lock"


class SortResult(NamedTuple):
    summary: str  # for the user: the totals, and a line for each directory
    failures: list[str]  # one message per input that could not be copied


@dataclass
class _SortItem:
    image_index: int
    directory_name: str  # the target, according to the prediction
    copy: CopyRecord


def sort_images(
    root: Path,
    images: ImageCollection,
    classes: Sequence[str],
    predictions: Sequence[Prediction],
    min_confidence: float,
    accepted_indices: Container[int] = (),
) -> SortResult:
    """Copy each image to `root/CLASS/`, or move its earlier copy there unless that is pinned.

    Args:
        root: A directory from `create_sort_directory`.
        images: The inputs. Files are copied as they are, and images of arrays are encoded as PNG.
        classes: The class names that the labels of `predictions` index.
        predictions: One for each image to sort.
        min_confidence: Images below this confidence, and unusual ones, go to `root/unsure/CLASS/`.
        accepted_indices: The images that go to `root/CLASS/` regardless.
    """
    directory_names, targets = make_directory_names(classes), {}
    for prediction in predictions:
        is_confident = prediction.confidence >= min_confidence and not prediction.is_unusual
        index, name = prediction.image_index, directory_names[prediction.label]
        targets[index] = name if is_confident or index in accepted_indices else f"{UNSURE}/{name}"
    failures: list[str] = []
    with FileLock(root / LOCK_NAME):
        items = _create_items(images, targets, failures)
        manifest = Manifest.read(root)
        manifest.classes.update(zip(directory_names, classes, strict=True))
        _assign_copies(root.resolve(), manifest, items, set(list_sort_directories(classes)))
        _assign_locations(root, items)
        manifest.write(root)
        try:
            for item in items:
                _update_copy(root, images, item, failures)
        finally:
            manifest.write(root)
    return SortResult(_format_summary(root, manifest, items), failures)


def _create_items(
    images: ImageCollection, targets: dict[int, str], failures: list[str]
) -> list[_SortItem]:
    """Hash each readable input, once even if several INPUT arguments contain it."""
    items, resolve_directory = {}, cache(Path.resolve)
    for index, directory_name in targets.items():
        if (content := _read_content(images, index, failures)) is not None:
            path = images.get_path(index)
            source = str(resolve_directory(path.parent) / path.name) if path else None
            copy = CopyRecord(images.names[index], source, hashlib.sha256(content).hexdigest())
            items[source or copy.file] = _SortItem(index, directory_name, copy)
    return list(items.values())


def _read_content(images: ImageCollection, index: int, failures: list[str]) -> bytes | None:
    """Return the bytes of an image's copy, or add to `failures` and return None."""
    if (path := images.get_path(index)) is None:
        return encode_png(to_rgb_image(images.read_images([index])[0]))
    try:
        return path.read_bytes()
    except OSError as error:
        failures.append(f"{path} was not sorted: {error.strerror}.")
        return None


def _assign_copies(
    root: Path, manifest: Manifest, items: Sequence[_SortItem], directory_names: set[str]
) -> None:
    """Give each item the record of its existing copy, or add its new record to `manifest`."""
    other_files = manifest.locate_copies(root)
    by_path = {f"{root / str(copy.location)}": copy for copy in manifest.copies}
    by_input = {(copy.source or copy.file, copy.sha256): copy for copy in manifest.copies}
    unclaimed, unmatched = {id(copy): copy for copy in manifest.copies}, []
    for item in items:
        new = item.copy
        if copy := by_path.get(new.source or ""):  # the input is itself a copy, as in `unsure/`
            item.copy = unclaimed.pop(id(copy), copy)
        elif copy := by_input.get((new.source or new.file, new.sha256)):
            item.copy, copy.file = unclaimed.pop(id(copy), copy), new.file
        else:
            unmatched.append(item)

    # The remaining inputs match by content: the recorded copy of an input that was renamed, or an
    # unrecorded file, as in a directory sorted without a manifest. The user may have moved such a
    # file, so it is pinned. An input that is inside `root` but not in a class is not its own copy.
    sources, by_digest = {item.copy.source for item in unmatched}, defaultdict(list)
    for location, digest in other_files.items():
        if dirname(location) in directory_names or str(root / location) not in sources:
            by_digest[digest].append(CopyRecord("", None, digest, None, location, is_pinned=True))
    for copy in unclaimed.values():
        by_digest[copy.sha256].append(copy)
    for item in unmatched:
        if matches := by_digest[item.copy.sha256]:
            copy = matches.pop()
            copy.file, copy.source, item.copy = item.copy.file, item.copy.source, copy
            other_files.pop(str(copy.location), None)
        if id(item.copy) not in unclaimed:
            manifest.copies.append(item.copy)
    manifest.other_files = list(other_files)


def _assign_locations(root: Path, items: Sequence[_SortItem]) -> None:
    """Set `pending_location` for each copy that must be written or moved."""
    allocators = {
        name: NameAllocator(path.name for path in (root / name).glob("*"))
        for name in {item.directory_name for item in items}
    }
    for item in items:
        copy, directory_name = item.copy, item.directory_name
        if copy.is_pinned or dirname(copy.location or "") == directory_name:
            continue
        if copy.source is None:
            stem, suffix = sanitize_name(PurePosixPath(copy.file).name), ".png"
        else:
            stem, suffix = Path(copy.source).stem, Path(copy.source).suffix
        stem = f"_{stem[1:]}" if stem.startswith(".") else stem  # hidden files are not scanned
        name = allocators[directory_name].acquire_name(stem, suffix)
        copy.pending_location = f"{directory_name}/{name}"


def _update_copy(root: Path, images: ImageCollection, item: _SortItem, failures: list[str]) -> None:
    """Write or move the item's copy to its `pending_location`, if it has one."""
    copy = item.copy
    if copy.pending_location is None:
        return
    if os.path.lexists(target := root / copy.pending_location):
        raise UserError(f"{target} was created during the sort. Run the command again.")
    if copy.location:
        target.parent.mkdir(parents=True, exist_ok=True)
        (root / copy.location).rename(target)
    elif (content := _read_content(images, item.image_index, failures)) is None:
        return
    elif hashlib.sha256(content).hexdigest() != copy.sha256:
        failures.append(f"{copy.source} was not sorted: it changed during the sort.")
        return
    else:
        write_atomically(target, content, durable=False)
    copy.location = copy.sorted_location = copy.pending_location
    copy.pending_location = None


def _format_summary(root: Path, manifest: Manifest, items: Sequence[_SortItem]) -> str:
    copies = [item.copy for item in items if item.copy.location]
    counts = Counter(f"{dirname(copy.location or '') or '.'}/" for copy in copies)
    unsure_count = sum(count for name, count in counts.items() if name.startswith(f"{UNSURE}/"))
    summary = f"Sorted {len(copies):,} images into {root}, {unsure_count:,} of them into {UNSURE}."
    if pinned_count := sum(copy.is_pinned for copy in copies):
        summary += (
            f" {pinned_count:,} stay where they were, because they were moved or edited, or were"
            " not in the manifest."
        )
    other_count = sum(bool(copy.location) for copy in manifest.copies) - len(copies)
    other_count += sum("/" in location for location in manifest.other_files)
    summary += f" {other_count:,} other files are unchanged." if other_count > 0 else ""
    names = sorted(counts, key=lambda name: (name.startswith(f"{UNSURE}/"), name))
    return "\n".join([summary, *(f"{counts[name]:>9,}  {name}" for name in names)])
