"""Convert JSON and JSON Lines label files to tables."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.csv_reading import normalize_heading
from ssl_mnist.io.label_cells import is_image_name
from ssl_mnist.io.label_layout import FILE_HEADINGS, Rows
from ssl_mnist.io.labels import parse_integer

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_NON_WHITESPACE = re.compile(r"\S")

type _Record = dict[str, Any]


def parse_json_table(text: str, path: Path) -> Rows:
    """Return a header followed by one row per record of `text`, which was read from `path`.

    Raises:
        UserError: If `text` is invalid JSON, or does not have a supported structure.
    """
    try:
        documents = list(_parse_documents(text))
        records = _extract_records(documents[0] if len(documents) == 1 else documents)
        records = [_flatten_label_studio_task(record) for record in records]
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not a valid JSON label file: {error}.") from None
    except AttributeError, LookupError, TypeError:
        raise UserError(
            f"{path} has an unsupported JSON structure; expected records such as "
            '{"file": "a.png", "label": "cat"}, an object such as {"a.png": "cat"}, or a FiftyOne '
            "or Label Studio classification export."
        ) from None
    # Records may spell the same key differently, as in `label` and `Label`.
    header = {normalize_heading(key): key for record in records for key in record}
    cells = ({normalize_heading(k): _format_cell(v) for k, v in row.items()} for row in records)
    rows = [[row.get(heading, "") for heading in header] for row in cells]
    return [list(header.values()) or ["file", "label"], *rows]


def _parse_documents(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(object_pairs_hook=_build_object, strict=False), 0
    while match := _NON_WHITESPACE.search(text, position):
        document, position = decoder.raw_decode(text, match.start())
        yield document


def _build_object(pairs: list[tuple[str, Any]]) -> _Record:
    """Reject conflicting duplicate keys, of which `json` would silently retain the last."""
    members: _Record = {}
    for key, value in pairs:
        if key in members and members[key] != value:
            raise ValueError(f"the key {key!r} has two values, {members[key]!r} and {value!r}")
        members[key] = value
    return members


def _extract_records(document: Any) -> list[_Record]:
    if isinstance(document, list):
        return [
            dict(zip(("file", "label"), item, strict=True)) if isinstance(item, list) else item
            for item in document
        ]
    values = list(document.values())
    if isinstance(document.get("labels"), dict):  # FiftyOne
        classes = document.get("classes")
        return [
            {"file": file, "label": _resolve_class(label, classes)}
            for file, label in document["labels"].items()
        ]
    has_file_key = any(normalize_heading(key) in FILE_HEADINGS for key in document)
    tables = [value for value in values if _is_record_list(value)]
    if tables and not _is_label_studio_task(document):  # records inside a wrapper object
        if len(tables) > 1:
            raise TypeError("several tables, as in COCO")
        return tables[0]
    if has_file_key and all(isinstance(value, list) for value in values):  # one list per column
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if has_file_key and all(isinstance(value, dict) for value in values):  # DataFrame.to_json
        return [{key: column[index] for key, column in document.items()} for index in values[0]]
    if has_file_key or _is_label_studio_task(document):
        return [document]
    if any(isinstance(value, list) and any(map(is_image_name, value)) for value in values):
        return [{"file": file, "label": label} for label in document for file in document[label]]
    return [
        {"file": file} | (value if isinstance(value, dict) else {"label": value})
        for file, value in document.items()
    ]


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _resolve_class(label: Any, classes: list[str] | None) -> Any:
    """Replace FiftyOne's class indices with class names."""
    if isinstance(label, list):
        return [_resolve_class(item, classes) for item in label]
    if isinstance(label, dict):
        return _resolve_class(label["label"], classes)
    if not classes or label in classes or (index := parse_integer(str(label))) in (None, -1):
        return label
    if index not in range(len(classes)):
        raise ValueError(f"the class index {label} is out of range for {len(classes)} classes")
    return classes[index]


def _is_label_studio_task(record: _Record) -> bool:
    return isinstance(record.get("data"), dict) and "annotations" in record


def _flatten_label_studio_task(record: _Record) -> _Record:
    """Reduce a task to its data fields and its annotated choices, without model predictions."""
    if not _is_label_studio_task(record):
        return record
    choices = [
        choice
        for annotation in record["annotations"]
        if not annotation.get("was_cancelled")
        for result in annotation["result"]
        for choice in result.get("value", {}).get("choices", [])
    ]
    return record["data"] | {"label": choices}


def _format_cell(value: Any) -> str:
    if isinstance(value, dict) and "label" in value:  # FiftyOne's Classification
        value = value["label"]
    if isinstance(value, list):
        return json.dumps([cell for cell in map(_format_cell, value) if cell])
    if isinstance(value, dict):
        return json.dumps(value)
    return "" if value is None else str(value)
