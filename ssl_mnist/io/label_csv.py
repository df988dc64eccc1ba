"""Parse delimited label files, and edit CSV files without reformatting them."""

import csv
import io
import posixpath
import re
from pathlib import Path

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.csv_reading import BYTE_ORDER_MARK, MAX_HEADER_LINE, decode_text
from ssl_mnist.io.csv_writing import format_csv, sanitize_cell
from ssl_mnist.io.image_files import get_image_suffixes
from ssl_mnist.io.label_cells import is_image_name
from ssl_mnist.io.label_layout import (
    LabelColumns,
    Rows,
    find_layouts,
    find_widest_row,
    require_layout,
)

DELIMITERS = ",;\t|"
WHITESPACE = " "  # the delimiter of `path label` text, which has no quoting


class CsvDocument:
    """A delimited file with the source text of each row, so that one cell can be edited alone.

    Args:
        path: The file. If it is missing or empty, the document consists of a new header.
        columns: The headings to read.

    Raises:
        UserError: If the header is not recognized, or a row is malformed.
    """

    def __init__(self, path: Path, columns: LabelColumns) -> None:
        self.path, self.original = path, path.read_bytes() if path.exists() else b""
        text, self.encoding = decode_text(self.original) if self.original else ("", "utf-8")
        body = text.removeprefix(BYTE_ORDER_MARK)
        self.byte_order_mark = text[: len(text) - len(body)]
        if not body.strip():
            body += format_csv([[columns.file or "file", columns.label or "label"]])
        lines = io.StringIO(body, newline="").readlines()
        self.delimiter = _detect_delimiter(lines[:MAX_HEADER_LINE], columns)
        if self.delimiter == WHITESPACE:
            self.rows, self.row_texts = _parse_whitespace_rows(lines), lines
        else:
            self.rows, self.row_texts = _parse_rows(lines, self.delimiter, path)
        self.line_end = self.row_texts[0].removeprefix(self.row_texts[0].rstrip("\r\n")) or "\n"
        self.layout = require_layout(self.rows, columns, path)
        for number, row in enumerate(self.rows[self.layout.start :], self.layout.start + 1):
            if any(cell.strip() for cell in row[len(self.layout.header) :]):
                raise UserError(
                    f"Row {number} of {path} has more cells than the header. "
                    "In a CSV file, quote values that contain the delimiter."
                )

    def set_label(self, row_index: int, label: str) -> None:
        """Replace the label cell of the row at `row_index`."""
        text, column = self.row_texts[row_index], self.layout.label_columns[0]
        body, delimiter = text.rstrip("\r\n"), re.escape(self.delimiter)
        cells = re.findall(rf'( *"(?:[^"]|"")*"|[^{delimiter}]*){delimiter}', body + self.delimiter)
        cells += [""] * (column + 1 - len(cells))
        cells[column] = self._format_row([label]).rstrip("\r\n") if label else ""
        self.row_texts[row_index] = self.delimiter.join(cells) + text[len(body) :]

    def append_row(self, name: str, label: str) -> None:
        """Append a row whose other cells are blank."""
        layout, cells = self.layout, [""] * len(self.layout.header)
        if layout.directory_column is not None:
            cells[layout.directory_column], name = posixpath.split(name)
        cells[layout.file_column], cells[layout.label_columns[0]] = name, label
        if not self.row_texts[-1].endswith(("\r", "\n")):
            self.row_texts[-1] += self.line_end
        self.row_texts.append(self._format_row(cells))

    def encode(self) -> bytes:
        """Return the edited file in its original encoding."""
        text = self.byte_order_mark + "".join(self.row_texts)
        if self.original.isascii() and not text.isascii():
            return text.encode("utf-8-sig")  # Excel requires the BOM to detect UTF-8
        try:
            return text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise UserError(
                f"{self.path} is encoded in {self.encoding}, which cannot represent "
                f"{text[error.start : error.end]!r}. Save it as CSV UTF-8, and retry."
            ) from None

    def _format_row(self, cells: list[str]) -> str:
        return format_csv([list(map(sanitize_cell, cells))], self.delimiter, self.line_end)


def _detect_delimiter(lines: list[str], columns: LabelColumns) -> str:
    """Return the delimiter that yields a recognized header or, failing that, the widest row."""
    previews = {delimiter: _parse_preview(lines, delimiter) for delimiter in DELIMITERS}
    if layouts := find_layouts(previews, columns):
        return next(iter(layouts))
    delimiter = max(previews, key=lambda key: len(find_widest_row(previews[key])))
    is_delimited = len(find_widest_row(previews[delimiter])) > 1
    return delimiter if is_delimited and not _is_path_label_text(lines) else WHITESPACE


def _is_path_label_text(lines: list[str]) -> bool:
    """Detect a first line such as `a.jpg tench, Tinca tinca`, whose comma is not a delimiter."""
    first_line = next(filter(None, map(str.strip, lines)))
    match = re.match(rf"([^{DELIMITERS}]+?\.\w+) +[^ {DELIMITERS}][^\t]*$", first_line)
    return match is not None and is_image_name(match[1])


def _parse_preview(lines: list[str], delimiter: str) -> Rows:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _parse_rows(lines: list[str], delimiter: str, path: Path) -> tuple[Rows, list[str]]:
    """Return each row's cells and its source text, which spans lines if a quoted cell does."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, row_texts, start = [], [], 0
    try:
        for row in reader:
            rows.append(row)
            row_texts.append("".join(lines[start : reader.line_num]))
            start = reader.line_num
    except csv.Error:
        raise UserError(f"Line {start + 1} of {path} has an unbalanced quotation mark.") from None
    return rows, row_texts


def _parse_whitespace_rows(lines: list[str]) -> Rows:
    """Split `path label` lines. The path ends at its extension, so both may contain spaces."""
    suffixes = "|".join(map(re.escape, get_image_suffixes()))
    pattern = re.compile(rf"(.+?(?:{suffixes}))(?:\s+(.*))?", re.IGNORECASE)
    first_line = next(filter(None, map(str.strip, lines)), "")
    width = 2 if pattern.fullmatch(first_line) else max(2, len(first_line.split()))
    rows = []
    for line in map(str.strip, lines):
        if match := pattern.fullmatch(line):
            path, remainder = match[1], match[2] or ""
            # Several numbers are multiple labels or coordinates, and never one class name.
            is_numeric = re.fullmatch(r"[-\d.\s]+", remainder)
            cells = remainder.split(maxsplit=-1 if is_numeric else width - 2)
            rows.append([path, *(cells or [""])])
        else:
            rows.append(line.split())
    return rows
