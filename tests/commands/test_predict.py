from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ssl_mnist
from ssl_mnist.commands import predictor


def test_predictions_match_the_test_accuracy_and_are_calibrated(
    trained_run, run_predict, parse_csv, labeled_npz, digits
):
    rows = parse_csv(run_predict(labeled_npz).out)
    assert list(rows[0])[:3] == ["file", "label", "confidence"]
    accuracy = np.mean(np.array([int(row["label"]) for row in rows]) == digits.test.labels.numpy())
    assert accuracy == pytest.approx(trained_run.summary["test_accuracy"], abs=0.002)
    assert np.mean([float(row["confidence"]) for row in rows]) == pytest.approx(accuracy, abs=0.02)
    assert np.mean([int(row["unusual"]) for row in rows]) < 0.04


def test_noise_is_flagged_as_out_of_distribution(run_predict, parse_csv, tmp_path):
    np.savez(tmp_path / "noise", images=np.random.default_rng(0).random((50, 7, 7)))
    rows = parse_csv(run_predict(tmp_path / "noise.npz").out)
    assert np.mean([int(row["unusual"]) for row in rows]) > 0.6


def test_blank_images_are_flagged_and_have_low_confidence(run_predict, parse_csv, tmp_path):
    np.savez(tmp_path / "blank", images=np.random.default_rng(0).integers(225, 231, (20, 60, 60)))
    rows = parse_csv(run_predict(tmp_path / "blank.npz").out)
    assert len(rows) == 20
    assert all(row["unusual"] == "1" and float(row["confidence"]) < 0.5 for row in rows)


def test_unreadable_image_is_reported_and_the_others_are_classified(
    run_predict, parse_csv, write_images, tmp_path
):
    write_images(tmp_path, {0: "=zero.png", 3999: "z/nine.png"})
    (tmp_path / "broken.png").write_bytes(b"no image")
    for _ in range(2):  # the review image in the input directory is not read as input
        outcome = run_predict(tmp_path, "--output", tmp_path / "out.csv")
    assert outcome.code == 1 and "broken.png" in outcome.err
    labels = [(row["file"], row["label"]) for row in parse_csv((tmp_path / "out.csv").read_text())]
    assert labels == [("'=zero.png", "0"), ("z/nine.png", "9")]
    assert Image.open(tmp_path / "out.review.png").height > 160


def test_label_file_is_not_overwritten(capture_predict_error, labeled_npz, tmp_path):
    (label_file := tmp_path / "labels.csv").write_text("file,label\n0,7\n")
    assert "no predictions" in capture_predict_error(labeled_npz, "--output", label_file)
    assert label_file.read_text() == "file,label\n0,7\n"


def test_predictions_are_not_overwritten_on_failure_or_after_an_edit(
    run_predict, capture_predict_error, write_images, tmp_path
):
    images, output = write_images(tmp_path / "in", {0: "é.png"}), tmp_path / "p.csv"
    run_predict(images, "--output", output)
    original = output.read_bytes()
    assert original.startswith(b"\xef\xbb\xbffile,")
    (tmp_path / "bad.png").write_text("no image")
    assert "bad.png" in capture_predict_error(tmp_path / "bad.png", "--output", output)
    assert output.read_bytes() == original
    output.write_bytes(original.replace(b".png,0,", b".png,6,"))
    assert "was edited" in capture_predict_error(images, "--output", output)


def test_run_without_labels_predicts_only_novelty(train, run_command, parse_csv, digits, tmp_path):
    images = digits.test.images[:200]  # 100 zeros, then 100 ones
    np.savez(tmp_path / "pool", images=digits.train.images[:400:2])  # only zeros
    np.savez(tmp_path / "new", images=images)
    run = train(f"data.path={tmp_path}/pool.npz", "experiment=vmf_fast", "steps=60")
    run_command("predict", run.directory, tmp_path / "new.npz", "--output", tmp_path / "p.csv")
    rows = parse_csv((tmp_path / "p.csv").read_text())
    novelty = np.array([float(row["novelty"]) for row in rows])
    assert list(rows[0]) == ["file", "novelty", "unusual"]
    assert novelty[100:].mean() > 2 * novelty[:100].mean()
    assert ssl_mnist.load(run.directory).novelty(images) == pytest.approx(novelty, abs=1e-3)


