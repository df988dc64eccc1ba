import shutil

import pytest

from ssl_mnist.commands.sort_directory import create_sort_directory
from ssl_mnist.commands.sorting import sort_images
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.reporting.review import Prediction

CLASSES = ["cat", "a/b", "unsure"]  # the directories are cat, a_b and "unsure (2)"


@pytest.fixture
def sort_directory(tmp_path):
    """Sort the images of a directory as `cat`, with low confidence for the first."""

    def sort_as_cat(directory):
        create_sort_directory(root := tmp_path / "sorted")
        images, _ = ImageCollection.from_directory(directory)
        predictions = [Prediction(index, 0, min(index, 1), 0) for index in range(len(images))]
        sort_images(root, images, CLASSES, predictions, 0.9)
        return root

    return sort_as_cat


@pytest.fixture
def import_labels(run_command, parse_csv, tmp_path):
    """Move files within the sorted directory, import them, and return the labels and the output."""

    def move_and_import(moves):
        for source, target in moves.items():
            (tmp_path / "sorted" / target).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "sorted" / source).rename(tmp_path / "sorted" / target)
        outcome = run_command(
            "import-labels", tmp_path / "sorted", "--output", tmp_path / "labels.csv"
        )
        assert outcome.code == 0, outcome.err
        rows = parse_csv((tmp_path / "labels.csv").read_text())
        return [(row["file"], row["label"]) for row in rows], outcome.out

    return move_and_import


def test_moved_files_become_labels(sort_directory, import_labels, write_images, tmp_path):
    images = write_images(tmp_path / "in", {index: f"x/{index}.png" for index in range(7)})
    root = sort_directory(images)
    (root / "cat/5.png").rename(root / "cat/renamed.png")
    shutil.copy(root / "cat/6.png", root / "cat/copy.png")
    moves = {
        "unsure/cat/0.png": "cat/0.png",
        "cat/1.png": "a_b/other name.png",
        "cat/2.png": "unsure (2)/2.png",
        "cat/3.png": "bird/nested/3.png",
        "cat/4.png": "unsure/cat/4.png",
    }
    expected = [("x/0.png", "cat"), ("x/1.png", "a/b"), ("x/2.png", "unsure"), ("x/3.png", "bird")]
    labels, text = import_labels(moves)
    assert labels == expected
    assert "New classes: bird." in text and "unsure/cat/4.png" in text and "cat/copy.png" in text
    sort_directory(images)
    (tmp_path / "labels.csv").unlink()
    assert import_labels({})[0] == expected


def test_existing_rows_are_updated_or_preserved(
    sort_directory, import_labels, write_images, write_label_file, tmp_path
):
    sort_directory(write_images(tmp_path / "in", {0: "0.png", 1: "1.png"}))
    write_label_file({"elsewhere.png": "dog", "1.png": "cat"})
    labels, _ = import_labels({"cat/1.png": "dog/1.png"})
    assert labels == [("elsewhere.png", "dog"), ("1.png", "dog")]


def test_equal_names_from_two_sorts_are_written_as_paths(
    sort_directory, import_labels, write_images, tmp_path
):
    for index, month in enumerate(["may", "june"]):
        sort_directory(write_images(tmp_path / month, {index: "x.png"}))
    labels, _ = import_labels({"unsure/cat/x (2).png": "dog/x.png"})
    assert labels == [(str(tmp_path / "june/x.png"), "dog")]


def test_directory_without_a_manifest_is_refused(capture_error, tmp_path):
    assert "--sort-into" in capture_error("import-labels", tmp_path, "--output", tmp_path / "l.csv")
    assert not any(tmp_path.iterdir())
