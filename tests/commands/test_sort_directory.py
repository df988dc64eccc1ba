import pytest

from ssl_mnist.commands import sort_directory
from ssl_mnist.commands.sort_directory import NameAllocator, make_directory_names
from ssl_mnist.commands.sort_manifest import MANIFEST_NAME


@pytest.fixture
def dataset(write_images, tmp_path):
    names = {0: "zero/2020/a.png", 1: "zero/b.png", 400: "one/c.png", 401: "unlabeled/d.png"}
    return write_images(tmp_path / "dataset", names)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("dataset", "is not empty"),
        ("dataset/zero", "is not empty"),
        (".", "is not empty"),
        ("dataset/zero/b.png", "is a file"),
        ("dataset/zero/sorted", "contains labeled images"),
        ("dataset/zero/2020/new/sorted", "contains labeled images"),
        ("link/sorted", "contains labeled images"),
    ],
)
def test_user_directory_is_refused_before_any_write(
    capture_predict_error, dataset, tmp_path, target, message
):
    (tmp_path / "link").symlink_to(dataset / "one")
    paths = set(tmp_path.rglob("*"))
    options = "--output", tmp_path / "p.csv", "--sort-into", tmp_path / target
    assert message in capture_predict_error(dataset, *options)
    assert set(tmp_path.rglob("*")) == paths


def test_class_directory_of_the_training_data_is_refused(train, capture_error, dataset):
    run = train("data=glyphs", f"data.path={dataset}", "model=dense", "steps=1")
    arguments = run.directory, dataset / "unlabeled", "--sort-into", dataset / "one/sorted"
    assert f"inside {dataset / 'one'}" in capture_error("predict", *arguments)


@pytest.mark.parametrize("target", ["sorted", "empty", "unlabeled/sorted", "outputs/run_sorted"])
def test_directory_beside_the_classes_is_accepted_and_not_read(run_predict, dataset, target):
    (dataset / "empty").mkdir()
    for _ in range(2):
        options = "--output", dataset / target / "p.csv", "--sort-into", dataset / target
        outcome = run_predict(dataset, *options)
        assert outcome.code == 0 and "Sorted 4 images" in outcome.err


def test_symlinked_class_directory_is_refused(capture_predict_error, dataset, tmp_path):
    sort_directory.create_sort_directory(root := tmp_path / "sorted")
    (root / "0").symlink_to(dataset / "zero")
    assert "symbolic link" in capture_predict_error(dataset, "--sort-into", root)


@pytest.mark.parametrize("content", ['{"format_v', "[]", '{"format_version": 2}'])
def test_invalid_manifest_is_refused(capture_predict_error, dataset, tmp_path, content):
    sort_directory.create_sort_directory(root := tmp_path / "sorted")
    (root / MANIFEST_NAME).write_text(content)
    assert "Cannot read the manifest" in capture_predict_error(dataset, "--sort-into", root)
    assert (root / MANIFEST_NAME).read_text() == content


def test_class_directory_names_are_sanitized_and_unique():
    names = make_directory_names(["../up", "a", "A", "unsure", "con", ".."])
    assert names == ["_._up", "a", "A (2)", "unsure (2)", "_con", "__"]


def test_equal_names_are_allocated_with_a_linear_number_of_lookups(monkeypatch):
    lookups = []
    monkeypatch.setattr(sort_directory, "_normalize_name", lambda x: lookups.append(x) or x)
    allocator = NameAllocator(["x (2).png"])
    names = [allocator.acquire_name("x", ".png") for _ in range(1000)]
    assert names == ["x.png", *(f"x ({number}).png" for number in range(3, 1002))]
    assert len(lookups) < 3 * len(names)
