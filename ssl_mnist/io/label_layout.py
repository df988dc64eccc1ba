"""Find the header of a label table, and the role of each of its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.csv_reading import (
    AMBIGUOUS_LABEL_HEADINGS,
    LABEL_HEADINGS,
    MAX_HEADER_LINE,
    find_column,
    normalize_heading,
)
from ssl_mnist.io.directory_layout import parse_split
from ssl_mnist.io.label_cells import is_image_name, parse_boolean
from ssl_mnist.io.labels import parse_integer
from ssl_mnist.io.names import format_list

# All headings are normalized, and listed in order of precedence.
FILE_HEADINGS = (
    *("file", "filename", "filepath", "path", "imagepath", "imagefile", "imagename", "image"),
    *("img", "imgpath", "imgname", "fname", "name", "imageid", "id", "row", "index"),
    *("pathtofile", "relativepath", "imageurl", "url"),
)
PATH_HEADINGS = ("filepath", "path", "imagepath", "imgpath", "pathtofile")
DIRECTORY_HEADINGS = (
    *("relativepath", "subfolder", "subdirectory", "folder", "foldername", "folderpath"),
    *("directory", "dirname", "dir"),
)
INDEX_HEADINGS = ("", "unnamed0", "id", "index", "row")
NON_LABEL_HEADINGS = (*FILE_HEADINGS, *DIRECTORY_HEADINGS, "note", "notes", "comment", "comments")
AMBIGUOUS_SPLIT_HEADINGS = ("set", "subset", "dataset", "partition", "phase", "usage")
SPLIT_FLAGS = {  # heading: the split that true and false declare
    **dict.fromkeys(("isvalid", "isval", "isvalidation"), ("val", "")),
    "istest": ("test", ""),
    "istrain": ("train", "test"),
}

type Rows = list[list[str]]


@dataclass(frozen=True)
class LabelColumns:
    """The headings of a label table's file and label columns. None selects one automatically."""

    file: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Layout:
    """A label table's header, and the column index of each role."""

    start: int  # index of the first data row
    header: list[str]
    file_column: int
    label_columns: tuple[int, ...]  # several if one-hot, none if the table only declares splits
    split_columns: tuple[int, ...] = ()
    directory_column: int | None = None  # is joined with the file column
    path_column: int | None = None  # disambiguates the file column


def get_cell(row: Sequence[str], column: int | None) -> str:
    """Return a stripped cell, or "" if `column` is None or beyond the end of `row`."""
    return row[column].strip() if column is not None and column < len(row) else ""


def find_widest_row(rows: Rows) -> list[str]:
    """Return the non-blank cells of the most likely header: the first row that has the most."""
    non_blank = ([cell.strip() for cell in row if cell.strip()] for row in rows[:MAX_HEADER_LINE])
    return max(non_blank, key=len, default=[])


def find_layouts(tables: Mapping[str, Rows], columns: LabelColumns) -> dict[str, Layout]:
    """Return the layouts of the candidate `tables` (sheets or delimiters) that match best."""
    for find_layout in (_find_named_layout, _find_headerless_layout, _find_unnamed_layout):
        layouts = {key: find_layout(rows, columns) for key, rows in tables.items()}
        if any(layouts.values()):
            return {key: layout for key, layout in layouts.items() if layout}
    return {}


def require_layout(rows: Rows, columns: LabelColumns, path: Path) -> Layout:
    """Return the layout of the table that was read from `path`.

    Raises:
        UserError: If it has none. The message lists the columns and the settings.
    """
    if layouts := find_layouts({"": rows}, columns):
        return layouts[""]
    requested = {"data.file_column": columns.file, "data.label_column": columns.label}
    settings = " and ".join(f"{key}={value!r}" for key, value in requested.items() if value)
    raise UserError(
        f"{path} has no label file header that matches {settings or 'the recognized headings'}. "
        f"Its columns are: {format_list(map(repr, find_widest_row(rows)), 30) or 'none'}. Select "
        "the image column with data.file_column (--file-column) and the label column with "
        "data.label_column (--label-column), or name the columns file and label. In a one-hot "
        "table, every column besides the file column must contain only 0 and 1."
    )


def _find_named_layout(rows: Rows, columns: LabelColumns) -> Layout | None:
    """Find a header with both a file heading and a label heading, below any title rows."""
    for start, header in enumerate(rows[:MAX_HEADER_LINE], 1):
        label = _select_column(header, columns.label, LABEL_HEADINGS)
        file = _select_column(header, columns.file, FILE_HEADINGS, excluded=label)
        if file is None and len(header) == 2 and not header[0] and not columns.file:
            file = 0  # pandas' unnamed index
        if file is None or label is None:
            continue
        layout = _add_optional_columns(Layout(start, header, file, (label,)), rows)
        if columns.label or not _is_one_hot_class(layout, rows):
            return layout
        return _find_one_hot_layout(layout, rows)
    return None


def _find_headerless_layout(rows: Rows, columns: LabelColumns) -> Layout | None:
    """Read two columns as file and label if the first row starts with an image name."""
    index, row = next(((index, row) for index, row in enumerate(rows) if any(row)), (0, []))
    if len(row) != 2 or columns != LabelColumns():
        return None
    return Layout(index, ["file", "label"], 0, (1,)) if is_image_name(row[0]) else None


