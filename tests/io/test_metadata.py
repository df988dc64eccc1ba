import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.inputs import open_collection, open_inputs, open_splits
from ssl_mnist.io.label_file import LabelColumns


def test_each_split_uses_its_own_metadata_file(write_directory):
    directory = write_directory("train/1.png", "train/more/2.png", "train/3.png", "test/1.png")
    (directory / "train/metadata.csv").write_text("file_name,label\n1.png,a\nmore/2.png,b\n")
    (directory / "test/metadata.jsonl").write_text('{"file_name": "1.png", "label": "b"}\n')
    train, val, test = open_splits(directory)
    assert train.names == ["train/1.png", "train/3.png", "train/more/2.png"]
    assert (train.labels, val, test.labels) == (["a", "", "b"], None, ["b"])
    assert not any("Skipped" in note for note in train.notes)


def test_split_column_of_a_metadata_file_holds_rows_out(write_directory):
    first, second = write_directory("0.png", directory="first"), write_directory("1.png", "2.png")
    (second / "metadata.csv").write_text("file_name,label,split\n1.png,a,train\n2.png,b,test\n")
    train, _, test = open_splits([first, second])
    assert (train.labels, test.labels) == (["", "a"], ["b"])
    assert open_collection([first, second]).labels == ["", "a", ""]


def test_label_file_extends_metadata(write_directory, tmp_path):
    directory = write_directory("1.png", "2.png", "3.png")
    (directory / "metadata.csv").write_text("file_name,label\n1.png,a\n2.png,b\n")
    (path := tmp_path / "more.csv").write_text("photo,animal\n3.png,a\n")
    train = open_splits(directory, path, LabelColumns("photo", "animal")).train
    assert train.labels == ["a", "b", "a"]


@pytest.mark.parametrize(
    "text", ["file_name,text\na/1.png,A caption\n", "id,label\nother,x\n", 'camera,"iso\n']
)
def test_nonstandard_metadata_file_is_skipped_with_a_note(write_directory, text):
    directory = write_directory("a/1.png", "b/2.png")
    (directory / "metadata.csv").write_text(text)
    images = open_collection(directory)
    assert images.labels == ["a", "b"] and "metadata file is not used" in images.notes[0]


def test_selected_column_applies_to_metadata(write_directory):
    directory = write_directory("1.png")
    (directory / "metadata.csv").write_text("file_name,text,animal\n1.png,A caption,cat\n")
    assert open_splits(directory, None, LabelColumns(label="animal")).train.labels == ["cat"]
    with pytest.raises(UserError, match="label_column='plant'"):
        open_splits(directory, None, LabelColumns(label="plant"))


def test_stale_metadata_fails_training_but_not_prediction(write_directory):
    directory = write_directory("1.png")
    (directory / "metadata.csv").write_text("file_name,label\ndeleted.png,a\n")
    with pytest.raises(UserError, match=r"metadata\.csv .*missing"):
        open_splits(directory)
    images, failures = open_inputs(directory)
    assert (images.names, failures) == (["1.png"], [])
