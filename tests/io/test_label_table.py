import csv

import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection, open_splits
from ssl_mnist.io.label_file import LabelFile, write_labels
from ssl_mnist.io.label_merging import apply_label_file

NAMES = ["a.png", "b.png", "c.png"]
IMAGES = ImageCollection.from_files(NAMES)


@pytest.fixture
def write_columns(tmp_path):
    """Return a function that writes a CSV with a file column and the columns passed to it."""

    def write_csv(encoding="utf-8", **columns):
        with (path := tmp_path / "labels.csv").open("w", encoding=encoding, newline="") as file:
            rows = zip(NAMES, *columns.values(), strict=False)
            csv.writer(file).writerows([["file", *columns], *rows])
        return path

    return write_csv


def get_labels(splits):
    return [split and dict(zip(split.names, split.labels, strict=True)) for split in splits]


@pytest.mark.parametrize(
    "columns",
    [
        {"split": ["train", "val", "test"]},
        {"Split": ["", "Validation", "TEST"]},
        {"Usage": ["Training", "dev", "PublicTest"]},
        {"is_valid": ["False", "True", "False"], "is_test": [0, 0, 1]},
    ],
)
def test_held_out_rows_form_splits_and_are_never_training_labels(
    write_directory, write_columns, columns
):
    directory, path = write_directory(*NAMES), write_columns(label="xyz", **columns)
    expected = [{"a.png": "x"}, {"b.png": "y"}, {"c.png": "z"}]
    assert get_labels(open_splits(directory, path)) == expected
    labeled = apply_label_file(IMAGES, path)
    assert labeled.labels == ["x", "", ""]
    assert labeled.notes == [
        f"{path} holds out 1 test and 1 val rows, whose labels are not used in training."
    ]
    assert LabelFile.read(path).match_labels(IMAGES) == {0: "x", 1: "", 2: ""}


@pytest.mark.parametrize("columns", [{"label": ["x", "", "y"]}, {}])
def test_held_out_row_hides_a_directory_label(write_directory, write_columns, columns):
    directory = write_directory("x/a.png", "x/b.png", "y/c.png")
    path = write_columns(**columns, split=["train", "test", "train"])
    assert apply_label_file(open_collection(directory), path).labels == ["x", "", "y"]
    expected = [{"x/a.png": "x", "y/c.png": "y"}, None, {"x/b.png": "x"}]
    assert get_labels(open_splits(directory, path)) == expected


def test_file_of_only_test_rows_leaves_no_training_images(write_directory, write_columns):
    path = write_columns(label="xyz", split=["test"] * 3)
    train, _, test = open_splits(write_directory(*NAMES), path)
    assert (len(train), test.labels) == (0, ["x", "y", "z"])


def test_write_rejects_a_held_out_row_and_appends_training_rows(write_columns):
    path = write_columns(label="xy", split=["train", "test"])
    content = path.read_bytes()
    with pytest.raises(UserError, match=r"row 3 .* test split"):
        write_labels(path, IMAGES, {0: "new", 1: "new"})
    write_labels(path, IMAGES, {2: "z"})
    assert path.read_bytes() == content + b"c.png,z,\r\n"
    assert apply_label_file(IMAGES, path).labels == ["x", "", "z"]


@pytest.mark.parametrize(("heading", "value"), [("split", "2"), ("is_valid", "maybe")])
def test_invalid_split_value_is_rejected(write_columns, heading, value):
    with pytest.raises(UserError, match=f"Row 3 .* {heading}='{value}'"):
        apply_label_file(IMAGES, write_columns(label="xy", **{heading: ["", value]}))


def test_ambiguous_split_heading_with_other_values_is_ignored(write_columns):
    path = write_columns(label="xyz", dataset=["zoo", "farm", "test kitchen"])
    assert apply_label_file(IMAGES, path).labels == ["x", "y", "z"]