def _find_unnamed_layout(rows: Rows, columns: LabelColumns) -> Layout | None:
    """Find a header without a label heading: `id,breed`, `file,split` or one-hot columns."""
    if columns.label:
        return None
    for start, header in enumerate(rows[:MAX_HEADER_LINE], 1):
        if (file := _select_column(header, columns.file, FILE_HEADINGS)) is None:
            continue
        if _select_column(header, None, LABEL_HEADINGS, excluded=file) is not None:
            return None  # `_find_named_layout` rejected it
        layout = _add_optional_columns(Layout(start, header, file, ()), rows)
        if len(header) == 2 and normalize_heading(header[1 - file]) != "split":
            return Layout(start, header, file, (1 - file,))
        if one_hot := _find_one_hot_layout(layout, rows):
            return one_hot
        assigned = {file, layout.directory_column, layout.path_column, *layout.split_columns}
        others = [i for i, heading in enumerate(header) if heading.strip() and i not in assigned]
        if len(others) == 1 and normalize_heading(header[others[0]]) not in NON_LABEL_HEADINGS:
            return replace(layout, label_columns=(others[0],))
        if not others and layout.split_columns:
            return layout
    return None


def _select_column(
    header: list[str], requested: str | None, defaults: Sequence[str], excluded: int | None = None
) -> int | None:
    headings = [cell.strip() if index != excluded else "" for index, cell in enumerate(header)]
    if requested and requested in headings:
        return headings.index(requested)
    candidates = [normalize_heading(requested) or requested] if requested else defaults
    return find_column([normalize_heading(heading) for heading in headings], candidates)


def _add_optional_columns(layout: Layout, rows: Rows) -> Layout:
    """Find the split, directory and path columns among those that have no role yet."""
    assigned = {layout.file_column, *layout.label_columns}
    headings = ["" if i in assigned else normalize_heading(h) for i, h in enumerate(layout.header)]
    split_columns = tuple(
        column
        for column, heading in enumerate(headings)
        if heading in ("split", *SPLIT_FLAGS)
        or (
            heading in AMBIGUOUS_SPLIT_HEADINGS
            and all(map(parse_split, set(_read_column(layout, rows, column)) - {""}))
        )
    )
    return replace(
        layout,
        split_columns=split_columns,
        directory_column=find_column(headings, DIRECTORY_HEADINGS),
        path_column=find_column(headings, PATH_HEADINGS),
    )


def _read_column(layout: Layout, rows: Rows, column: int) -> list[str]:
    """Return the cells of the data rows, without empty rows and repeated headers."""
    data_rows = (row for row in rows[layout.start :] if any(row) and row != layout.header)
    return [get_cell(row, column) for row in data_rows]


def _is_binary(cells: Sequence[str]) -> bool:
    return all(parse_boolean(cell) is not None for cell in set(cells) - {""})


def _read_class_candidates(layout: Layout, rows: Rows) -> dict[int, list[str]]:
    """Return the cells of each column that is not an index, a split or text about the image."""
    candidates = {}
    for column, heading in enumerate(map(normalize_heading, layout.header)):
        if heading in INDEX_HEADINGS or column in (layout.file_column, *layout.split_columns):
            continue
        cells = _read_column(layout, rows, column)
        if heading not in NON_LABEL_HEADINGS or (any(cells) and _is_binary(cells)):
            candidates[column] = cells
    return candidates


def _is_one_hot_class(layout: Layout, rows: Rows) -> bool:
    """Return whether the label heading is a class of a one-hot table, as in `invoice,letter,memo`.

    A binary label column beside flag columns looks similar. A heading such as `label` is therefore
    a class only if at least three columns are exactly one-hot.
    """
    (label,) = layout.label_columns
    cells = _read_column(layout, rows, label)
    has_class_ids = any((parse_integer(cell) or 0) > 1 for cell in set(cells))
    binary_count = sum(parse_boolean(cell) is not None for cell in cells)
    if has_class_ids or 2 * binary_count <= sum(map(bool, cells)):  # tolerates a few invalid cells
        return False
    columns = _read_class_candidates(layout, rows).values()
    true_counts = [
        sum(bool(parse_boolean(cell)) for cell in row) for row in zip(*columns, strict=True)
    ]
    if normalize_heading(layout.header[label]) in AMBIGUOUS_LABEL_HEADINGS:
        pairs = zip(cells, true_counts, strict=False)
        return any(count and not parse_boolean(cell) for cell, count in pairs)
    binary_columns = [column for column in columns if any(column) and _is_binary(column)]
    return len(binary_columns) > 2 and set(true_counts) == {1}


def _find_one_hot_layout(layout: Layout, rows: Rows) -> Layout | None:
    candidates = _read_class_candidates(layout, rows)
    columns = candidates.values()
    if len(columns) < 2 or not all(map(_is_binary, columns)) or not any(map(any, columns)):
        return None
    return _add_optional_columns(replace(layout, label_columns=tuple(candidates)), rows)
