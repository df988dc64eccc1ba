"""Apply Hugging Face ImageFolder metadata files to the images of a directory."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.csv_reading import LABEL_HEADINGS, normalize_heading
from ssl_mnist.io.directories import METADATA_FILES
from ssl_mnist.io.label_file import Annotations, LabelColumns, LabelFile
from ssl_mnist.io.label_merging import AnnotatedImages, merge_annotations
from ssl_mnist.io.names import format_list


def apply_metadata(
    collection: ImageCollection, directory: Path, columns: LabelColumns | None = None
) -> AnnotatedImages:
    """Apply each `metadata.csv` and `metadata.jsonl` to the images in and below its directory.

    Args:
        collection: The images of `directory`, named by their relative paths.
        directory: The input directory.
        columns: The headings to read. Without them, a file that lacks the standard columns is
            skipped with a note, because it may contain captions or unrelated data.

    Raises:
        UserError: If a file that is used does not match the images, or lacks `columns`.
    """
    merged, paths = Annotations({}, {}, [], []), []
    has_columns = columns not in (None, LabelColumns())
    for path, names in _find_metadata_files(collection, directory).items():
        try:
            table = LabelFile.read(path, columns) if has_columns else _read_standard_file(path)
        except UserError as error:
            if has_columns:
                raise
            merged.notes.append(f"A metadata file is not used: {error}")
            continue
        indices = list(names)
        images = replace(collection.take_subset(indices), names=list(names.values()))
        annotations = table.match_annotations(images)
        merged.labels.update(
            (indices[i], label) for i, label in annotations.labels.items() if label
        )
        merged.splits.update((indices[i], split) for i, split in annotations.splits.items())
        merged.blank.extend(indices[i] for i in annotations.blank)
        merged.notes.extend([f"Labels are read from {path}.", *annotations.notes])
        paths.append(path)
    if not paths:
        return AnnotatedImages(replace(collection, notes=[*collection.notes, *merged.notes]), {})
    source = directory / "**" / paths[0].name if paths[1:] else paths[0]
    return merge_annotations(collection, merged, source)


def _find_metadata_files(
    collection: ImageCollection, directory: Path
) -> dict[Path, dict[int, str]]:
    """Return, for each file from the top down, the names relative to it by image index."""
    indices_by_parent = defaultdict(list)
    for index, name in enumerate(collection.names):
        indices_by_parent[name.rpartition("/")[0]].append(index)
    indices_by_ancestor: dict[PurePosixPath, list[int]] = defaultdict(list)
    for parent, indices in indices_by_parent.items():
        for ancestor in (PurePosixPath(parent), *PurePosixPath(parent).parents):
            indices_by_ancestor[ancestor] += indices
    return {
        path: {index: collection.names[index].removeprefix(f"{ancestor}/") for index in indices}
        for ancestor, indices in sorted(indices_by_ancestor.items(), key=lambda item: item[0].parts)
        for file_name in METADATA_FILES
        if (path := directory / ancestor / file_name).is_file()
    }


def _read_standard_file(path: Path) -> LabelFile:
    """Read a file only if it has the column `file_name` and a recognized label column."""
    label_file = LabelFile.read(path)
    layout = label_file.table.layout
    if layout.header[layout.file_column].strip() != "file_name":
        raise UserError(f"{path} has no column file_name. To use it, pass it as the label file.")
    headings = [normalize_heading(layout.header[column]) for column in layout.label_columns]
    if len(headings) != 1 or headings[0] not in LABEL_HEADINGS:
        raise UserError(
            f"{path} has no recognized label column among {format_list(layout.header, 30)}. "
            "Select one with data.label_column (--label-column)."
        )
    return label_file