def test_image_in_two_splits_is_rejected(tmp_path):
    (path := tmp_path / "labels.csv").write_text("file,label,split\na,x,train\na.png,x,test\n")
    with pytest.raises(UserError, match="two splits"):
        apply_label_file(IMAGES, path)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[]", ""),
        ('["forêt"]', "forêt"),
        (r'["for\u00eat"]', "forêt"),
        ("['a, b']", "a, b"),
        ("[3]", "3"),
        ('["a", "a"]', "a"),
        ('{"choices": ["a"]}', "a"),
        ("[unknown]", "[unknown]"),
    ],
)
def test_empty_or_single_item_list_cell_is_a_label(write_columns, cell, expected):
    assert apply_label_file(IMAGES, write_columns(label=[cell, "x"])).labels == [expected, "x", ""]


@pytest.mark.parametrize("cell", ['["p", "q"]', "['p' 'q']"])
def test_multi_label_error_names_every_row(write_columns, cell):
    with pytest.raises(UserError, match=r"Rows: 2 \(a.png: p, q\), 4 \(c.png: p, q\)"):
        apply_label_file(IMAGES, write_columns(label=[cell, '["p"]', cell]))


def test_structured_label_is_neither_read_nor_written(write_columns):
    with pytest.raises(UserError, match=r"Row 2 .* structured label"):
        apply_label_file(IMAGES, write_columns(label=['[{"x": 1, "y": 2}]']))
    with pytest.raises(UserError, match="not a valid class name"):
        write_labels(write_columns(label="x"), IMAGES, {1: '["y"]'})


def test_label_that_combines_other_classes_is_reported(write_columns):
    labeled = apply_label_file(IMAGES, write_columns(label=["sea", "lion", "sea lion"]))
    assert labeled.labels[2] == "sea lion" and "class names: 'sea lion'" in labeled.notes[0]


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#NAME?", "#BEZUG!", "#¡VALOR!", "Err:502"])
def test_spreadsheet_error_is_unlabeled_and_reported(write_columns, error):
    labeled = apply_label_file(IMAGES, write_columns(label=["#", error, "#1"]))
    assert labeled.labels == ["#", "", "#1"]
    (note,) = labeled.notes
    assert f"(1): b.png. Their label is the spreadsheet error {error}" in note


def test_minus_one_is_reported_separately_from_blank_rows(write_columns):
    labeled = apply_label_file(IMAGES, write_columns(label=["1", "-1", ""]))
    assert labeled.labels == ["1", "", ""]
    assert "(1): b.png. Their label is -1, which means no label" in labeled.notes[0]
    assert "still blank (1): c.png" in labeled.notes[1]


@pytest.mark.parametrize(
    "name",
    [
        *("café", "forêt", "Vögel", "Größe", "niño", "maçã", "blåbær", "città", "ÉTÉ", "pää"),
        *("œuf", "l’eau", "bird’s", "5€", "10µm", "10–20", "a–b", "“good”", "Škoda", "hruška"),
    ],
)
def test_windows_1252_class_name_is_decoded_and_reported(write_columns, name):
    labeled = apply_label_file(IMAGES, write_columns("cp1252", label=[name]))
    assert labeled.labels[0] == name and f"Windows-1252: {name}" in labeled.notes[0]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("shift_jis", name) for name in ("猫", "犬", "森林", "ねこ", "ネコ", "不良品", "A型")),
        *(("mac_roman", name) for name in ("café", "forêt", "Vögel", "Käfer", "grün", "niño")),
        *(("mac_roman", name) for name in ("école", "río", "león", "città", "maçã", "Äpfel")),
        ("cp1251", "кот"),
        ("gbk", "森林"),
    ],
)
def test_unsupported_encoding_is_rejected(write_columns, encoding, name):
    with pytest.raises(UserError, match=r"unsupported text encoding.*Save it as CSV UTF-8"):
        apply_label_file(IMAGES, write_columns(encoding, label=[name]))


def test_unsupported_encoding_matters_only_in_labels_and_file_names(write_columns):
    path = write_columns("shift_jis", label=["cat"], notes=["ねこ"])
    assert apply_label_file(IMAGES, path).labels == ["cat", "", ""]
    path.write_text("file,label\nねこ.png,cat\n", "shift_jis")
    with pytest.raises(UserError, match="unsupported text encoding"):
        apply_label_file(ImageCollection.from_files(["ねこ.png"]), path)
