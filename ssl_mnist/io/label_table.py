"""Convert the rows of a label table to records with an image name, a label and a split."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.csv_reading import normalize_heading
from ssl_mnist.io.csv_writing import strip_formula_escape
from ssl_mnist.io.directory_layout import parse_split
from ssl_mnist.io.label_cells import is_mojibake, is_structured, parse_boolean, parse_list
from ssl_mnist.io.label_layout import SPLIT_FLAGS, Layout, Rows, get_cell
from ssl_mnist.io.labels import SPREADSHEET_ERROR, normalize_labels, parse_integer
from ssl_mnist.io.names import format_list

LEGACY_ENCODINGS = ("windows-1252", "latin-1")  # what `decode_text` assumes for non-Unicode bytes


class Record(NamedTuple):
    """One data row of a label table."""

    row_number: int
    file: str  # joined with the directory column
    path: str  # a second, longer name of the image, or ""
    raw_label: str
    label: str  # normalized; empty if unlabeled
    split: str  # train, val or test; empty if the row declares none

    @property
    def is_held_out(self) -> bool:
        return self.split in ("val", "test")

    @property
    def is_blank(self) -> bool:
        """Whether the row is unlabeled for a reason other than -1 or a spreadsheet error."""
        return not self.label and not _describe_missing_label(self.raw_label)


@dataclass(frozen=True)
class LabelTable:
    """The cells of a label file, and their layout."""

    path: Path
    rows: Rows
    layout: Layout
    encoding: str = "utf-8"
    first_row_number: int = 1  # that error messages assign to rows[0]

    @cached_property
    def records(self) -> list[Record]:
        """The data rows, except empty rows and repeated headers.

        Raises:
            UserError: If a row has several labels, a nested label or an invalid split.
        """
        layout, records, multi_label_rows = self.layout, [], []
        key_columns = (layout.file_column, *layout.label_columns)
        header_cells = [get_cell(layout.header, column) for column in key_columns]
        parse_split_cell = cache(self._parse_split_cell)  # the values repeat
        first_number = layout.start + self.first_row_number
        for number, row in enumerate(self.rows[layout.start :], first_number):
            cells = [get_cell(row, column) for column in key_columns] if row else []
            if not any(cells) or cells == header_cells:
                continue
            if len(labels := self._parse_labels(cells[1:], header_cells[1:])) > 1:
                multi_label_rows.append(f"{number} ({cells[0]}: {format_list(labels, 3)})")
            if any(map(is_structured, labels)):
                raise UserError(
                    f"Row {number} of {self.path} has the structured label {labels[0][:80]!r}; "
                    "expected a class name or a list of one class name."
                )
            splits = [parse_split_cell(i, get_cell(row, i)) for i in layout.split_columns]
            if None in splits:
                raise self._make_split_error(number, row, layout.split_columns[splits.index(None)])
            split = next((name for name in ("test", "val", "train") if name in splits), "")
            file = _join_path(get_cell(row, layout.directory_column), cells[0])
            path = _join_path(get_cell(row, layout.path_column), cells[0])
            records.append(Record(number, file, path, next(iter(labels), ""), "", split))
        if multi_label_rows:
            hint = " If the columns are not one-hot, set data.label_column (--label-column)."
            raise UserError(
                f"{self.path} has several labels for one image; expected at most one. "
                f"Rows: {format_list(multi_label_rows, 10)}."
                + (hint if len(layout.label_columns) > 1 else "")
            )
        labels = normalize_labels([record.raw_label for record in records], self.path)
        return [record._replace(label=label) for record, label in zip(records, labels, strict=True)]

    def require_supported_encoding(self, texts: Iterable[str]) -> None:
        """Raise `UserError` if the file is not Unicode and one of `texts` is not Windows-1252."""
        if self.encoding in LEGACY_ENCODINGS and (invalid := sorted(filter(is_mojibake, texts))):
            raise UserError(
                f"{self.path} has an unsupported text encoding, such as Shift-JIS or Mac Roman: it "
                f"is not UTF-8, and Windows-1252 yields {format_list(map(repr, invalid))}. "
                "Save it as CSV UTF-8."
            )

    def format_notes(self) -> list[str]:
        """Describe each interpretation of the table that the user may not expect."""
        path, records, notes = self.path, self.records, []
        classes = sorted({record.label for record in records} - {""})
        if len(self.layout.label_columns) > 1:
            headings = (self.layout.header[column].strip() for column in self.layout.label_columns)
            notes.append(f"The one-hot columns of {path} are classes: {format_list(headings)}.")
        if not self.layout.label_columns:
            notes.append(f"{path} has no label column, and only declares splits.")
        if counts := Counter(record.split for record in records if record.is_held_out):
            summary = " and ".join(f"{count:,} {split}" for split, count in sorted(counts.items()))
            notes.append(f"{path} holds out {summary} rows, whose labels are not used in training.")
        unlabeled = [(_describe_missing_label(r.raw_label), r) for r in records if not r.label]
        for reason in sorted({reason for reason, _ in unlabeled} - {""}):
            files = [record.file for other, record in unlabeled if other == reason]
            notes.append(
                f"Unlabeled rows of {path} ({len(files):,}): {format_list(files)}. {reason}"
            )
        if compound := _find_compound_classes(classes):
            notes.append(
                f"Each of these labels in {path} is read as one class, although it combines other "
                f"class names: {format_list(map(repr, compound))}."
            )
        non_ascii = [name for name in classes if not name.isascii()]
        if non_ascii and self.encoding in LEGACY_ENCODINGS:
            notes.append(
                f"{path} is not UTF-8 and was decoded as Windows-1252: {format_list(non_ascii)}. "
                "If these class names are misspelled, save it as CSV UTF-8."
            )
        return notes

    @staticmethod
    def _parse_labels(cells: list[str], headings: list[str]) -> list[str]:
        if len(cells) != 1:  # one-hot
            return [name for name, cell in zip(headings, cells, strict=True) if parse_boolean(cell)]
        cell = strip_formula_escape(cells[0])
        return [cell] if (items := parse_list(cell)) is None else items

    def _parse_split_cell(self, column: int, cell: str) -> str | None:
        """Return the declared split, "" if the cell declares none, or None if it is invalid."""
        if not normalize_labels([cell])[0]:
            return ""
        if splits := SPLIT_FLAGS.get(normalize_heading(self.layout.header[column])):
            return None if (flag := parse_boolean(cell)) is None else splits[not flag]
        return parse_split(cell)

    def _make_split_error(self, row_number: int, row: list[str], column: int) -> UserError:
        heading = self.layout.header[column].strip()
        is_flag = normalize_heading(heading) in SPLIT_FLAGS
        return UserError(
            f"Row {row_number} of {self.path} has {heading}={get_cell(row, column)!r}; expected "
            f"{'true, false' if is_flag else 'train, val, test'} or a blank. If the column does "
            "not declare splits, rename it."
        )


def _join_path(directory: str, file: str) -> str:
    """Join two cells, unless one of them is already the complete path."""
    directory, file = strip_formula_escape(directory), strip_formula_escape(file)
    if not directory or not file:
        return file
    directory, file = directory.replace("\\", "/").rstrip("/"), file.replace("\\", "/")
    if file.startswith((f"{directory}/", "/")):
        return file
    is_complete = "." in file and f"/{directory}".endswith(f"/{file}")
    return directory if is_complete else f"{directory}/{file}"


def _describe_missing_label(raw_label: str) -> str:
    if parse_integer(raw_label) == -1:
        return "Their label is -1, which means no label. If -1 is a class, rename it."
    if SPREADSHEET_ERROR.fullmatch(raw_label):
        return f"Their label is the spreadsheet error {raw_label}."
    return ""


def _find_compound_classes(classes: list[str]) -> list[str]:
    """Return the names such as `cat dog` or `cat;dog` that consist of other class names."""
    known = set(classes)
    words = {name: re.split(r"[\s,;|]+", name) for name in classes}
    return [name for name in classes if len(words[name]) > 1 and known.issuperset(words[name])]
