import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from ssl_mnist.app.job import JOB_ENVIRONMENT, Job
from ssl_mnist.app.jobs import JobManager
from ssl_mnist.app.tracked_run import TrainingInputs
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.progress import read_progress

# Writes a checkpoint, and then runs until the file `result` names its exit code.
STUB_TRAINING = """
import pathlib, sys, time
run, result = pathlib.Path(sys.argv[-1].partition("=")[2]), pathlib.Path("result")
(run / "checkpoints").mkdir(exist_ok=True)
for name in "labeled_indices.json", "checkpoints/last.ckpt":
    (run / name).touch()
while not (result.exists() and (code := result.read_text())):
    time.sleep(0.01)
if code == "0":
    (run / "summary.json").touch()
sys.exit(int(code))
"""
# The real server, which starts the stub.
SERVER = f"""
import pathlib, sys
from ssl_mnist.app import embedding, job, server
job.BASE_COMMAND = sys.executable, "-c", {STUB_TRAINING!r}
embedding.EmbeddingWorker.update = lambda worker: None
server.serve(pathlib.Path("images"), pathlib.Path("labels.csv"), 0, False, None)
"""


def wait_until(predicate):
    for _ in range(6000):
        if predicate():
            return
        time.sleep(0.01)
    raise TimeoutError(predicate)


@pytest.fixture
def create_manager(tmp_path, monkeypatch):
    """Creates a manager as a new session would. Its training is `STUB_TRAINING`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ssl_mnist.app.job.BASE_COMMAND", (sys.executable, "-c", STUB_TRAINING))
    inputs = TrainingInputs(tmp_path, frozenset("ab"), {"a": "cat"})
    yield lambda **changes: JobManager(
        replace(inputs, **changes), Path("labels.csv"), Path("audit.csv")
    )
    (tmp_path / "result").write_text("1")  # ends a job that a failed test has left


def start_training(manager):
    manager.start_job("train")
    wait_until(manager.unfinished_run.checkpoint_path.exists)
    return manager.unfinished_run


def test_training_reports_progress_events_and_draws_no_bar(small_dataset, tmp_path, monkeypatch):
    monkeypatch.setitem(JOB_ENVIRONMENT, "TQDM_MININTERVAL", "0")
    settings = "steps=30", "trainer.accelerator=cpu", f"hydra.run.dir={tmp_path / 'run'}"
    job, events = Job(tmp_path / "job"), []
    job.start(["train", *small_dataset, *settings])
    while (state := job.get_state())["status"] == "running":
        if state["progress"] and state["progress"]["total"] == 30:
            events.append(state["progress"])
        time.sleep(0.01)

    assert state["status"] == "done", state["stderr"]
    steps = [event["completed"] for event in events]
    assert steps == sorted(steps)
    assert any(event["task"] and event["remaining_seconds"] for event in events)
    assert read_progress(job.progress_path).completed == 30
    assert state["progress"] is None
    assert "%|" not in job.stderr_path.read_text()


def test_failed_job_reports_its_error_message(tmp_path):
    job = Job(tmp_path / "job")
    job.start(["predict", str(tmp_path / "missing_run"), str(tmp_path)])
    job.process.wait()
    state = job.get_state()
    assert (state["status"], state["progress"]) == ("failed", None)
    assert "missing_run" in state["stderr"]


@pytest.mark.parametrize(
    ("signal_number", "status"), [(signal.SIGTERM, "running"), (signal.SIGINT, "stopping")]
)
def test_only_ctrl_c_of_the_server_stops_training(create_manager, source, signal_number, status):
    with subprocess.Popen(
        [sys.executable, "-c", SERVER], stdout=subprocess.PIPE, text=True
    ) as server:
        url = server.stdout.readline().strip()
        build_opener(ProxyHandler({})).open(f"{url}api/start_job", b'{"job": "train"}').close()
        wait_until(lambda: any(Path("outputs").glob("*/checkpoints/last.ckpt")))
        server.send_signal(signal_number)
    job = create_manager(source=source).jobs["train"]
    assert job.status.replace("stopped", "stopping") == status


def test_restarted_server_shows_the_running_job_and_then_its_result(create_manager, tracked_run):
    source = tracked_run.inputs.source
    run = start_training(create_manager(source=source))
    restarted = create_manager(source=source)
    assert restarted.get_state()["jobs"]["train"]["status"] == "running"
    with pytest.raises(UserError, match="'train' is still running"):
        restarted.start_job("sort")
    Path("result").write_text("0")
    wait_until(lambda: restarted.jobs["train"].status == "done")
    restarted.update_runs()
    assert restarted.run.directory == run.directory != tracked_run.directory


@pytest.mark.parametrize("changes", [{"names": frozenset("abc")}, {"labels": {"a": "dog"}}])
def test_stopped_run_resumes_only_with_the_same_inputs(create_manager, changes):
    run = start_training(manager := create_manager())
    create_manager().stop_jobs()
    wait_until(lambda: manager.jobs["train"].status == "stopped")
    assert create_manager().can_resume
    assert run.directory.name in create_manager().build_commands()["train"][-1]
    assert not (changed := create_manager(**changes)).can_resume
    assert start_training(changed).directory != run.directory


def test_run_that_reported_an_error_is_not_resumed(create_manager):
    start_training(manager := create_manager())
    Path("result").write_text("1")
    wait_until(lambda: manager.jobs["train"].status == "failed")
    assert not manager.can_resume


def test_label_assigned_during_training_makes_the_run_outdated(create_manager):
    run = start_training(manager := create_manager())
    original, manager.inputs = manager.inputs, replace(manager.inputs, labels={"b": "cat"})
    Path("result").write_text("0")
    wait_until(lambda: manager.jobs["train"].status == "done")
    assert run.is_outdated(manager.inputs)
    assert not run.is_outdated(replace(original))