@pytest.mark.parametrize("deleted_name", ["p.review.png", ".p.csv.sha256"])
def test_one_stored_digest_distinguishes_edited_from_unedited_predictions(
    run_predict, capture_predict_error, parse_csv, write_images, tmp_path, deleted_name
):
    images, output = write_images(tmp_path / "in", {0: "a.png"}), tmp_path / "p.csv"
    run_predict(images, "--output", output)
    (tmp_path / deleted_name).unlink()
    assert run_predict(write_images(images, {1: "b.png"}), "--output", output).code == 0
    assert output.read_text() == run_predict(images).out and len(parse_csv(output.read_text())) == 2
    (tmp_path / deleted_name).unlink()
    output.write_text(edited := output.read_text().replace("a.png,0,", "a.png,6,"))
    assert "was edited" in capture_predict_error(images, "--output", output)
    assert output.read_text() == edited


def test_predictions_without_a_stored_digest_are_not_overwritten(
    capture_predict_error, labeled_npz, tmp_path
):
    content = "file,label,confidence,novelty,unusual\n0,6,0.9000,0.100,0\n"
    (output := tmp_path / "p.csv").write_text(content)
    assert "may have been edited" in capture_predict_error(labeled_npz, "--output", output)
    assert output.read_text() == content


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("no image")])
@pytest.mark.parametrize(
    ("owner", "name"),
    [(predictor, "draw_class_review"), (predictor.Predictor, "drop_unreadable_images")],
)
def test_input_that_becomes_unreadable_is_reported_and_the_others_are_sorted(
    run_predict, parse_csv, write_images, tmp_path, monkeypatch, damage, owner, name
):
    images = write_images(tmp_path / "in", {0: "a.png", 1: "damaged.png", 2: "c.png"})
    function = getattr(owner, name)

    def call_after_damage(*arguments):
        damage(images / "damaged.png")
        return function(*arguments)

    monkeypatch.setattr(owner, name, call_after_damage)
    outcome = run_predict(images, "--output", tmp_path / "p.csv", "--sort-into", tmp_path / "s")
    assert outcome.code == 1 and "damaged.png" in outcome.err
    assert len(parse_csv((tmp_path / "p.csv").read_text())) == 3
    assert (tmp_path / "p.review.png").exists()
    assert sorted(path.name for path in tmp_path.glob("s/**/*.png")) == ["a.png", "c.png"]


def test_target_class_is_assigned_by_its_printed_probability(run_predict, parse_csv, labeled_npz):
    for threshold in 0.01, 0.9:
        options = "--probabilities", "--target-class", 8, "--min-probability", threshold
        rows = parse_csv(run_predict(labeled_npz, *options).out)
        assert list(rows[0])[5:] == ["source", *(f"p_{digit}" for digit in range(10))]
        probabilities = np.array([list(row.values())[6:] for row in rows], float)
        assert probabilities.sum(1) == pytest.approx(1, abs=1e-4)
        probabilities[:, 8] = np.where(probabilities[:, 8] >= threshold, 2, -1)
        assigned = probabilities[range(len(rows)), [int(row["label"]) for row in rows]]
        assert assigned.tolist() == probabilities.max(1).tolist()  # printed values can tie
        confidences = [float(row[f"p_{row['label']}"]) for row in rows]
        assert [float(row["confidence"]) for row in rows] == pytest.approx(confidences, abs=1e-4)


