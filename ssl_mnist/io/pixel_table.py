"""Tables with one square image per row, as Kaggle, pandas, NumPy and spreadsheets write them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssl_mnist.base.errors import UserError
from ssl_mnist.io import csv_reading
from ssl_mnist.io.arrays import LabeledArray, convert_memory_error, read_decompressed
from ssl_mnist.io.csv_writing import strip_formula_escape

MIN_PIXELS = 16
INDEX_HEADINGS = ("", "id", "index", "unnamed0")
MIN_INDEX_LENGTH = 11  # up to ten distinct integers may be one label per digit
_TOTAL = re.compile(r"\W*(grand )?(total|sum)\b", re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)


class _Columns(NamedTuple):
    pixels: list[int]
    label: int | None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Table:
    path: Path
    lines: list[str]
    line_numbers: list[int]  # in the file, from 1
    delimiter: str

    def iterate_rows(self) -> Iterator[list[str]]:
        return csv.reader(self.lines, delimiter=self.delimiter, skipinitialspace=True)

    def skip_rows(self, count: int) -> _Table:
        return replace(self, lines=self.lines[count:], line_numbers=self.line_numbers[count:])

    def read_column(self, column: int) -> list[str]:
        cells = (row[column] if column < len(row) else "" for row in self.iterate_rows())
        return [strip_formula_escape(cell.strip()) for cell in cells]

    def read_values(self, columns: Sequence[int]) -> np.ndarray:
        """Return float32 (rows, columns)."""
        has_decimal_commas = self.delimiter != ","
        lines = (line.replace(",", ".") if has_decimal_commas else line for line in self.lines)
        try:
            return np.loadtxt(
                lines, np.float32, None, self.delimiter, usecols=columns, quotechar='"', ndmin=2
            )
        except ValueError as error:
            raise UserError(self._describe_bad_cell(columns) or f"{self.path}: {error}") from None

    def _describe_bad_cell(self, columns: Sequence[int]) -> str | None:
        for line_number, row in zip(self.line_numbers, self.iterate_rows(), strict=False):
            for column in columns:
                if not _NUMBER.fullmatch(cell := row[column] if column < len(row) else ""):
                    return (
                        f"Line {line_number} of {self.path} has a non-numeric pixel: column "
                        f"{column + 1} contains {cell!r}. Correct or delete that line."
                    )
        return None


def read_pixel_table(path: Path) -> LabeledArray:
    """Read a delimited text file, which may be gzipped.

    Returns:
        The flattened images as float32 (N, image_size²), and the labels if there is a label column.

    Raises:
        UserError: If the file is malformed, or its number of pixel columns is not a square.
    """
    try:
        with convert_memory_error(path):
            return _parse_table(_read_table(path))
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file, or has an unclosed quote: {error}.") from None


def _parse_table(table: _Table) -> LabeledArray:
    first_row = _trim_row(next(table.iterate_rows()))
    has_header = _is_header(first_row)
    table = table.skip_rows(int(has_header))
    _validate_rows(table, len(first_row) + (not has_header and _is_square(len(first_row))))
    columns = _match_headings(table, first_row) if has_header else _infer_columns(table)
    labels = None if columns.label is None else table.read_column(columns.label)
    return LabeledArray(table.read_values(columns.pixels), labels, columns.notes)


def _read_table(path: Path) -> _Table:
    """Return the non-blank lines, from the first that has at least `MIN_PIXELS` cells."""
    text = csv_reading.decode_text(read_decompressed(path))[0]
    text = text.removeprefix(csv_reading.BYTE_ORDER_MARK)
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    line_numbers = [number for number, line in enumerate(lines, 1) if line.strip(',;\t| "\x1a')]
    lines = [lines[number - 1] for number in line_numbers]
    longest_line = max(lines[: csv_reading.MAX_HEADER_LINE], key=len, default="")
    delimiter = next((char for char in ";\t|," if longest_line.count(char) >= MIN_PIXELS - 1), " ")
    if delimiter == " ":  # numpy.savetxt's format, which may be padded
        lines = [" ".join(line.removeprefix("#").split()) for line in lines]
    table = _Table(path, lines, line_numbers, delimiter)
    for index, row in zip(range(csv_reading.MAX_HEADER_LINE), table.iterate_rows(), strict=False):
        if sum(map(bool, row)) >= MIN_PIXELS:
            return table.skip_rows(index)
    raise UserError(
        f"{path} has no rows of pixels. If it lists files and labels, give it as the label file."
    )


def _is_header(row: list[str]) -> bool:
    numbers = [cell.strip() for cell in row if _NUMBER.fullmatch(cell)]
    if len(numbers) < len(row) / 2 or "label" in map(csv_reading.normalize_heading, row):
        return True
    ranges = ({str(start + offset) for offset in range(len(numbers))} for start in (0, 1))
    return set(numbers) in ranges  # pandas numbers unnamed columns consecutively


def _validate_rows(table: _Table, max_columns: int) -> None:
    if not table.lines:
        raise UserError(f"{table.path} has a header and no images.")
    # If an earlier row also starts with "total", that is a class name.
    if _TOTAL.match(table.lines[-1]) and not any(map(_TOTAL.match, table.lines[:-1])):
        raise UserError(f"The last row of {table.path} is a total, not an image. Delete that row.")
    for line_number, line in zip(table.line_numbers, table.lines, strict=True):
        if line.count(table.delimiter) >= max_columns:  # avoids parsing every line
            cells = _trim_row(next(replace(table, lines=[line]).iterate_rows()))
            if len(cells) > max_columns:
                raise UserError(
                    f"Line {line_number} of {table.path} has {len(cells)} cells, more than the "
                    "first row. Every row must have the same columns."
                )


def _match_headings(table: _Table, header: list[str]) -> _Columns:
    headings = [csv_reading.normalize_heading(cell) for cell in header]
    label = csv_reading.find_column(headings, csv_reading.LABEL_HEADINGS)
    columns = [i for i, name in enumerate(headings) if i != label and name not in INDEX_HEADINGS]
    # The headings of pixel columns differ only in their digits: pixel7, 7, 1x8.
    patterns = {i: re.sub(r"\d+", "#", headings[i]) for i in columns}
    pattern, count = Counter(patterns.values()).most_common(1)[0] if columns else ("", 0)
    pixels = [i for i in columns if patterns[i] == pattern] if count >= MIN_PIXELS else columns
    if label is None and not _is_square(len(pixels)):
        return _infer_columns(table, pixels)
    _require_square(len(pixels), table.path)
    if all(re.fullmatch(r"\D*\d+", header[i].strip()) for i in pixels):
        pixels.sort(key=lambda i: int(re.sub(r"\D", "", header[i])))
    unused = ", ".join(header[i] for i in sorted(set(columns) - set(pixels)))
    notes = (f"Not read from {table.path}: the columns {unused}.",) if unused else ()
    return _Columns(pixels, label, notes)


def _infer_columns(table: _Table, columns: list[int] | None = None) -> _Columns:
    """One column beyond a square number is the label or a row index, and two are both."""
    if columns is None:
        columns = list(range(max(len(_trim_row(row)) for row in table.iterate_rows())))
    extra_count = len(columns) - math.isqrt(len(columns)) ** 2
    min_length = 1 if extra_count == 2 else MIN_INDEX_LENGTH
    if extra_count in (1, 2) and _is_index(table.read_column(columns[0]), min_length):
        columns, extra_count = columns[1:], extra_count - 1
    if extra_count != 1:
        _require_square(len(columns), table.path)
        return _Columns(columns, None)
    label = columns[-1] if _is_label_last(table, columns) else columns[0]
    note = f"No column of {table.path} is named label, so column {label + 1} is used as the label."
    return _Columns([column for column in columns if column != label], label, (note,))


def _is_index(cells: list[str], min_length: int) -> bool:
    return len(set(cells)) == len(cells) >= min_length and all(map(str.isdecimal, cells))


def _is_label_last(table: _Table, columns: list[int]) -> bool:
    """The label is the first column, unless that behaves as a pixel and the last does not."""
    outer_columns = map(table.read_column, (columns[0], columns[-1]))
    is_first_numeric, is_last_numeric = (all(map(_NUMBER.fullmatch, c)) for c in outer_columns)
    if not (is_first_numeric and is_last_numeric):
        return is_first_numeric
    first, second, penultimate, last = values = table.read_values([*columns[:2], *columns[-2:]]).T
    if (first == second).all():  # a uniform background
        return bool((last != penultimate).any())
    with np.errstate(all="ignore"):  # a photograph's neighboring pixels are correlated
        correlations = np.corrcoef(values) if len(last) > 20 else np.eye(4)
    return bool(correlations[0, 1] > 0.8 and correlations[2, 3] < 0.5)


def _trim_row(row: list[str]) -> list[str]:
    while row and not row[-1].strip():
        row.pop()
    return row


def _is_square(count: int) -> bool:
    return math.isqrt(count) ** 2 == count


def _require_square(count: int, path: Path) -> None:
    if not count or not _is_square(count):
        raise UserError(
            f"{path} has {count} pixel columns, which is not a square number. "
            "Keep only the pixels and a column named label."
        )
