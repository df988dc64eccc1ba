import json
import shlex

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics

from ssl_mnist.commands.audit import Audit
from ssl_mnist.commands.evaluation import Evaluation


def test_accuracy_matches_the_summary_and_has_a_wilson_interval(trained_run, run_command):
    checkpoint_path = trained_run.directory / "checkpoints/last.ckpt"
    result = json.loads(run_command("evaluate", checkpoint_path, "--json").out)
    assert result["accuracy"] == trained_run.summary["test_accuracy"]
    expected_interval = binomtest(result["right"], 1000).proportion_ci(method="wilson")
    assert result["interval"] == pytest.approx(expected_interval)
    assert [record["size"] for record in result["per_class"].values()] == [100] * 10


def test_json_keys_are_stable(trained_run, run_command):
    result = json.loads(run_command("evaluate", trained_run.directory, "--json").out)
    keys = ["accuracy", "interval", "right", "size"]
    details = "left_out", "unknown_classes", "per_class", "thresholds"
    assert list(result) == [*keys, *details, "confusion", "precision", "recall"]
    assert list(result["per_class"]["0"]) == keys
    assert list(result["thresholds"][0]) == ["least_confidence", "share", "share_interval", *keys]


def test_audit_excludes_labeled_training_images(
    trained_run, run_command, capture_error, write_images, digits, tmp_path
):
    labeled = json.loads((trained_run.directory / "labeled_indices.json").read_text())[:3]
    indices = labeled + [index for index in range(1, 4000, 500) if index not in labeled]
    write_images(tmp_path, {index: f"{index}.png" for index in indices})
    label_file = tmp_path / "audit.csv"
    arguments = "evaluate", trained_run.directory, tmp_path, "--label-file", label_file
    rows = [f"{index}.png,{digits.train.labels[index]}\n" for index in indices]
    label_file.write_text("file,label\n" + "".join(rows))
    assert "Excluded: 3 images" in run_command(*arguments).out
    assert json.loads(run_command(*arguments, "--json").out)["size"] == len(indices) - 3
    label_file.write_text("file,label\n1.png,\n")
    assert "no labels" in capture_error(*arguments)


def test_images_of_unknown_classes_count_as_errors(
    trained_run, run_command, run_predict, parse_csv, digits, tmp_path
):
    labels = np.where(digits.test.labels < 8, digits.test.labels.numpy().astype(str), "other")
    np.savez(path := tmp_path / "audit.npz", images=digits.test.images, labels=labels)
    result = json.loads(run_command("evaluate", trained_run.directory, path, "--json").out)
    assert (result["size"], result["unknown_classes"]) == (1000, ["other"])
    assert 0.75 < result["accuracy"] <= 0.8
    rows = parse_csv(run_predict(path).out)
    is_correct = np.array([row["label"] for row in rows]) == labels
    for record in result["thresholds"]:
        is_accepted = [float(row["confidence"]) >= record["least_confidence"] for row in rows]
        assert record["share"] == pytest.approx(np.mean(is_accepted), abs=0.005)
        assert record["accuracy"] == pytest.approx(is_correct[is_accepted].mean(), abs=0.005)


@pytest.mark.parametrize("class_count", [4, 30])
def test_confusion_precision_and_recall_match_scikit_learn(class_count):
    """The last class is unknown to the model, so its precision is undefined."""
    generator, classes = torch.Generator().manual_seed(0), list(map(str, range(class_count)))
    probabilities = torch.rand(600, class_count - 1, generator=generator)
    labels = torch.randint(class_count, (600,), generator=generator)
    evaluation = Evaluation.from_audit(Audit(probabilities, torch.zeros(600), labels, classes))
    result, pair = evaluation.to_dict(), (labels, probabilities.argmax(1))
    confusion = [[result["confusion"][true][other] for other in classes] for true in classes]
    assert confusion == metrics.confusion_matrix(*pair).tolist()
    precision = metrics.precision_score(*pair, average=None, zero_division=0)
    recall = metrics.recall_score(*pair, average=None)
    assert list(result["precision"].values()) == [*precision[:-1], None]
    assert list(result["recall"].values()) == recall.tolist()
    assert (
        "Confusion matrix" if class_count == 4 else "frequent errors"
    ) in evaluation.format_text()


def test_unusual_images_are_not_accepted():
    probabilities, is_unusual = torch.tensor([[1.0, 0]] * 200), torch.arange(200) < 50
    audit = Audit(probabilities, 2.0 * is_unusual, is_unusual.long(), ["a", "b"])
    assert audit.certify_error_rate(0.05).coverage == 0.75


@pytest.mark.parametrize(
    "options", [("--max-error", 0.03), ("--target-class", 8, "--max-miss-rate", 0.1)]
)
def test_printed_command_applies_the_certified_threshold(
    trained_run, run_command, labeled_npz, digits, tmp_path, monkeypatch, options
):
    monkeypatch.chdir(tmp_path)
    outcome = run_command("evaluate", trained_run.directory, labeled_npz, *options, "--json")
    result = json.loads(outcome.out)
    (command,) = (shlex.split(line) for line in outcome.err.splitlines() if "predict" in line)
    assert result["labels_needed"] == 0 and "random sample" in outcome.err
    assert str(result["certified_threshold"]) in command and run_command(*command[1:]).code == 0
    paths = tmp_path.glob("sorted/*/*.png" if "--max-error" in options else "sorted/8/*.png")
    is_correct = [path.parent.name == f"{digits.test.labels[int(path.stem)]}" for path in paths]
    assert len(is_correct) == round(1000 * result["certified_coverage"])
    assert np.mean(is_correct) >= 0.97 if "--max-error" in options else sum(is_correct) >= 90


def test_small_audit_reports_the_labels_needed(
    trained_run, run_command, capture_error, write_label_file, labeled_npz, digits
):
    labels = {index: int(digits.test.labels[index]) for index in range(0, 1000, 25)}
    first, second = write_label_file(labels | {0: "typo"}), write_label_file({0: 0, 1: 0}, "2.csv")
    arguments = "evaluate", trained_run.directory, labeled_npz, "--label-file", first
    outcome = run_command(*arguments, "--label-file", second, "--max-error", 0.05, "--json")
    result = json.loads(outcome.out)
    assert (result["size"], result["unknown_classes"]) == (41, [])
    assert (result["certified_threshold"], result["certified_coverage"]) == (None, 0)
    assert result["labels_needed"] >= 30 and f"{result['labels_needed']} more labels" in outcome.err
    message = capture_error(*arguments, "--target-class", "cat", "--max-miss-rate", 0.1)
    assert "--target-class cat is not a class" in message
