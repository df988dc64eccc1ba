"""Read and update label files: tables that map image names to labels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.csv_reading import BYTE_ORDER_MARK, decode_text, normalize_heading
from ssl_mnist.io.label_cells import is_structured
from ssl_mnist.io.label_csv import WHITESPACE, CsvDocument
from ssl_mnist.io.label_json import JSON_SUFFIXES, parse_json_table
from ssl_mnist.io.label_layout import LabelColumns, find_layouts, require_layout
from ssl_mnist.io.label_table import LabelTable, Record
from ssl_mnist.io.names import format_list
from ssl_mnist.io.workbook import WORKBOOK_SUFFIXES, read_sheets

__all__ = ["Annotations", "Entry", "LabelColumns", "LabelFile", "write_labels"]

ID_HEADINGS = ("imageid", "id")  # often 1-based
UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".numbers")


class Entry(NamedTuple):
    """One data row of a label file."""

    row_number: int  # 1-based, as in a spreadsheet; in JSON, the number of the record
    file: str
    label: str  # empty if unlabeled


class Annotations(NamedTuple):
    """The content of a label file, by image index."""

    labels: dict[int, str]  # of every listed image, including held-out ones; "" if unlabeled
    splits: dict[int, str]  # train, val or test, where a row declares one
    blank: list[int]  # the images whose label cell is blank
    notes: list[str]

    @classmethod
    def merge_all(cls, parts: Iterable[Annotations]) -> Annotations:
        """Combine several files. A later one overrides an earlier one, except with a blank."""
        merged = cls({}, {}, [], [])
        for labels, splits, blank, notes in parts:
            merged.labels.update({i: x or merged.labels.get(i, "") for i, x in labels.items()})
            merged.splits.update(splits)
            merged.blank.extend(blank)
            merged.notes.extend(notes)
        return merged._replace(blank=list(dict.fromkeys(merged.blank)))


@dataclass(frozen=True)
class LabelFile:
    """A label file of any table format."""

    path: Path
    table: LabelTable
    document: CsvDocument | None = None  # None for a workbook or JSON

    @classmethod
    def read(cls, path: Path, columns: LabelColumns | None = None) -> LabelFile:
        """Read a CSV, `path label` text, JSON, JSON Lines or workbook file.

        Args:
            path: The file. If it is missing or empty, it has no entries.
            columns: The headings to read, in place of the recognized ones.

        Raises:
            UserError: If the file is malformed or its header is not recognized.
        """
        columns, suffix = columns or LabelColumns(), path.suffix.lower()
        if suffix in UNSUPPORTED_SUFFIXES:
            raise UserError(f"{path} has an unsupported workbook format. Save it as CSV.")
        has_content = path.exists() and path.stat().st_size > 0
        if has_content and suffix in WORKBOOK_SUFFIXES:
            return cls(path, _read_workbook(path, columns))
        if has_content and suffix in JSON_SUFFIXES:
            text, encoding = decode_text(path.read_bytes())
            rows = parse_json_table(text.removeprefix(BYTE_ORDER_MARK), path)
            layout = require_layout(rows, columns, path)
            return cls(path, LabelTable(path, rows, layout, encoding, first_row_number=0))
        document = CsvDocument(path, columns)
        table = LabelTable(path, document.rows, document.layout, document.encoding)
        return cls(path, table, document)

    def list_entries(self) -> list[Entry]:
        """Return the data rows with normalized labels, except empty rows and repeated headers."""
        return [
            Entry(record.row_number, record.file, record.label) for record in self.table.records
        ]

    def match_labels(self, collection: ImageCollection) -> dict[int, str]:
        """Return the training label of each listed image, by its index in `collection`.

        The label is "" for a blank row, and for a row of the validation or test split.

        Raises:
            UserError: As `match_annotations` does.
        """
        labels, splits, _, _ = self.match_annotations(collection)
        return labels | {index: "" for index, split in splits.items() if split != "train"}

    def match_annotations(self, collection: ImageCollection, strict: bool = True) -> Annotations:
        """Return the labels and splits of all listed images, by their indices in `collection`.

        Unless `strict`, the labeled rows of absent images are skipped with a note, provided that
        another labeled row matches.

        Raises:
            UserError: If a labeled row does not match exactly one image, two rows conflict, or
                the class names are in an unsupported encoding.
        """
        self.table.require_supported_encoding({record.label for record in self.table.records})
        labels: dict[int, str] = {}
        splits: dict[int, str] = {}
        blank, notes = [], self.table.format_notes()
        if not strict:
            files = [record.file for record in self.table.records if record.label]
            absent = [file for file in files if not collection.name_index.find_indices(file)]
            strict = len(absent) == len(files)
            if absent:
                notes.append(
                    f"Skipped rows of {self.path}, whose images are not in the input "
                    f"({len(absent):,}): {format_list(absent)}."
                )
        for index, record in self._match_records(collection, strict):
            self._require_agreement("labels", labels.get(index), record.label, record)
            self._require_agreement("splits", splits.get(index), record.split, record)
            labels[index] = record.label or labels.get(index, "")
            if record.split:
                splits[index] = record.split
            if record.is_blank:
                blank.append(index)
        layout = self.table.layout
        has_ids = normalize_heading(layout.header[layout.file_column]) in ID_HEADINGS
        if has_ids and labels and 0 not in labels and collection.get_path(0) is None:
            raise UserError(
                f"The IDs in {self.path} may be 1-based, but array indices are 0-based. "
                "If the IDs are 0-based, rename their column to 'file'."
            )
        return Annotations(labels, splits, list(dict.fromkeys(blank)), notes)

    def require_editable(self) -> CsvDocument:
        """Return the document that `write_labels` edits.

        Raises:
            UserError: If the file is not a CSV with a single label column.
        """
        suffix, column_count = self.path.suffix.lower(), len(self.table.layout.label_columns)
        if self.document is None or suffix in (*WORKBOOK_SUFFIXES, *JSON_SUFFIXES):
            reason = "it is a JSON file" if suffix in JSON_SUFFIXES else "it is a workbook"
        elif self.document.delimiter == WHITESPACE:
            reason = "it is whitespace-delimited text"
        elif column_count != 1:
            reason = "it has one-hot columns" if column_count else "it has no label column"
        else:
            return self.document
        raise UserError(
            f"Cannot write labels to {self.path}: {reason}. Save it as CSV UTF-8 with the columns "
            "file and label, or write to another file."
        )

    def _require_agreement(self, kind: str, previous: str | None, new: str, record: Record) -> None:
        if previous and new and previous != new:
            raise UserError(
                f"{self.path} assigns {record.file!r} two {kind}: {previous!r} and, in row "
                f"{record.row_number}, {new!r}. Remove one."
            )

    def _match_records(
        self, collection: ImageCollection, strict: bool = True
    ) -> Iterator[tuple[int, Record]]:
        """Yield (image index, record) pairs. If `strict`, a labeled record must have a match."""
        for record in self.table.records:
            indices = collection.name_index.find_indices(record.file)
            if len(indices) > 1 and record.path:
                indices = collection.name_index.find_indices(record.path) or indices
            if len(indices) == 1:
                yield indices[0], record
            elif (record.label and strict) or (indices and (record.label or record.is_held_out)):
                value = record.label or record.split
                context = f"Row {record.row_number} of {self.path} assigns {value!r}"
                if not record.file:
                    raise UserError(f"{context} but names no image. Complete or remove the row.")
                if matches := format_list(collection.names[index] for index in indices):
                    raise UserError(f"{context} to {record.file!r}, which is ambiguous: {matches}.")
                self.table.require_supported_encoding([record.file])
                raise UserError(
                    f"{context} to {record.file!r}, which is missing from the input, whose images "
                    f"have names like {collection.names[0]!r}. Correct or remove the row."
                )


def write_labels(
    path: Path,
    collection: ImageCollection,
    labels: Mapping[int, str],
    columns: LabelColumns | None = None,
    strict: bool = True,
) -> None:
    """Update label cells and append rows atomically, preserving every other byte of the file.

    Args:
        path: A label CSV, which is created if it is missing.
        collection: The images that the file refers to.
        labels: The new labels by image index; "" writes a blank label.
        columns: The headings to use, in place of the recognized ones.
        strict: Whether every labeled row of the file must be an image of `collection`.

    Raises:
        UserError: If `path` is not a CSV with one label column, an image is in a validation or
            test row, or a label would not read back unchanged. The file is then not modified.
    """
    label_file, unlisted = LabelFile.read(path, columns), dict(labels)
    document = label_file.require_editable()
    if invalid := next(filter(is_structured, labels.values()), None):
        raise UserError(f"{invalid!r} is not a valid class name: it would be parsed as JSON.")
    for index, record in label_file._match_records(collection, strict):
        if index in labels and record.is_held_out:
            raise UserError(
                f"Cannot label {record.file!r} for training: row {record.row_number} of {path} "
                f"assigns it to the {record.split} split. Edit that row in the file."
            )
        if index in labels and labels[index] != record.label:
            document.set_label(record.row_number - 1, labels[index])
        unlisted.pop(index, None)
    for index, label in unlisted.items():
        document.append_row(collection.names[index], label)
    write_atomically(path, document.encode())


def _read_workbook(path: Path, columns: LabelColumns) -> LabelTable:
    sheets = read_sheets(path)
    if len(layouts := find_layouts(sheets, columns)) > 1:
        raise UserError(f"{path} has labels on several sheets: {format_list(layouts)}.")
    rows = sheets[next(iter(layouts))] if layouts else max(sheets.values(), key=len, default=[])
    return LabelTable(path, rows, require_layout(rows, columns, path))
