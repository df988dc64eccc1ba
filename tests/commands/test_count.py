import json
from collections import Counter

import numpy as np
import pytest


def test_audit_corrects_the_count_of_an_unknown_class(
    trained_run, run_command, run_predict, parse_csv, write_label_file, labeled_npz, digits
):
    labels = [str(label).replace("9", "other") for label in digits.test.labels.tolist()]
    sample = np.random.default_rng(0).choice(1000, 200, replace=False)
    path = write_label_file({index: labels[index] for index in sample})
    arguments = "count", trained_run.directory, labeled_npz, "--label-file", path
    result = json.loads(run_command(*arguments, "--json").out)
    assert list(result) == ["classes"]
    predicted = Counter(row["label"] for row in parse_csv(run_predict(labeled_npz).out))
    for name, record in result["classes"].items():
        assert list(record) == ["predicted", "estimated", "interval"]
        assert record["predicted"] == predicted[name]
        assert record["interval"][0] <= labels.count(name) <= record["interval"][1]
    assert sum(record["estimated"] for record in result["classes"].values()) == pytest.approx(1000)
    assert result["classes"]["other"]["estimated"] == pytest.approx(100, abs=20)
    assert run_command(*arguments).out.splitlines()[-1].split()[:2] == ["other", "0"]


def test_training_labels_are_counted_exactly_and_are_no_audit(
    trained_run,
    run_command,
    capture_error,
    write_images,
    write_label_file,
    labeled_indices,
    tmp_path,
):
    zeros = sorted(set(range(400)) - set(labeled_indices))[:4]
    names = {index: f"new/{index}.png" for index in zeros}
    names |= {index: f"trained/{index}.png" for index in sorted(labeled_indices)[:3]}
    images = write_images(tmp_path / "in", names)
    path = write_label_file({names[min(labeled_indices)]: 0})
    arguments = "count", trained_run.directory, images, "--label-file", path
    assert "besides those that the run was trained on" in capture_error(*arguments)

    write_label_file({names[min(labeled_indices)]: 0, names[zeros[0]]: 0})
    (images / "broken.png").write_text("no image")
    outcome = run_command(*arguments, "--by-directory", "--json")
    directories = json.loads(outcome.out)["directories"]
    assert outcome.code == 1 and "broken.png" in outcome.err and "the 1 audited" in outcome.err
    intervals = {name: record["classes"]["0"]["interval"] for name, record in directories.items()}
    assert intervals == {"new": [1, 4], "trained": [3, 3]}
