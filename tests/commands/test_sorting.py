import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ssl_mnist.commands import sorting
from ssl_mnist.commands.sort_directory import create_sort_directory
from ssl_mnist.commands.sort_manifest import MANIFEST_NAME, Manifest
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.reporting.review import Prediction

CLASSES = ["cat", "dog", "bird"]


@pytest.fixture
def root(tmp_path):
    create_sort_directory(tmp_path / "sorted")
    return tmp_path / "sorted"


@pytest.fixture
def sort_files(root, tmp_path, monkeypatch):
    """Sort `{path: class name}`. A missing input is created with its path as its content."""
    monkeypatch.chdir(tmp_path)

    def sort_inputs(labels):
        for path in map(Path, labels):
            if not path.exists():
                write_file(path, str(path))
        predictions = [
            Prediction(index, 0, 0.5, 0)
            if name == "unsure"
            else Prediction(index, CLASSES.index(name), 1, 0)
            for index, name in enumerate(labels.values())
        ]
        images = ImageCollection.from_files(list(labels))
        return sorting.sort_images(root, images, CLASSES, predictions, 0.9)

    return sort_inputs


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def move_file(root, source, target):
    (root / target).parent.mkdir(parents=True, exist_ok=True)
    (root / source).rename(root / target)


def read_files(root):
    paths = (path for path in root.rglob("[!.]*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_text() for path in paths}


def test_predict_copies_each_image_once_and_preserves_inputs(run_predict, write_images, tmp_path):
    images = write_images(tmp_path, {0: "a/x.png", 1: "b/x.png", 1601: "four.png"})
    Image.new("L", (30, 30), 240).save(tmp_path / "blank.png")
    inputs = {path: path.read_bytes() for path in tmp_path.rglob("*.png")}
    for _ in range(2):  # the copies are neither read as input nor written again
        assert run_predict(images, "--sort-into", tmp_path / "s").code == 0
    (blank_path,) = tmp_path.glob("s/unsure/[0-9]/blank.png")
    paths = set(tmp_path.glob("s/**/*.png")) - {blank_path}
    copies = {path.relative_to(tmp_path / "s").as_posix() for path in paths}
    assert copies == {"0/x.png", "0/x (2).png", "4/four.png"}
    assert (tmp_path / "s/0/x (2).png").read_bytes() == inputs[tmp_path / "b/x.png"]
    assert all(path.read_bytes() == content for path, content in inputs.items())


def test_changed_prediction_moves_the_copy(sort_files, root):
    sort_files({"a/x.png": "cat", "b/x.png": "dog", "y.png": "unsure"})
    sort_files({"a/x.png": "dog", "b/x.png": "dog", "y.png": "cat"})
    expected = {"dog/x (2).png": "a/x.png", "dog/x.png": "b/x.png", "cat/y.png": "y.png"}
    assert read_files(root) == expected


def test_summary_counts_each_directory(sort_files):
    summary = sort_files({"a.png": "unsure", "b.png": "dog", "c.png": "dog"}).summary
    assert "1 of them into unsure" in summary
    assert [line.split() for line in summary.splitlines()[1:]] == [
        ["2", "dog/"],
        ["1", "unsure/cat/"],
    ]


def test_images_of_an_array_are_moved_too(root):
    images = ImageCollection.from_array(np.zeros((2, 9, 9), np.uint8))
    for label in 0, 1:
        predictions = [Prediction(index, label, 1, 0) for index in range(2)]
        sorting.sort_images(root, images, CLASSES, predictions, 0.9)
    assert sorted(root.glob("*/*")) == [root / "dog/0.png", root / "dog/1.png"]


@pytest.mark.parametrize(
    ("location", "content"),
    [
        ("dog/x.png", "x.png"),
        ("new class/nested/renamed.png", "x.png"),
        ("cat/x.png", "edited"),
        ("dog/x.png", "edited"),
    ],
)
def test_moved_or_edited_copy_stays_and_is_not_copied_again(sort_files, root, location, content):
    sort_files({"x.png": "cat"})
    move_file(root, "cat/x.png", location)
    write_file(root / location, content)
    for name in "cat", "dog", "bird":
        assert "1 stay where they were" in sort_files({"x.png": name}).summary
        assert read_files(root) == {location: content}


def test_manifest_links_a_moved_copy_to_its_input(sort_files, root, tmp_path):
    sort_files({"a/x.png": "cat", "b/x.png": "dog"})
    for source, target in ("cat/x.png", "z"), ("dog/x.png", "cat/x.png"), ("z", "dog/x.png"):
        move_file(root, source, target)
    manifest = Manifest.read(root)
    assert manifest.locate_copies(root) == {}
    assert [(c.file, c.source, c.sorted_location, c.location) for c in manifest.copies] == [
        ("a/x.png", str(tmp_path / "a/x.png"), "cat/x.png", "dog/x.png"),
        ("b/x.png", str(tmp_path / "b/x.png"), "dog/x.png", "cat/x.png"),
    ]


def test_user_files_are_unchanged_and_a_deleted_copy_is_restored(sort_files, root):
    write_file(root / "dog/x.png", "user file")
    sort_files({"x.png": "cat"})
    (root / "cat/x.png").unlink()
    assert "1 other files are unchanged" in sort_files({"x.png": "dog"}).summary
    assert read_files(root) == {"dog/x.png": "user file", "dog/x (2).png": "x.png"}


def test_copy_stays_if_its_input_is_absent_or_has_other_content(sort_files, root, tmp_path):
    sort_files({"x.png": "cat", "y.png": "cat"})
    write_file(tmp_path / "x.png", "another image")
    sort_files({"x.png": "dog"})
    expected = {"cat/x.png": "x.png", "cat/y.png": "y.png", "dog/x.png": "another image"}
    assert read_files(root) == expected


def test_renamed_or_repeated_input_has_one_copy(sort_files, root, tmp_path):
    sort_files({"a/x.png": "cat"})
    (tmp_path / "a").rename(tmp_path / "b")
    sort_files({"b/x.png": "dog", str(tmp_path / "b/x.png"): "dog"})
    assert read_files(root) == {"dog/x.png": "a/x.png"}


def test_identical_inputs_each_have_a_copy(sort_files, root, tmp_path):
    for name in "x.png", ".y.png":
        write_file(tmp_path / name, "same")
    for name in "cat", "dog":
        sort_files({"x.png": name, ".y.png": name})
    assert read_files(root) == {"dog/x.png": "same", "dog/_y.png": "same"}


def test_inputs_inside_the_sorted_directory(sort_files, root):
    sort_files({"x.png": "unsure", "y.png": "unsure"})
    write_file(root / "unsure/cat/y.png", "edited")
    write_file(root / "inbox/z.png", "user file")
    sort_files(dict.fromkeys(map(str, root.rglob("*.png")), "cat"))
    assert read_files(root) == {
        "cat/x.png": "x.png",
        "unsure/cat/y.png": "edited",
        "inbox/z.png": "user file",
        "cat/z.png": "user file",
    }
    assert Manifest.read(root).copies[0].file == "x.png"


def test_directory_without_a_manifest_keeps_every_file(sort_files, root):
    files = {"cat/x.png": "x.png", "unsure/x.png": "x.png", "dog/y.png": "y.png", "dog/z.png": "?"}
    for location, content in files.items():
        write_file(root / location, content)
    for name in "dog", "bird":
        sort_files({"x.png": name, "y.png": name, "z.png": name})
    assert read_files(root) == files | {"bird/z.png": "z.png"}


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("completed_count", range(4))
def test_interrupted_sort_is_completed_by_the_next(
    sort_files, root, tmp_path, monkeypatch, completed_count, is_killed
):
    write_file(root / "cat/d.png", "user file")
    sort_files({"a.png": "cat", "c.png": "cat"})
    names, update_copy, calls = ["a.png", "b.png", "c.png", "d.png"], sorting._update_copy, []

    def update_until_interrupt(*arguments):
        if len(calls) == completed_count:
            shutil.copy(root / MANIFEST_NAME, tmp_path / "manifest")
            raise KeyboardInterrupt
        calls.append(update_copy(*arguments))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sorting, "_update_copy", update_until_interrupt)
        sort_files(dict.fromkeys(names, "dog"))
    if is_killed:  # a killed process does not write the manifest on exit
        shutil.copy(tmp_path / "manifest", root / MANIFEST_NAME)
    sort_files(dict.fromkeys(names, "bird"))
    assert read_files(root) == {f"bird/{name}": name for name in names} | {"cat/d.png": "user file"}


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("changed")])
def test_input_that_changes_during_the_sort_is_reported(sort_files, root, monkeypatch, damage):
    with monkeypatch.context() as patch:
        assign_locations = sorting._assign_locations
        patch.setattr(
            sorting, "_assign_locations", lambda *x: (assign_locations(*x), damage(Path("x.png")))
        )
        result = sort_files({"x.png": "cat", "y.png": "cat"})
    assert len(result.failures) == 1 and "x.png was not sorted" in result.failures[0]
    assert "Sorted 1 images" in result.summary and read_files(root) == {"cat/y.png": "y.png"}


@pytest.mark.parametrize("stem", ["x" * 240, "x" * 251, "é" * 125], ids=["244", "255", "multibyte"])
def test_long_equal_file_names_are_sorted(sort_files, root, stem):
    paths = [f"{directory}/{stem}.png" for directory in "ab"]
    for name in "cat", "dog":
        sort_files(dict.fromkeys(paths, name))
    files = read_files(root)
    assert sorted(files.values()) == paths and f"dog/{stem}.png" in files
