import csv
import json

import numpy as np
import pytest

from ssl_mnist.io.label_file import LabelFile


@pytest.fixture(scope="module")
def pool(digits, tmp_path_factory):
    path = tmp_path_factory.mktemp("pool") / "pool.npz"
    np.savez(path, images=digits.train.images[::2].numpy())
    return path


def read_entries(path):
    return [(file, label) for _, file, label in LabelFile.read(path).list_entries()]


def test_thirty_suggestions_cover_every_class(run_command, pool, digits, tmp_path):
    run_command("suggest", pool, "--count", 30, "--output", tmp_path / "l.csv")
    indices = [2 * int(file) for file, _ in read_entries(tmp_path / "l.csv")]
    assert len(set(indices)) == 30 and len(digits.train.labels[indices].unique()) == 10


def test_appending_preserves_existing_content(run_command, pool, tmp_path):
    original = "My title\nnote;Label;File\nsure;007;3\n;;4\n"
    (tmp_path / "l.csv").write_text(original)
    run_command("suggest", pool, "--count", 1998, "--random", "--output", tmp_path / "l.csv")
    assert (tmp_path / "l.csv").read_text().startswith(original)
    assert sorted(int(file) for file, _ in read_entries(tmp_path / "l.csv")) == list(range(2000))


@pytest.mark.parametrize("options", [[], ["--random"]])
def test_images_labeled_in_the_run_are_excluded(run_command, trained_run, pool, tmp_path, options):
    arguments = "--count", 400, "--run", trained_run.directory, *options
    run_command("suggest", pool, *arguments, "--output", tmp_path / "l.csv")
    indices = {2 * int(file) for file, _ in read_entries(tmp_path / "l.csv")}
    labeled_indices = json.loads((trained_run.directory / "labeled_indices.json").read_text())
    assert len(indices) == 400 and not indices & set(labeled_indices)


@pytest.mark.parametrize(
    ("content", "count", "message"),
    [("file,label\n1,a\n", 2000, "1,999 unlabeled images"), ("a,b\n1,2\n", 1, "no label file")],
)
def test_error_leaves_the_label_file_unchanged(
    capture_error, pool, tmp_path, content, count, message
):
    (tmp_path / "l.csv").write_text(content)
    assert message in capture_error(
        "suggest", pool, "--count", count, "--output", tmp_path / "l.csv"
    )
    assert (tmp_path / "l.csv").read_text() == content


def test_label_issues_and_singleton_classes_are_reported(train, pool, digits, tmp_path):
    labels = {index: str(int(digits.train.labels[2 * index])) for index in range(0, 2000, 20)}
    labels |= {220: "8", 1220: "3", 0: "O"}
    (tmp_path / "l.csv").write_text(
        "file,label\n" + "".join(f"{index},{label}\n" for index, label in labels.items())
    )
    run = train(
        "data=glyphs", f"data.path={pool}", f"data.label_file={tmp_path}/l.csv", "steps=100"
    )
    text = (run.directory / "suspect_labels.csv").read_text("utf-8-sig")
    label_issues = {row["file"]: row["likely"] for row in csv.DictReader(text.splitlines())}
    assert {"220": "1", "1220": "6"}.items() <= label_issues.items() and len(label_issues) <= 6
    assert "Only 0 is labeled 'O'" in run.outcome.out


def test_images_in_class_directories_are_excluded(run_command, write_images, tmp_path):
    names = {
        index: f"{['a', 'b', 'unlabeled'][index // 400]}/{index}.png"
        for index in range(0, 1200, 100)
    }
    run_command(
        "suggest", write_images(tmp_path, names), "--count", 4, "--output", tmp_path / "l.csv"
    )
    assert [file.split("/")[0] for file, _ in read_entries(tmp_path / "l.csv")] == ["unlabeled"] * 4


def test_classes_without_labels_are_reported_and_suggested_first(
    train, run_command, pool, digits, tmp_path
):
    true_labels, labels = digits.train.labels[::2], tmp_path / "l.csv"
    indices = [index for index in range(0, 2000, 20) if true_labels[index] not in (0, 6)]
    labels.write_text(
        "file,label\n" + "".join(f"{index},{true_labels[index]}\n" for index in indices)
    )
    run = train("data=glyphs", f"data.path={pool}", f"data.label_file={labels}", "steps=60")
    assert 300 < run.summary["unreached"] < 480 and "if only as junk" in run.outcome.out
    assert (run.directory / "figures/unreached.png").exists()
    for options in [], ["--run", run.directory]:
        labels.write_text(
            "file,label\n" + "".join(f"{index},{true_labels[index]}\n" for index in indices)
        )
        run_command("suggest", pool, "--count", 6, "--data", "glyphs", *options, "--output", labels)
        assert {int(true_labels[int(file)]) for file, _ in read_entries(labels)[-6:-4]} == {0, 6}


def test_target_class_selects_unlabeled_images_by_probability(
    run_command, run_predict, parse_csv, trained_run, pool, tmp_path
):
    options = "--run", trained_run.directory, "--target-class", 6, "--output", tmp_path / "l.csv"
    for _ in range(2):
        run_command("suggest", pool, "--count", 10, *options)
    rows = parse_csv(run_predict(pool, "--probabilities").out)
    probabilities = {row["file"]: float(row["p_6"]) for row in rows if row["source"] == "model"}
    selected = [probabilities.pop(file) for file, _ in read_entries(tmp_path / "l.csv")]
    assert len(selected) == 20 and min(selected) >= max(probabilities.values()) - 1e-5
