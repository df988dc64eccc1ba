"""CSV output for spreadsheets: escaped formulas, and an encoding that Excel detects."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?")


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to a cell that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def strip_formula_escape(cell: str) -> str:
    """Invert `escape_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def escape_invalid_bytes(name: str) -> str:
    r"""Backslash-escape the bytes of a file name that are invalid UTF-8, as in `caf\xe9.png`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def sanitize_cell(value: object) -> str:
    """Convert `value` to text, escaping invalid bytes and formulas but not negative numbers."""
    cell = escape_invalid_bytes(str(value))
    return cell if _NEGATIVE_NUMBER.fullmatch(cell) else escape_formula(cell)


def format_csv(rows: Iterable[Sequence[object]], delimiter: str = ",", line_end: str = "\n") -> str:
    """Serialize `rows` with minimal quoting. The cells are not sanitized."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator=line_end).writerows(rows)
    return buffer.getvalue()


def encode_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Sanitize and serialize `rows` as ASCII, or as UTF-8 with the BOM that Excel requires."""
    text = format_csv([sanitize_cell(cell) for cell in row] for row in rows)
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
