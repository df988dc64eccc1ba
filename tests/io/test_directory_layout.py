from pathlib import Path

import pytest

from ssl_mnist.io.directory_layout import assign_subdirectories
from ssl_mnist.io.inputs import open_splits


def assign_paths(paths):
    """Return `split:class` for each of the space-separated `paths`, and the notes."""
    subpaths = [tuple(path.split("/")) for path in paths.split()]
    assignments, notes = assign_subdirectories(Path("root"), set(subpaths))
    return " ".join(":".join(assignments[subpath]) for subpath in subpaths), " ".join(notes)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("train/a/images train/b/images val/images test/images", "train:a train:b val: test:"),
        ("train/images/a train/images/b val/images/a", "train:a train:b val:a"),
        ("train/images val/images", "train: val:"),
        ("train/a train/b test/unknown", "train:a train:b test:"),
        ("train/raw train/cooked test/raw", "train:raw train:cooked test:raw"),
        ("train/a train/b test/a test/c", "train:a train:b test:a test:c"),
        ("x/y/train/a x/y/test/a", "train:a test:a"),
    ],
)
def test_single_directory_inside_a_split_is_a_class_only_if_training_has_it(paths, expected):
    assert assign_paths(paths) == (expected, "")


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("cat dog test", "train:cat train:dog test:"),
        ("cat dog val/images Test_set", "train:cat train:dog val: test:"),
        ("cat dog valid/cat test/cat test/dog", "train:cat train:dog val:cat test:cat test:dog"),
        ("bus car cup train test", "train:bus train:car train:cup train:train test:"),
    ],
)
def test_held_out_directory_beside_class_directories_is_a_split(paths, expected):
    assignments, notes = assign_paths(paths)
    assert assignments == expected and "Splits beside the class directories" in notes


@pytest.mark.parametrize("paths", ["control test", "expired invalid valid", "cup jar test_tube"])
def test_class_name_that_resembles_a_split_remains_a_class(paths):
    assert assign_paths(paths) == (" ".join(f"train:{name}" for name in paths.split()), "")


def test_wrapper_without_an_unlabeled_sibling_is_named_in_a_note():
    assignments, notes = assign_paths("export/a export/b")
    assert assignments == "train:export train:export"
    assert f"If the classes are a, b, pass {Path('root/export')} as the input" in notes
    assert assign_paths("cat/day1 cat/day2 unlabeled") == (
        "train:cat train:cat train:unlabeled",
        "",
    )


def test_wrapper_beside_an_unlabeled_directory_is_not_a_class(write_directory):
    train = open_splits(
        write_directory("export/a/1.png", "export/b/2.png", "unlabeled/3.png")
    ).train
    assert train.labels == ["a", "b", ""] and "directories inside" in train.notes[0]


def test_split_with_only_an_images_directory_is_not_scored(write_directory):
    train, val, _ = open_splits(
        write_directory("train/a/1.png", "train/b/2.png", "val/images/3.png")
    )
    assert (train.labels, val) == (["a", "b"], None) and "val split is not used" in train.notes[0]
