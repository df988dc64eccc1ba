import numpy as np
import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.io.label_file import LabelFile
from ssl_mnist.io.label_merging import apply_label_file

IMAGES = ImageCollection.from_files(["a.png", "b.png", "c.png"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.csv"


def test_missing_file_is_empty_as_a_table_and_an_error_as_a_path(path):
    assert apply_label_file(IMAGES, LabelFile.read(path)).labels == ["", "", ""]
    with pytest.raises(UserError, match="does not exist"):
        apply_label_file(IMAGES, path)


@pytest.mark.parametrize(
    ("directories", "rows", "labels", "note"),
    [
        ("a b unlabeled", "unlabeled/1,a", ["a", "b", "a"], "adds to their 2 labels."),
        ("a b unlabeled", "unlabeled/1,new", ["a", "b", "new"], "are classes"),
        ("a b unlabeled", "a/1,b\nb/1,", ["b", "b", ""], "overrides 1"),
        ("a b", "", ["a", "b"], "are classes"),
        ("a b", "a/1,cat", ["cat", ""], "not used as classes"),
        ("1 2 3 4", "1/1,7\n2/1,1\n3/1,9", ["7", "1", "9", ""], "not used as classes"),
        ("batch1 batch2", "", ["", ""], "not used as classes"),
        ("cells", "", [""], "not used as classes"),
    ],
)
def test_label_file_is_merged_with_class_directories(
    write_directory, path, directories, rows, labels, note
):
    path.write_text(f"file,label\n{rows}\n")
    directory = write_directory(*(f"{name}/1.png" for name in directories.split()))
    images = apply_label_file(open_collection(directory), path)
    assert images.labels == labels and note in images.notes[0]


def test_label_file_replaces_array_labels_by_zero_based_index(path):
    images = ImageCollection.from_array(np.zeros((3, 4)), [5, 5, 5])
    path.write_text("file,label\n1,0.0\n2,-1\n")
    labeled = apply_label_file(images, path)
    assert labeled.labels == ["", "0", ""] and "replace the 3" in labeled.notes[0]
    path.write_text("ImageId,Label\n1,0\n2,1\n")
    with pytest.raises(UserError, match="may be 1-based"):
        apply_label_file(images, path)
