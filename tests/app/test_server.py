import io
import json
import socket

import numpy as np
import pytest
from PIL import Image


def test_wrong_token_host_or_origin_is_forbidden(app):
    assert app.send_request("").status == 200
    assert app.send_request("", Host=f"localhost:{app.port}").status == 200
    change = {"store": "labels", "changes": [[0, "", "cat"]]}
    for path, body in ("", None), ("images/small/0", None), ("api/set_labels", change):
        for invalid in {"token": "wrong"}, {"Host": "other.test"}, {"Origin": "http://other.test"}:
            assert app.send_request(path, body, **invalid).status == 403
    assert not app.label_path.exists()
    assert "default-src 'self'" in app.send_request("").headers["Content-Security-Policy"]


def test_only_images_of_the_collection_are_served(app):
    served = Image.open(io.BytesIO(app.send_request("images/large/5").content))
    original = Image.open(app.session.collection.get_path(5))
    assert np.array_equal(served, original.convert("RGB"))
    for path in (
        "images/large/180",
        "images/large/-1",
        "../server.py",
        "%2e%2e/server.py",
        "outputs/onnx",
    ):
        assert app.send_request(path).status == 404


@pytest.mark.parametrize(
    ("method", "body", "expected"),
    [
        ("set_labels", {"changes": []}, "store: Missing"),
        ("set_labels", {"store": "other", "changes": []}, "store: Input should be 'labels' or"),
        ("set_labels", {"store": "labels", "changes": [[-1, "", "a"]]}, "no such image"),
        ("set_labels", {"store": "labels", "changes": [[180, "", "a"]]}, "[0, 180), not 180"),
        ("set_labels", {"store": "labels", "changes": [[0, "", "a"], [1, "", 7]]}, "changes.1.2"),
        ("set_labels", {"store": "labels", "changes": [[0, "a"]]}, "changes.0"),
        ("get_state", {"visible_indices": ["1"]}, "visible_indices.0"),
        ("get_state", {"visible_indices": [True]}, "visible_indices.0"),
        ("get_state", b"{", "body: Invalid JSON"),
        ("get_grid", {"kind": "other", "group": ""}, "kind: "),
        ("resolve_lost_labels", {"store": "other"}, "store: "),
        ("set_max_error", {"max_error": 1.5}, "max_error: "),
        ("start_job", {"job": "other"}, "job: Input should be 'train'"),
        ("stop_jobs", {"force": True}, "force: Unexpected"),
    ],
)
def test_malformed_request_is_a_400_that_names_the_field(app, method, body, expected):
    response = app.send_request(f"api/{method}", body)
    assert response.status == 400
    assert expected in json.loads(response.content)["error"]
    assert not app.label_path.exists()


def test_export_without_a_run_is_a_409(app):
    response = app.send_request("api/start_job", {"job": "export"})
    assert response.status == 409
    assert "Train first" in json.loads(response.content)["error"]


def test_skipped_images_leave_the_queue_until_they_are_restored(app):
    def get_audit_queue():
        return app.call_api("get_state", visible_indices=[])["queues"]["audit"]

    queue = get_audit_queue()
    app.call_api("set_skipped", indices=queue[:2], is_skipped=True)
    assert get_audit_queue()[0] == queue[2]
    app.call_api("set_skipped", indices=queue[1:2], is_skipped=False)
    assert get_audit_queue()[0] == queue[1]
    app.call_api("clear_skipped")
    assert get_audit_queue() == queue


def test_few_labels_give_accurate_predictions_and_an_estimate(app):
    app.write_labels(app.get_true_labels(15))
    state = app.wait_for_predictions()
    predicted = {image["index"]: image["prediction"]["name"] for image in state["images"]}
    assert np.mean([name == app.true_labels[index] for index, name in predicted.items()]) > 0.95
    assert state["worker"]["estimate"]["accuracy"] > 0.85
    assert sum(entry["predicted_count"] for entry in state["classes"]) == 180 - 15


