"""The trained model in the app, compared with the subcommands that the page displays."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from ssl_mnist.io.label_file import LabelColumns

AUDITED_INDICES = range(100, 180)


@pytest.fixture
def audited_app(trained_app):
    labels = {index: trained_app.true_labels[index] for index in AUDITED_INDICES}
    trained_app.assign_labels(labels | {100: "six", 101: "junk"}, "audit")
    return trained_app


def get_audit(app):
    return app.wait_for_results()["model"]["audit"]


def run_job(app, name):
    app.call_api("start_job", job=name)
    return app.wait_for_state(lambda state: state["jobs"][name]["status"] != "running")["jobs"][
        name
    ]


def test_results_equal_those_of_evaluate_and_count(audited_app, run_command, source):
    shutil.copy(source / "000.png", source / "102.png")  # a copy of a training image
    audited_app.call_api("set_max_error", max_error=0.2)
    audited_app.add_images(1)
    state = audited_app.wait_for_results()
    audit = state["model"]["audit"]
    evaluation, counts = (
        json.loads(run_command(*shlex.split(state["commands"][name])[1:], "--json").out)
        for name in ("evaluate", "count")
    )
    assert audit["accuracy"]["successes"] == evaluation["right"]
    assert audit["excluded_count"] == evaluation["left_out"] >= 1
    assert audit["confusion"] == [list(row.values()) for row in evaluation["confusion"].values()]
    assert audit["certificate"]["threshold"] == evaluation["certified_threshold"]
    assert {entry["name"]: entry["count"] for entry in audit["classes"]} == counts["classes"]


def test_rename_leaves_the_score_unchanged_and_a_new_audit_label_updates_it(audited_app):
    before = get_audit(audited_app)
    audited_app.call_api("rename_class", name="six", new_name="seis")
    after = get_audit(audited_app)
    assert (after["accuracy"], after["confusion"]) == (before["accuracy"], before["confusion"])
    assert "seis" in dict(audited_app.get_state()["groups"]["model"])
    audited_app.assign_labels({99: "junk"}, "audit")
    assert get_audit(audited_app)["accuracy"]["size"] == before["accuracy"]["size"] + 1


def test_model_grid_omits_labeled_and_audited_images(audited_app):
    groups = dict(audited_app.wait_for_results()["groups"]["model"])
    grids = [audited_app.call_api("get_grid", kind="model", group=name) for name in groups]
    assert sorted(index for grid in grids for index in grid["indices"]) == list(range(15, 100))
    assert [len(grid["indices"]) for grid in grids] == list(groups.values())


def test_run_is_outdated_by_content_and_not_by_file_times(tracked_run, start_app):
    with start_app() as app:
        app.write_labels(app.get_true_labels(15))
        assert not app.get_state()["run"]["is_outdated"]
    app.label_path.unlink()
    with start_app() as app:
        assert app.get_state()["run"]["changes"]["changed_label_count"] == 15


def test_sort_applies_every_answer_and_moved_files_become_labels(audited_app, tracked_run, source):
    app, root = audited_app, tracked_run.sorted_directory
    app.assign_labels({20: "junk"})
    (source / "021.png").write_text("no image")
    app.wait_for_results()
    job = run_job(app, "sort")
    assert (job["status"], job["is_outdated"]) == ("done", False)
    assert "021.png" in job["warnings"]
    assert sorted(path.name for path in (root / "junk").iterdir()) == ["020.png", "101.png"]
    with tracked_run.predictions_path.open() as file:
        rows = list(csv.DictReader(file))
    assert sum(row["source"] == "label" for row in rows) == 16 + len(AUDITED_INDICES)

    for name in "030.png", "110.png":
        next(root.rglob(name)).rename(root / "junk" / name)
    assert run_job(app, "import")["status"] == "done"
    assert app.get_state()["jobs"]["sort"]["is_outdated"]
    assert app.read_labels()[30] == app.read_labels("audit")[110] == "junk"
    assert 110 not in app.read_labels()


def test_custom_headings_apply_to_the_audit_and_the_outputs(tracked_run, start_app, run_command):
    Path("labels.csv").write_text("scan,digit\n020.png,junk\n")
    with start_app(columns=LabelColumns("scan", "digit")) as app:
        app.assign_labels({21: "junk"}, "audit")
        result = run_command(*shlex.split(app.get_state()["commands"]["predict"])[1:])
    assert result.code == 0, result.err
    assert tracked_run.predictions_path.read_text().count(",junk,") == 2


def test_sort_applies_an_edited_predictions_file(trained_app, tracked_run, run_command):
    commands = {
        name: shlex.split(text)[1:] for name, text in trained_app.get_state()["commands"].items()
    }
    assert run_command(*commands["predict"]).code == 0
    path = tracked_run.predictions_path
    path.write_text(re.sub(r"050\.png,\w+", "050.png,junk", path.read_text()))
    assert run_command(*commands["sort"]).code == 0
    assert (tracked_run.sorted_directory / "junk/050.png").exists()
