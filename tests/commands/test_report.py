import csv
import json
from pathlib import Path

import pytest
import yaml

STORED_RUN = Path(__file__).parents[1] / "stored" / "format_1"


@pytest.fixture
def write_run(tmp_path):
    def write_files(name, accuracy, seed, method="self_training", lr=0.003, experiment=None):
        config = yaml.safe_load((STORED_RUN / "config.yaml").read_text())
        config["seed"], config["method"]["name"], config["optimizer"]["lr"] = seed, method, lr
        summary = json.loads((STORED_RUN / "summary.json").read_text())
        summary |= {"seed": seed, "method": method, "test_accuracy": accuracy}
        summary |= {"experiment": experiment, "data": "mnist"}
        (directory := tmp_path / "runs" / name).mkdir(parents=True)
        (directory / "config.yaml").write_text(yaml.safe_dump(config))
        (directory / "summary.json").write_text(json.dumps(summary))
        return directory

    return write_files


@pytest.fixture
def run_report(run_command, tmp_path):
    return lambda: run_command("report", tmp_path / "runs", "--output", tmp_path / "out")


def test_each_seed_counts_once_and_different_settings_are_not_averaged(
    write_run, run_report, tmp_path
):
    write_run("a", 0.90, 0)
    write_run("b", 0.92, 1)
    write_run("b_duplicate", 0.92, 1)
    write_run("c", 0.50, 2, lr=0.1)
    text = run_report().out
    assert "| optimizer.lr | seeds |" in text and "| 0.003 | 2 |" in text and "91.00 ± 1.41" in text
    assert "| 0.1 | 1 |" in text and "b_duplicate" in text
    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert len(rows) == 4 and set(json.loads((STORED_RUN / "summary.json").read_text())) < set(
        rows[0]
    )
    assert (tmp_path / "out/accuracy_by_labels.png").exists()


def test_accuracy_is_tabulated_by_method_and_label_count(write_run, run_report, tmp_path):
    for seed, accuracy in enumerate([0.90, 0.92]):
        write_run(f"semi_supervised{seed}", accuracy, seed)
    write_run("baseline", 0.8, 0, "supervised")
    path = write_run("1000_labels", 0.99, 0) / "summary.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"labels": 1000}))
    for _ in range(2):  # the second call replaces the files of the first
        assert (
            "| self_training | 91.00 ± 1.41 | 99.00 |\n| supervised | 80.00 |  |"
            in run_report().out
        )
    latex = (tmp_path / "out/results.tex").read_text()
    assert r"self\_training & 91.00 $\pm$ 1.41 & 99.00 \\" in latex


def test_runs_with_different_label_files_are_not_averaged(
    train, run_report, small_dataset, tmp_path
):
    for seed, image_index in enumerate([41, 41, 42]):
        (tmp_path / "l.csv").write_text(f"file,label\n0,a\n{image_index},b\n")
        settings = f"data.label_file={tmp_path}/l.csv", "model=dense", "steps=1", f"seed={seed}"
        train(small_dataset[1], *settings, directory=tmp_path / "runs" / str(seed))
    table = [line.split(" | ") for line in run_report().out.splitlines() if line.startswith("|")]
    assert sorted(row[table[0].index("seeds")] for row in table[2:]) == ["1", "2"]


def test_gain_over_the_baseline_is_paired_by_seed(write_run, run_report):
    for seed, (semi_supervised, baseline) in enumerate([(0.95, 0.90), (0.86, 0.80)]):
        write_run(f"semi_supervised{seed}", semi_supervised, seed)
        write_run(f"baseline{seed}", baseline, seed, "supervised")
    write_run("unpaired", 0.1, 7, "supervised")
    assert "+5.50 ± 0.71" in run_report().out


def test_published_accuracy_is_shown_for_a_reproduced_experiment(write_run, run_report):
    write_run("a", 0.9, 0, experiment="report/conv_augmented_semi")
    assert "100.0 / 86.1" in run_report().out


def test_damaged_and_unfinished_runs_are_listed_and_the_others_reported(write_run, run_report):
    write_run("good", 0.9, 0)
    (write_run("damaged", 0.9, 1) / "summary.json").write_text('{"format_v')
    (write_run("<b>stopped", 0.9, 2) / "summary.json").unlink()
    outcome = run_report()
    assert outcome.code == 1 and "damaged/summary.json" in outcome.err
    assert "90.00" in outcome.out and r"\<b\>stopped" in outcome.out


def test_directory_without_runs_is_named(run_report, tmp_path):
    assert f"no runs under {tmp_path}/runs" in run_report().err


def test_series_name_includes_each_distinguishing_setting(write_run, run_report, tmp_path):
    for steps, lr in (1000, 0.003), (200, 0.1):
        path = write_run(f"steps{steps}", 0.9, 0, lr=lr) / "summary.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"steps": steps}))
    assert (
        "| self_training, steps=200, optimizer.lr=0.1 | 90.00 |\n"
        "| self_training, steps=1000, optimizer.lr=0.003 | 90.00 |\n"
    ) in run_report().out
    assert r"self\_training, steps=200," in (tmp_path / "out/results.tex").read_text()
