import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.label_file import LabelColumns, LabelFile, write_labels
from ssl_mnist.io.label_merging import apply_label_file

IMAGES = ImageCollection.from_files(["x/a.png", "x/b.png", "y/c.png"])
EQUAL_NAMES = ImageCollection.from_files(["x/1.png", "y/1.png", "y/z/1.png"])


@pytest.fixture
def write_csv(tmp_path):
    """Return a function that writes its arguments as the lines of a label file."""

    def write_lines(*lines):
        (path := tmp_path / "labels.csv").write_text("".join(f"{line}\n" for line in lines))
        return path

    return write_lines


@pytest.mark.parametrize("third", ["memo", "letter", "label", "folder", "name", "set"])
@pytest.mark.parametrize(
    ("one", "zero"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "False"), ("1", "")]
)
def test_one_hot_headings_are_classes(write_csv, third, one, zero):
    rows = ["a.png, 1, 0, 0", "b.png, 0, 1, 0", "c.png, 0, 0, 1"]
    rows = [row.replace("1", "@").replace("0", zero).replace("@", one) for row in rows]
    labeled = apply_label_file(IMAGES, write_csv(f"filename, invoice, form, {third}", *rows))
    assert labeled.labels == ["invoice", "form", third]
    assert any("one-hot columns" in note for note in labeled.notes)


def test_one_hot_table_may_have_an_index_comments_and_unlabeled_rows(write_csv):
    header = ",file,letter,memo,Unlabeled,notes"
    path = write_csv(header, "0,a,0,1,0,torn", "1,b,0,0,1,", "2,c,0,0,0,")
    assert apply_label_file(IMAGES, path).labels == ["memo", "", ""]


def test_ambiguous_label_heading_is_a_class_in_a_two_class_table(write_csv):
    path = write_csv("file,invoice,letter,memo", "a,1,0,", "b,0,1,", "c,0,0,")
    assert apply_label_file(IMAGES, path).labels == ["invoice", "letter", ""]


def test_one_hot_class_may_first_occur_below_the_header_search_range(write_csv):
    images = ImageCollection.from_files([f"{index}.png" for index in range(41)])
    path = write_csv("file;cat;dog", *(f"{index};1;" for index in range(40)), "40;;1")
    assert apply_label_file(images, path).labels == ["cat"] * 40 + ["dog"]


@pytest.mark.parametrize(
    "lines",
    [
        ("file,label,checked", "a,1,0", "b,0,1", "c,0,1"),
        ("file,label,blurry,dark", "a,1,0,0", "b,0,0,0", "c,0,1,0"),
        ("file,digit,checked", "a,1,0", "b,0,0", "c,0,0"),
    ],
)
def test_binary_label_column_beside_flags_is_not_one_hot(write_csv, lines):
    assert apply_label_file(IMAGES, write_csv(*lines)).labels == ["1", "0", "0"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("file,invoice,letter,memo", "a,1,0,0", "b,0,1,1"), r"Rows: 3 \(b: letter, memo\)"),
        (("file,invoice,letter,memo", "a,0.5,0,0", "b,0,0,1"), "columns are: 'file', 'invoice'"),
        (("file,invoice,letter", "a,1,0", "b,0,#REF!", "c,0,1"), "must contain only 0 and 1"),
        (("file,digit,checked", "a,1,1", "b,0,1"), "not one-hot, set data.label_column"),
        (("file,animal,blurry,dark", "a,cat,1,0", "b,dog,0,1"), "columns are: 'file', 'animal'"),
    ],
)
def test_invalid_one_hot_table_is_rejected(write_csv, lines, message):
    with pytest.raises(UserError, match=message):
        apply_label_file(IMAGES, write_csv(*lines))


def test_unrecognized_table_error_lists_columns_and_settings(write_csv):
    path = write_csv("Survey 3", "Photo ref;Animal;Site", "a.png;cat;north")
    with pytest.raises(UserError) as error:
        LabelFile.read(path)
    for expected in (
        "'Photo ref', 'Animal', 'Site'",
        "data.file_column (--file-column)",
        "data.label_column (--label-column)",
    ):
        assert expected in str(error.value)
    assert apply_label_file(IMAGES, path, LabelColumns("photo_ref", "Site")).labels[0] == "north"
    with pytest.raises(UserError, match=r"data\.label_column='Plant'.*'Animal'"):
        LabelFile.read(path, LabelColumns("Photo ref", "Plant"))


def test_selected_columns_override_recognized_headings_for_reading_and_writing(write_csv):
    path, columns = write_csv("file,name,label", "a.png,cat,old"), LabelColumns(label="name")
    write_labels(path, IMAGES, {0: "dog", 2: "cow"}, columns)
    assert path.read_text() == "file,name,label\na.png,dog,old\ny/c.png,cow,\n"
    assert apply_label_file(IMAGES, path, columns).labels == ["dog", "", "cow"]


def test_new_file_has_the_selected_headings(tmp_path):
    write_labels(path := tmp_path / "new.csv", IMAGES, {0: "cat"}, LabelColumns("photo", "animal"))
    assert path.read_text() == "photo,animal\nx/a.png,cat\n"


@pytest.mark.parametrize("heading", ["RelativePath", "folder", "Directory"])
def test_directory_column_is_joined_with_the_file_column(write_csv, heading):
    path = write_csv(f"File,{heading},Species", "1.png,y\\z,deer", "1.png,x/,fox")
    assert apply_label_file(EQUAL_NAMES, path).labels == ["fox", "", "deer"]
    write_labels(path, EQUAL_NAMES, {1: "owl"})
    assert path.read_text().endswith("fox\n1.png,y,owl\n")
    assert apply_label_file(EQUAL_NAMES, path).labels == ["fox", "owl", "deer"]


@pytest.mark.parametrize(
    "lines",
    [
        ("species,path_to_file,file_name", "fox,/Volumes/card/x/1.png,1.png"),
        ("file,folder,label", "x/1.png,x,fox"),
        ("file,RelativePath,label", "1.png,x/1.png,fox"),
        ("file,path,label", "x/1.png,/moved/elsewhere.png,fox"),
        ("Title", "file,breed", "x/1.png,fox"),
        ("file,folder", "x/1.png,fox"),
    ],
)
def test_redundant_path_columns_identify_the_image(write_csv, lines):
    assert apply_label_file(EQUAL_NAMES, write_csv(*lines)).labels == ["fox", "", ""]
