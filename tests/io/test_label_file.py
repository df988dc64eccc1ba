import openpyxl
import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.io.label_file import LabelFile, write_labels
from ssl_mnist.io.label_merging import apply_label_file

LABELS = {"sub/é 1.png": "NA", "b.png": "007", "=c.png": "=a", "d.png": "À", "e.png": ""}
CSV_TEXT = "file,label\nsub/é 1.png,NA\nb.png,007\n'=c.png,'=a\nd.png,À\ne.png,\n"
IMAGES = ImageCollection.from_files(["a.png", "b.png", "c.png"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def read_labels(write_directory, path):
    """Return a function that creates the named images and applies a label file's content."""

    def apply_content(names, text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return apply_label_file(open_collection(write_directory(*names)), path)

    return apply_content


@pytest.mark.parametrize(
    "content",
    [
        CSV_TEXT.encode(),
        CSV_TEXT.encode("utf-8-sig"),
        CSV_TEXT.encode("cp1252"),
        CSV_TEXT.replace(",", "\t").encode("utf-16"),
        CSV_TEXT.replace(",", ";").replace("\n", "\r\n;\r\n").encode(),
        CSV_TEXT.replace("file,label", "My labels, June\n\n File , LABEL")
        .replace("/", "\\")
        .encode(),
        CSV_TEXT.replace("é", "e\u0301").encode(),
    ],
)
def test_labels_are_independent_of_encoding_and_dialect(read_labels, content):
    images = read_labels(LABELS, content)
    assert dict(zip(images.names, images.labels, strict=True)) == LABELS
    assert "still blank (1): e.png" in images.notes[-1]


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n1,0\nb c,1\n",
        "id,breed\n1.0,0.0\nb c,1.0\n",
        "filename,class\nimages/1.png,0\n./b c.png,1\n",
        "Class Name,Image Path\n0,C:\\scans\\1.png\n1,/home/me/scans/b c.png\n",
        "1.png,0\nb c.png,1\n",
        "annotator,choice,id,image\n1,0,7,/data/upload/2/8a3b2c1d-1.png\n"
        "1,1,1,/data/local-files/?d=images/b%20c.png\n",
    ],
)
def test_third_party_csv_exports_are_read(read_labels, text):
    assert read_labels(["1.png", "b c.png"], text).labels == ["0", "1"]


def test_workbook_is_read_only(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in ["Title"], ["File", "Label"], ["a.png", 1.0], ["b.png"], ["c.png", "#N/A"]:
        sheet.append(row)
    sheet.merge_cells("B3:B4")
    book.save(path := tmp_path / "labels.xlsx")
    assert apply_label_file(IMAGES, path).labels == ["1", "1", ""]
    with pytest.raises(UserError, match="Save it as CSV"):
        write_labels(path, IMAGES, {2: "2"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\nx.png,1\n", "'x.png', which is missing"),
        ("file,label\nz/1.png,1\n", "'z/1.png', which is missing"),
        ("file,label\n1.png,1\n", "ambiguous: x/1.png, y/1.png"),
        ("file,label\nb.png,1\nb,2\n", "two labels"),
        ("file,label\n,1\n", "names no image"),
        ("file,label\nb.png,1,5\n", "more cells"),
        ('file,label\nb.png,"1\nd.png,2\n', "Line 2 .* quotation mark"),
        ('image,choice\nb.png,"{""choices"":[""a"",""b""]}"\n', "several labels"),
        ("who,what\n", "columns file and label"),
    ],
)
def test_malformed_file_error_names_the_cause(read_labels, text, message):
    with pytest.raises(UserError, match=message):
        read_labels(["b.png", "x/1.png", "y/1.png"], text)


def test_path_into_a_sibling_directory_does_not_match(write_directory, path):
    directory = write_directory("train/1.png", "test/1.png")
    path.write_text("file,label\ntest/1.png,a\n")
    with pytest.raises(UserError, match="missing"):
        apply_label_file(open_collection(directory / "train"), path)
    assert apply_label_file(open_collection(directory / "test"), path).labels == ["a"]


@pytest.mark.parametrize("encoding", ["cp1251", "cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_write_preserves_all_other_bytes(path, encoding):
    word = "café" if encoding == "cp1252" else "Ђкот"
    text = f'Title\r\nnote;file; label ;x\r\n"1;\n""2""";a;{word}\r\n\r\n "q;";"b.png";%s;{word}'
    path.write_bytes((text % '"old"').encode(encoding))
    write_labels(path, IMAGES, {1: "x;y", 2: ""})
    assert path.read_bytes() == (text % '"x;y"' + "\r\n;c.png;;\r\n").encode(encoding)


def test_written_labels_round_trip(path):
    images = ImageCollection.from_files(["=a.png", 'b,".png', "caf\udce9.png"])
    write_labels(path, images, {1: "", 0: "=1"})
    assert path.read_bytes() == b"""file,label\n"b,"".png",\n'=a.png,'=1\n"""
    write_labels(path, images, {0: "", 1: "кот", 2: "007"})
    assert path.read_bytes().startswith("\ufefffile,label\n".encode())
    assert LabelFile.read(path).match_labels(images) == {0: "", 1: "кот", 2: "007"}


def test_write_pads_a_short_row(path):
    path.write_bytes(b"file,note,label\na.png\n")
    write_labels(path, IMAGES, {0: "x"})
    assert path.read_bytes() == b"file,note,label\na.png,,x\n"


def test_unencodable_label_leaves_the_file_unchanged(path):
    path.write_bytes(content := "file,label\na.png,é\n".encode("cp1252"))
    with pytest.raises(UserError, match="Save it as CSV UTF-8"):
        write_labels(path, IMAGES, {1: "кот"})
    assert path.read_bytes() == content
