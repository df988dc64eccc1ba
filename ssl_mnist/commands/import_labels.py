"""`ssl-mnist import-labels`: convert the files that were moved in a sorted directory to labels."""

from collections import Counter
from pathlib import Path
from posixpath import dirname

from ssl_mnist.base.errors import UserError
from ssl_mnist.commands.output_paths import require_writable
from ssl_mnist.commands.sort_directory import UNSURE
from ssl_mnist.commands.sort_manifest import MANIFEST_NAME, CopyRecord, Manifest
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.label_file import LabelColumns, write_labels
from ssl_mnist.io.labels import normalize_labels
from ssl_mnist.io.names import format_list


def run_import_labels(directory: Path, output: Path, columns: LabelColumns) -> None:
    """Label each image whose copy the user moved with the class of its new directory.

    Args:
        directory: The result of `predict --sort-into`, which is not modified.
        output: A label CSV, which is created or updated. Its rows for other images are preserved.
        columns: The headings to use in `output`.

    Raises:
        UserError: `directory` has no manifest, or `output` is not a writable label file.
    """
    if not (directory / MANIFEST_NAME).is_file():
        raise UserError(
            f"{directory} has no {MANIFEST_NAME}; expected a directory that "
            "`ssl-mnist predict --sort-into` wrote."
        )
    require_writable(output)
    manifest = Manifest.read(directory)
    unrecorded = set(manifest.locate_copies(directory)) - set(manifest.other_files)
    # An input that was replaced has several copies, of which the last is current.
    copies = list({(copy.file, copy.source): copy for copy in manifest.copies}.values())
    moved = {index: copy for index, copy in enumerate(copies) if copy.is_moved}
    labels = {index: _get_class(str(x.location), manifest.classes) for index, x in moved.items()}
    skipped = [moved[index].location for index, label in labels.items() if not label]
    labels = {index: label for index, label in labels.items() if label}
    write_labels(output, _list_inputs(copies), labels, columns, strict=False)

    print(f"Wrote the labels of {len(labels):,} moved images to {output}.")
    if new_classes := sorted(set(labels.values()) - set(manifest.classes.values())):
        print(f"New classes: {format_list(new_classes, 20)}.")
    if skipped:
        print(f"Skipped, because they are in no class directory: {format_list(skipped)}.")
    if added := sorted(filter(dirname, unrecorded)):
        print(f"Skipped, because they were added or copied, not moved: {format_list(added)}.")


def _get_class(location: str, classes: dict[str, str]) -> str:
    """Return the class of the top-level directory of `location`, or "" if it has none."""
    name = dirname(location).partition("/")[0]
    return "" if name == UNSURE else classes.get(name) or normalize_labels([name])[0]


def _list_inputs(copies: list[CopyRecord]) -> ImageCollection:
    """Name the inputs as `predict` did, but by absolute path where that name is not unique."""
    counts = Counter(copy.file for copy in copies)
    paths = [copy.source or copy.file for copy in copies]
    names = [x.file if counts[x.file] == 1 else path for x, path in zip(copies, paths, strict=True)]
    return ImageCollection(names, [""] * len(names), list(paths))
