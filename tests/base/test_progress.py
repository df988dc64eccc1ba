import pytest

from ssl_mnist.base.progress import PROGRESS_FILE_VARIABLE, ProgressBar, read_progress


@pytest.fixture
def progress_path(monkeypatch, tmp_path):
    path = tmp_path / "job" / "progress.json"
    monkeypatch.setenv(PROGRESS_FILE_VARIABLE, str(path))
    return path


def test_bar_is_printed_without_a_progress_file(monkeypatch, capsys):
    monkeypatch.delenv(PROGRESS_FILE_VARIABLE, raising=False)
    assert list(ProgressBar("embedding", 3, "image", True, iterable=range(3))) == [0, 1, 2]
    assert "embedding: 100%" in capsys.readouterr().err


def test_updates_are_written_as_events_instead_of_a_bar(progress_path, capsys):
    assert read_progress(progress_path) is None
    with ProgressBar("embedding", 10, "image", True, mininterval=0) as bar:
        assert read_progress(progress_path) == ("embedding", 0, 10, None)
        bar.update(4)
        event = read_progress(progress_path)
        assert event[:3] == ("embedding", 4, 10)
        assert event.remaining_seconds == pytest.approx(6 / bar.format_dict["rate"])
    assert not capsys.readouterr().err.strip()


def test_task_omits_the_separator_that_set_description_appends(progress_path):
    with ProgressBar("reading", 10, "image", True) as bar:
        bar.set_description("training")
        assert read_progress(progress_path).task == "training"


def test_unwritable_progress_file_does_not_interrupt_iteration(progress_path):
    progress_path.parent.write_text("a file instead of the directory")
    bar = ProgressBar("embedding", 3, "image", True, iterable=range(3), mininterval=0)
    assert list(bar) == [0, 1, 2]
