import json

import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.label_file import LabelColumns
from ssl_mnist.io.label_merging import apply_label_file

IMAGES = ImageCollection.from_files(["a.png", "b.png", "c.png"])
LABELS = {"a.png": "forêt", "b.png": "town", "c.png": None}
RECORDS = [{"file_name": file, "label": label} for file, label in LABELS.items()]


def read_labels(directory, text, name="labels.json", encoding="utf-8", columns=None):
    (directory / name).write_text(text, encoding)
    return apply_label_file(IMAGES, directory / name, columns).labels


def make_label_studio_task(file, *choices, cancelled=False):
    annotations = [
        {"was_cancelled": cancelled, "result": [{"value": {"choices": [choice]}}]}
        for choice in choices
    ]
    return {
        "id": 7,
        "data": {"image": f"/data/upload/1/0a1b2c3d-{file}"},
        "annotations": annotations,
        "predictions": [{"result": [{"value": {"choices": ["predicted"]}}]}],
    }


@pytest.mark.parametrize(
    "document",
    [
        RECORDS,
        {"name": "survey", "annotations": RECORDS},
        [{"File": "a.png", "Label": ["forêt"]}, {"file": "b.png", "label": "town"}],
        LABELS,
        list(LABELS.items()),
        {file: {"class": label, "width": 8} for file, label in LABELS.items()},
        {"forêt": ["a.png"], "town": ["b.png"], "river": []},
        {"file": list(LABELS), "label": list(LABELS.values())},
        {"file": {"0": "a.png", "1": "b.png"}, "label": {"1": "town", "0": "forêt"}},
        {"classes": ["town", "forêt"], "labels": {"a": 1, "b": 0, "c": None}},
        {"classes": ["town", "forêt"], "labels": {"a": {"label": 1, "confidence": 1}, "b": [0]}},
        {"classes": None, "labels": {"a": "forêt", "b": "town"}},
        {"samples": [{"filepath": f, "ground_truth": {"label": y}} for f, y in LABELS.items()]},
        [{"id": 1, "image": f"/upload/0a1b2c3d-{f}", "choice": y} for f, y in LABELS.items()],
        [
            make_label_studio_task("a.png", "forêt", "forêt"),
            make_label_studio_task("b.png", "town"),
            make_label_studio_task("c.png", "town", cancelled=True),
        ],
    ],
)
def test_json_structures_are_equivalent(tmp_path, document):
    assert read_labels(tmp_path, json.dumps(document, indent=1)) == ["forêt", "town", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_json_lines_are_read(tmp_path, encoding):
    text = "\r\n\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)
    assert read_labels(tmp_path, text, "labels.jsonl", encoding) == ["forêt", "town", ""]


def test_single_record_is_not_a_mapping(tmp_path):
    assert read_labels(tmp_path, json.dumps(RECORDS[1]), "labels.jsonl") == ["", "town", ""]


def test_fiftyone_integer_is_an_index_even_if_classes_are_numeric(tmp_path):
    text = '{"classes": ["1", "2"], "labels": {"a": 1, "b": 0, "c": "1"}}'
    assert read_labels(tmp_path, text) == ["2", "1", "1"]


def test_selected_columns_are_keys(tmp_path):
    text, columns = '[{"photo": "b", "animal": 3, "site": 4}]', LabelColumns("photo", "site")
    assert read_labels(tmp_path, text, columns=columns) == ["", "4", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"file": "a", "label": "x"}\n{"file": ', "not a valid JSON label file: .* line 2"),
        ('{"a.png": "x", "a.png": "y"}', "'a.png' has two values"),
        ('{"classes": ["x"], "labels": {"a": 1}}', "index 1 is out of range"),
        ('{"images": [{"id": 1}], "annotations": [{"id": 2}]}', "unsupported JSON structure"),
        ('["a.png"]', "unsupported JSON structure"),
        ('[{"photo": "a", "animal": "x"}]', "columns are: 'photo', 'animal'"),
        ('[{"file": "a", "label": {"id": 1}}]', "Row 1 .* structured label"),
        (json.dumps([make_label_studio_task("a.png", "x", "y")]), "several labels.*Rows: 1 "),
    ],
)
def test_malformed_json_error_names_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_labels(tmp_path, text)
