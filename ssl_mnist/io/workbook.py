"""Read the cells of an Excel workbook as text."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from ssl_mnist.base.errors import UserError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet by sheet title, without trailing empty cells."""
    import openpyxl

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # openpyxl warns about unsupported styles
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as streamed,
        ):
            # Only the default mode reports merged ranges, and only the read-only mode iterates
            # without allocating every cell up to the last formatted one.
            return {
                sheet.title: _read_rows(streamed[sheet.title], sheet.merged_cells.ranges)
                for sheet in openpyxl.load_workbook(path, data_only=True).worksheets
                if sheet.sheet_state == "visible"
            }
    except OSError:
        raise
    except Exception as error:  # the ZIP, XML and cell parsers share no exception type
        raise UserError(
            f"{path} is corrupt, password-protected or not a workbook ({error}). Save it as CSV."
        ) from None


def _read_rows(sheet: Any, merged_ranges: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # otherwise every row is padded to the declared width
    cells_by_row = {
        index: ["" if value is None else str(value) for value in values]
        for index, values in enumerate(sheet.values)
        if values and any(value is not None for value in values)
    }
    rows = [cells_by_row.get(index, []) for index in range(max(cells_by_row, default=-1) + 1)]
    for merged in merged_ranges:  # a merged label applies to every row that it spans
        column = merged.min_col - 1
        if value := cells_by_row.get(merged.min_row - 1, [])[column : column + 1]:
            for row in rows[merged.min_row : merged.max_row]:
                row += [""] * (column - len(row))
                row[column : column + 1] = value
    for row in cells_by_row.values():
        while row and not row[-1]:
            row.pop()
    return rows
