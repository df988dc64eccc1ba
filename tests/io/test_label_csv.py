import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.label_file import write_labels
from ssl_mnist.io.label_merging import apply_label_file

IMAGES = ImageCollection.from_files(["a.jpg", "my scans/b 1.png", "c.png"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.jpg 0\nmy scans/b 1.png  2\r\n\nc.png -1\n", ["0", "2", ""]),
        (
            "a.JPG tench, Tinca tinca\nb 1.png sea lion\nc.png",
            ["tench, Tinca tinca", "sea lion", ""],
        ),
        ("path label\na x\nc y\n", ["x", "", "y"]),
        ("path label split\na.jpg x train\nc.png y test\n", ["x", "", ""]),
    ],
)
def test_path_label_text_is_read(tmp_path, text, expected):
    (path := tmp_path / "train.txt").write_text(text)
    assert apply_label_file(IMAGES, path).labels == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg 0\nc.png 1 2\n", "Row 2 .* more cells"),
        ("a.jpg 1 0 0\n", "no label file header"),
        ("a.jpg\tcat\tblurry\n", "no label file header"),
        ("a.jpg , cat , blurry\n", "no label file header"),
    ],
)
def test_headerless_text_with_extra_columns_is_rejected(tmp_path, text, message):
    (path := tmp_path / "train.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        apply_label_file(IMAGES, path)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.txt", "a.jpg 0\n", "whitespace-delimited"),
        ("a.json", '{"a.jpg": 0}', "JSON"),
        ("a.jsonl", "", "JSON"),
        ("a.xlsx", "", "workbook"),
        ("a.csv", "file,cat,dog\na.jpg,1,0\n", "one-hot"),
        ("a.csv", "file,split\na.jpg,test\n", "no label column"),
    ],
)
def test_write_rejects_formats_that_it_cannot_extend(tmp_path, name, content, reason):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=f"Cannot write labels to .*{reason}.*Save it as CSV"):
        write_labels(path, IMAGES, {2: "cat"})
    assert path.read_text() == content
