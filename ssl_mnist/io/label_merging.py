"""Merge a label file with the labels that the input already has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ssl_mnist.base.errors import UserError
from ssl_mnist.io import arrays
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.directory_layout import GENERIC_DIRECTORY
from ssl_mnist.io.label_file import Annotations, LabelColumns, LabelFile
from ssl_mnist.io.labels import parse_labels
from ssl_mnist.io.names import format_list


class AnnotatedImages(NamedTuple):
    """Images with all their labels, including those of a label file's validation and test rows."""

    images: ImageCollection
    splits: Mapping[int, str]  # by image index, where a label file declares one

    def hide_held_out_labels(self) -> ImageCollection:
        """Return the images with the declared validation and test images unlabeled."""
        labels = [
            label if self.splits.get(index, "train") == "train" else ""
            for index, label in enumerate(self.images.labels)
        ]
        return replace(self.images, labels=labels)


def apply_label_file(
    collection: ImageCollection, label_file: Path | LabelFile, columns: LabelColumns | None = None
) -> ImageCollection:
    """Return `collection` with the training labels of `label_file`, and notes on the merge.

    An image that the file assigns to the validation or test split is returned unlabeled.
    `open_splits` returns those images with their labels.

    Args:
        collection: The images that the file refers to.
        label_file: A label table, or an IDX or `.npy` file with one label per image. A path must
            exist; pass `LabelFile.read(path)` to treat a missing file as empty.
        columns: The headings to read, if `label_file` is the path of a table.

    Raises:
        UserError: If the file is missing or malformed, or does not match the images.
    """
    return annotate_images(collection, [label_file], columns).hide_held_out_labels()


def annotate_images(
    collection: ImageCollection,
    label_files: Sequence[Path | LabelFile],
    columns: LabelColumns | None = None,
) -> AnnotatedImages:
    """Like `apply_label_file`, but retain the held-out labels and return the declared splits.

    A later one of `label_files` overrides an earlier one.
    """
    merged = Annotations.merge_all(read_annotations(collection, x, columns) for x in label_files)
    if any(isinstance(file, Path) and _is_array(file) for file in label_files):
        collection = replace(collection, labels=[""] * len(collection))  # it lists every image
    paths = (file.path if isinstance(file, LabelFile) else file for file in label_files)
    return merge_annotations(collection, merged, " + ".join(map(str, paths)))


def read_annotations(
    collection: ImageCollection,
    label_file: Path | LabelFile,
    columns: LabelColumns | None = None,
    strict: bool = True,
) -> Annotations:
    """Read a label file of any format, without merging. See `LabelFile.match_annotations`."""
    if not isinstance(label_file, LabelFile):
        if not label_file.exists():
            raise UserError(f"The label file {label_file} does not exist.")
        if _is_array(label_file):
            read_array = arrays.read_npy if label_file.suffix.lower() == ".npy" else arrays.read_idx
            labels = parse_labels(len(collection), read_array(label_file), label_file)
            return Annotations(dict(enumerate(labels)), {}, [], [])
        label_file = LabelFile.read(label_file, columns)
    return label_file.match_annotations(collection, strict)


def merge_annotations(
    collection: ImageCollection, annotations: Annotations, path: Path | str
) -> AnnotatedImages:
    """Merge the `annotations` that were read from `path` into `collection`."""
    is_directory = all(collection.is_file(i) for i, label in enumerate(collection.labels) if label)
    labels, notes = merge_labels(collection.labels, annotations.labels, is_directory, path)
    notes += annotations.notes
    notes += format_blank_notes(
        collection, annotations._replace(labels=dict(enumerate(labels))), path
    )
    notes = [*collection.notes, *notes]
    return AnnotatedImages(replace(collection, labels=labels, notes=notes), annotations.splits)


def format_blank_notes(
    collection: ImageCollection, annotations: Annotations, path: Path | str
) -> list[str]:
    """Return a note on the blank rows whose images have no label, if there are any."""
    names = [collection.names[i] for i in annotations.blank if not annotations.labels[i]]
    note = f"Rows of {path} that are still blank ({len(names):,}): {format_list(names)}."
    return [note] if names else []


def merge_labels(
    input_labels: Sequence[str],
    file_labels: Mapping[int, str],
    is_directory: bool,
    path: Path | str,
) -> tuple[list[str], list[str]]:
    """Combine an input's labels with those of a label file.

    Args:
        input_labels: The label of each image in the input, or "".
        file_labels: The label file's labels by image index. Blank ones have no effect.
        is_directory: Whether `input_labels` are subdirectory names, as opposed to an array's.
        path: The label file, which the notes name.

    Returns:
        The label of each image, and notes on whether `input_labels` were retained.
    """
    overrides = {index: label for index, label in file_labels.items() if label}
    retain = _has_class_directories(input_labels, overrides) if is_directory else not overrides
    labels = [overrides.get(i, label if retain else "") for i, label in enumerate(input_labels)]
    count = sum(map(bool, input_labels))
    if not count or (retain and not is_directory):
        return labels, []
    if not is_directory:
        return labels, [f"The labels of {path} replace the {count:,} labels of the input."]
    subject = f"The directories {format_list(sorted(set(input_labels) - {''}))}"
    if not retain:
        return labels, [f"{subject} are not used as classes: only {path} provides labels."]
    change_count = sum(input_labels[index] not in ("", label) for index, label in overrides.items())
    changes = f", and overrides {change_count:,} of them" if change_count else ""
    return labels, [f"{subject} are classes: {path} adds to their {count:,} labels{changes}."]


def _is_array(label_file: Path) -> bool:
    return label_file.suffix.lower() == ".npy" or arrays.is_idx(label_file)


def _has_class_directories(input_labels: Sequence[str], overrides: Mapping[int, str]) -> bool:
    directories, classes = set(input_labels) - {""}, set(overrides.values())
    if overlapping := {label for index, label in overrides.items() if input_labels[index]}:
        return overlapping <= directories or 2 * len(classes & directories) >= len(classes)
    # The file labels no image in these directories, so their names are the only evidence.
    is_generic = len(set(input_labels)) == 1 or all(map(GENERIC_DIRECTORY.fullmatch, directories))
    return bool(classes & directories) or not is_generic