def test_labels_override_predictions_in_the_csv_and_the_sorted_directory(
    run_predict, parse_csv, write_images, write_label_file, labeled_indices, digits, tmp_path
):
    unlabeled_index = min(set(range(400)) - set(labeled_indices))
    names = {labeled_indices[0]: "a.png", labeled_indices[1]: "b.png", unlabeled_index: "d.png"}
    images = write_images(tmp_path / "in", names)
    Image.new("L", (30, 30), 240).save(images / "c.png")  # unusual
    first = write_label_file({"b.png": "junk", "c.png": "1", "deleted.png": "2"})
    second = write_label_file({"b.png": "", "c.png": "7"}, "second.csv")
    options = "--label-file", first, "--label-file", second, "--sort-into", tmp_path / "s"
    outcome = run_predict(images, *options, "--probabilities")
    *rows, model_row = parse_csv(outcome.out)
    expected = [f"{digits.train.labels[labeled_indices[0]]}", "junk", "7"]
    assert [row["label"] for row in rows] == expected and model_row["source"] == "model"
    for row in rows:
        assert (row["source"], row["confidence"], row[f"p_{row['label']}"]) == (
            "label",
            "1.0000",
            "1",
        )
        assert (tmp_path / "s" / row["label"] / row["file"]).exists()
    assert outcome.code == 0 and "deleted.png" in outcome.err


def test_label_file_of_other_images_is_refused(
    capture_predict_error, write_label_file, labeled_npz
):
    path = write_label_file({"other.png": "1"})
    assert "missing from the input" in capture_predict_error(labeled_npz, "--label-file", path)


@pytest.mark.parametrize("option", ["--output", "--label-file"])
def test_edited_predictions_are_sorted_and_preserved(
    run_predict, run_command, trained_run, write_images, tmp_path, option
):
    images, output = write_images(tmp_path / "in", {0: "a.png"}), tmp_path / "p.csv"
    Image.new("L", (30, 30), 240).save(images / "blank.png")
    run_predict(images, "--output", output, "--sort-into", tmp_path / "s")
    edited = output.read_text().replace("a.png,0,", "a.png,6,")
    output.write_text(edited := edited.replace(",", ";").replace("confidence", "Confidence"))
    assert run_predict(images, option, output, "--sort-into", tmp_path / "s").code == 0
    assert list(tmp_path.glob("s/**/a.png")) == [tmp_path / "s/6/a.png"]
    assert len(list(tmp_path.glob("s/unsure/*/blank.png"))) == 1 and output.read_text() == edited
    outcome = run_command("evaluate", trained_run.directory, images, "--label-file", output)
    assert "compared with its own predictions" in outcome.err


def test_unreadable_image_does_not_prevent_sorting(run_predict, write_images, tmp_path):
    images = write_images(tmp_path / "in", {0: "a.png", 3999: "z.png"})
    (images / "broken.png").write_bytes(b"no image")
    outcome = run_predict(images, "--sort-into", tmp_path / "s")
    assert outcome.code == 1 and "broken.png" in outcome.err
    assert sorted(path.name for path in tmp_path.glob("s/**/*.png")) == ["a.png", "z.png"]


def test_run_returns_the_labels_of_several_label_files(
    train, run_command, parse_csv, write_images, write_label_file, tmp_path
):
    images = write_images(tmp_path / "in", {100 * index: f"{index}.png" for index in range(8)})
    first = write_label_file({"0.png": "a", "1.png": "a", "4.png": "b"})
    second = write_label_file({"0.png": "", "1.png": "b"}, "second.csv")
    settings = f"data.path={images}", f"data.label_file=[{first},{second}]"
    run = train("data=glyphs", *settings, "model=dense", "steps=1")
    rows = parse_csv(run_command("predict", run.directory, images).out)
    labels = {row["file"]: row["label"] for row in rows if row["source"] == "label"}
    assert labels == {"0.png": "a", "1.png": "b", "4.png": "b"}
