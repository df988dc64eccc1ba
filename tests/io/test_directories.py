import sys

import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.outputs import DIRECTORY_MARKER, RUN_MARKER
from ssl_mnist.io.inputs import open_collection, open_splits


def get_labels(images):
    return images and dict(zip(images.names, images.labels, strict=True))


def test_top_level_directories_are_labels_and_skipped_entries_are_counted(write_directory):
    labels = {"a/deep/1.PNG": "a", "A2/2.jfif": "A2", "A2/3.gif": "A2", "A2/4.pgm": "A2"}
    labels |= {"5.bmp": "", "unlabeled/6.webp": "", "no_label/7.png": "", "-1/8.png": ""}
    hidden = ".hidden/5.png", "__MACOSX/6.png", "a/._7.png", "p.review.png"
    directory = write_directory(*labels, *hidden, "run/figures/1.png", "sorted/a/1.png")
    markers = f"run/{RUN_MARKER}", f"sorted/{DIRECTORY_MARKER}"
    for name in "a/1.mov", "a/2.MOV", "notes.txt", *markers:
        (directory / name).touch()
    (directory / "a/loop").symlink_to(directory)
    (directory / "a/gone.png").symlink_to("nowhere")
    images = open_collection(directory)
    assert get_labels(images) == labels and len(images.read_images()) == len(labels)
    (note,) = images.notes
    for kind in (
        ".mov files (2)",
        ".txt files (1)",
        "broken links (1)",
        "--sort-into directories (2)",
    ):
        assert kind in note
    with pytest.raises(UserError, match="output of predict --sort-into"):
        open_collection(directory / "sorted")
    assert open_collection(directory / "sorted/a").names == ["1.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_non_utf8_directory_name_is_a_class(write_directory):
    assert open_collection(write_directory("\udce9/1.png")).labels == [r"\xe9"]


@pytest.mark.parametrize(
    ("train", "val", "test"),
    [
        ("train", "val", "test"),
        ("training_set", "Validation", "test_set"),
        ("seg_train/seg_train", "seg_valid", "seg_test/seg_test"),
        ("set/TrainData", "set/dev", "set/testset"),
    ],
)
def test_split_directories_are_not_classes(write_directory, train, val, test):
    splits = [{f"{split}/a/1.png": "a", f"{split}/b/1.png": "b"} for split in (train, val, test)]
    directory = write_directory(*(name for split in splits for name in split))
    assert [get_labels(split) for split in open_splits(directory)] == splits
    assert get_labels(open_collection(directory)) == splits[0] | splits[1] | splits[2]


@pytest.mark.parametrize(
    "classes",
    [["bus", "train"], ["invalid", "valid"], ["bullet_train", "bus", "car", "cup", "test_tube"]],
)
def test_class_directory_may_have_a_split_name(write_directory, classes):
    train, val, test = open_splits(write_directory(*(f"{name}/1.png" for name in classes)))
    assert (train.labels, val, test) == (classes, None, None)


def test_images_outside_splits_are_unlabeled_and_an_unlabeled_split_is_dropped(write_directory):
    train, _, test = open_splits(write_directory("train/a/1.png", "test/2.png", "more/3.png"))
    assert (get_labels(train), test) == ({"train/a/1.png": "a", "more/3.png": ""}, None)
    assert "unlabeled: more" in train.notes[0] and "test split is not used" in train.notes[1]


def test_directory_without_images_error_lists_skipped_files(tmp_path):
    (tmp_path / "a.mov").touch()
    with pytest.raises(UserError, match=r"empty.*\.mov files \(1\)"):
        open_collection(tmp_path)
