"""Derive each subdirectory's split and class from the directory names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from ssl_mnist.io.labels import normalize_labels
from ssl_mnist.io.names import format_list

SPLIT_PATTERNS = {
    "train": r"\b(train|training)(set|data|images)?\b",
    "val": r"\b(val|valid|validation|dev)(set|data|images)?\b",
    "test": r"\b(test|testing|eval|evaluation|holdout)(set|data|images)?\b",
}
GENERIC_DIRECTORY = re.compile(  # describes the images' source, not their class
    r"(images?|imgs?|photos?|pictures?|scans?|data|raw|all|new|batch|part|page|session|day|dcim)"
    r"[\W_]*\d*|\d{4}-\d\d-\d\d.*",
    re.IGNORECASE,
)
_HELD_OUT_DIRECTORY = re.compile(  # excludes plausible class names such as `valid` and `test_tube`
    r"(val|validation|test|testing|eval|evaluation|holdout)[\W_]*(set|data|images)?\d*",
    re.IGNORECASE,
)

type Components = tuple[str, ...]  # of a subdirectory's relative path


class Assignment(NamedTuple):
    """The split and class of the images in one subdirectory."""

    split: str = "train"
    class_name: str = ""  # not normalized


def parse_split(name: str) -> str | None:
    """Return the split that a name such as `Training`, `test_set` or `seg_train` denotes."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]", " ", name).casefold()
    return next((split for split, regex in SPLIT_PATTERNS.items() if re.search(regex, words)), None)


def assign_subdirectories(
    directory: Path, subpaths: Collection[Components]
) -> tuple[dict[Components, Assignment], list[str]]:
    """Assign a split and a class to each subdirectory that contains images.

    Args:
        directory: The input directory, which the notes name.
        subpaths: The subdirectories' paths relative to it; `()` is `directory` itself.

    Returns:
        The assignment of each of `subpaths`, and notes on how the layout was interpreted.
    """
    children = _group_by_top(subpaths)
    classes = _filter_classes(children)
    if split_names := _find_splits_beside_classes(children):
        class_names = [name for name in classes if name not in split_names]
        note = f"Splits beside the class directories of {directory}: {format_list(split_names)}."
        return _assign_splits(subpaths, split_names, class_names), [note]
    if split_names := _find_splits(children):
        outside = format_list(name for name in classes if name not in split_names)
        notes = [f"Outside the splits of {directory}, so unlabeled: {outside}."] if outside else []
        return _assign_splits(subpaths, split_names, []), notes
    notes = []
    if len(classes) == 1:  # either the only class, or a wrapper around the classes or the splits
        wrapper, nested = directory / classes[0], children[classes[0]]
        nested_classes = _filter_classes(_group_by_top(nested))
        is_generic = all(map(GENERIC_DIRECTORY.fullmatch, nested_classes))
        has_classes = len(nested_classes) > 1 and not is_generic
        # A sibling `unlabeled/` implies a training set, which requires more than one class.
        if _has_splits(nested) or (has_classes and len(children) > 1):
            inner, notes = assign_subdirectories(wrapper, nested)
            unwrapped = {(classes[0], *subpath): inner[subpath] for subpath in nested}
            if not _has_splits(nested):
                notes.append(f"The classes are the directories inside {wrapper}.")
            return dict.fromkeys(subpaths, Assignment()) | unwrapped, notes
        if has_classes:
            notes.append(
                f"The only class directory of {directory} is {classes[0]!r}. If the classes are "
                f"{format_list(nested_classes)}, pass {wrapper} as the input."
            )
    return {subpath: Assignment("train", *subpath[:1]) for subpath in subpaths}, notes


def _group_by_top(subpaths: Iterable[Components]) -> dict[str, set[Components]]:
    """Map each top-level directory name to the remainders of the paths that start with it."""
    children = defaultdict(set)
    for subpath in filter(None, subpaths):
        children[subpath[0]].add(subpath[1:])
    return children


def _filter_classes(names: Iterable[str]) -> list[str]:
    """Sort `names`, and drop those that mean unlabeled."""
    names = sorted(names)
    return [name for name, label in zip(names, normalize_labels(names), strict=True) if label]


def _find_splits(children: dict[str, set[Components]]) -> list[str]:
    """Return the split directories. `train` is one beside `test`, but a class beside `bus`."""
    names = [name for name in sorted(children) if parse_split(name)]
    other_count = len(_filter_classes(children)) - len(names)
    if len(set(map(parse_split, names))) > 1:
        return names if other_count <= len(names) else []
    return names if len(names) == 1 and not other_count and any(children[names[0]]) else []


def _find_splits_beside_classes(children: dict[str, set[Components]]) -> list[str]:
    """Return the held-out directories in a layout such as `cat/`, `dog/`, `test/`."""
    splits = {name: parse_split(name) for name in _filter_classes(children)}
    classes = {name for name, split in splits.items() if split in (None, "train")}
    if "train" in splits.values() and _find_splits(children):
        return []
    return [
        name
        for name in sorted(splits.keys() - classes)
        if classes & _group_by_top(children[name]).keys()
        # Beside a single class, as in `control/` and `test/`, it is the second class.
        or (len(classes) > 1 and _HELD_OUT_DIRECTORY.fullmatch(name))
    ]


def _has_splits(subpaths: Collection[Components]) -> bool:
    """Return whether there are splits at the top level or below a chain of single directories."""
    children = _group_by_top(subpaths)
    if len(children) == 1 and _has_splits(*children.values()):
        return True
    return bool(_find_splits(children))


def _assign_splits(
    subpaths: Collection[Components], split_names: list[str], class_names: list[str]
) -> dict[Components, Assignment]:
    """Assign `subpaths`, whose top-level names are splits, training classes or neither."""
    children = _group_by_top(subpaths)
    assignments = {
        subpath: Assignment("train", subpath[0] if subpath and subpath[0] in class_names else "")
        for subpath in subpaths
    }
    train_classes = set(class_names)
    for name in sorted(split_names, key=lambda name: parse_split(name) != "train"):
        split = parse_split(name) or "train"
        # An archive may have been extracted into a directory of the same name.
        trimmed = {path: path[1:] if path[:1] == (name,) else path for path in children[name]}
        depth = _count_wrappers(split, set(trimmed.values()), train_classes)
        for subpath, remainder in trimmed.items():
            assignments[name, *subpath] = Assignment(split, *remainder[depth : depth + 1])
            if split == "train":
                train_classes.update(_filter_classes(remainder[depth : depth + 1]))
    return assignments


def _count_wrappers(split: str, subpaths: set[Components], train_classes: set[str]) -> int:
    """Count the single non-class directories at the top of a split, as in `val/images/`."""
    children = _group_by_top(subpaths)
    if len(children) != 1 or (name := next(iter(children))) in train_classes:
        return 0
    is_unknown_class = split != "train" and len(train_classes) > 1
    if is_unknown_class or GENERIC_DIRECTORY.fullmatch(name):
        return 1 + _count_wrappers(split, children[name], train_classes)
    return 0