def test_wrong_label_is_a_label_issue_and_ranks_first_in_its_class(app):
    app.write_labels(app.get_true_labels(24) | {4: "zero"})
    app.wait_for_predictions()
    assert app.call_api("get_grid", kind="issues", group="")["indices"] == [4]
    assert app.call_api("get_grid", kind="labeled", group="zero")["indices"][0] == 4


def test_class_without_labels_forms_an_ood_cluster(app):
    app.write_labels({i: name for i, name in app.get_true_labels(24).items() if name != "one"})
    app.wait_for_predictions()
    indices = app.call_api("get_grid", kind="ood", group="")["indices"]
    assert len(indices) > 15
    assert np.mean([app.true_labels[index] == "one" for index in indices]) > 0.9


def test_audited_images_are_excluded_from_the_queue_and_the_predicted_grids(app):
    app.write_labels(app.get_true_labels(15))
    audited = set(app.wait_for_predictions()["queues"]["labels"])
    changes = [[index, "", app.true_labels[index]] for index in audited]
    app.call_api("set_labels", store="audit", changes=changes)
    assert audited.isdisjoint(app.wait_for_predictions()["queues"]["labels"])
    for name in "zero", "one", "six":
        assert audited.isdisjoint(app.call_api("get_grid", kind="predicted", group=name)["indices"])
    assert set(app.read_labels("audit")) == audited
    assert app.read_labels() == app.get_true_labels(15)


def test_image_is_never_added_to_both_label_files(app):
    assert app.assign_labels({0: "zero"}, "audit") == app.assign_labels({1: "one"}) == []
    assert app.assign_labels({0: "zero", 2: "six"}) == [0]
    assert app.assign_labels({1: "one"}, "audit") == [1]
    assert (app.read_labels(), app.read_labels("audit")) == ({1: "one", 2: "six"}, {0: "zero"})


def test_shortcuts_and_confirmed_labels_survive_a_rename_and_a_restart(start_app):
    with start_app() as app:
        for index, name in enumerate(["River", "Residential"]):
            app.assign_labels({index: app.call_api("add_class", name=name)})
        app.call_api("set_confirmed", indices=[0], is_confirmed=True)
        app.call_api("rename_class", name="River", new_name="Stream")
    with start_app() as app:
        assert dict(app.get_state()["shortcuts"]) == {"Stream": "r", "Residential": "e"}
        assert app.session.settings.values.confirmed_labels == {"000.png": "Stream"}


def test_new_images_are_embedded_and_labeled_without_changing_any_index(app):
    app.write_labels(app.get_true_labels(15))
    names = {image["index"]: image["name"] for image in app.add_images(2)["images"]}
    assert [names[index] for index in (0, 179, 181)] == ["000.png", "179.png", "0-new-1.png"]
    app.wait_for_state(lambda state: state["worker"]["embedded_count"] == 182)
    assert app.call_api("search_by_images", indices=[1])[0] == 181
    app.assign_labels({181: "one"})
    assert app.label_path.read_text().endswith("0-new-1.png,one\n")


def test_deleted_labeled_image_is_reported_and_keeps_its_row(start_app, source):
    with start_app() as app:
        app.write_labels(app.get_true_labels(3))
    (source / "001.png").unlink()
    with start_app() as app:
        state = app.get_state()
        assert (state["image_count"], state["missing_indices"]) == (179, [179])
        assert app.assign_labels({2: "zero"}) == []
        assert app.read_labels() == app.get_true_labels(4)
        app.assign_labels({179: ""})
        assert app.get_state()["missing_indices"] == []
        assert 1 not in app.read_labels()


@pytest.mark.parametrize("content", ["file,label\n999.png,cat\n", "a,b,c\n"])
def test_invalid_label_file_is_rejected_at_startup(capture_error, images, tmp_path, content):
    (label_path := tmp_path / "labels.csv").write_text(content)
    options = "--labels", label_path, "--no-browser"
    assert "labels.csv" in capture_error("label", images.directory, *options)


def test_port_in_use_is_rejected(capture_error, images, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = "--labels", tmp_path / "labels.csv", "--port", listener.getsockname()[1]
        error = capture_error("label", images.directory, *options, "--no-browser")
    assert "another --port" in error
