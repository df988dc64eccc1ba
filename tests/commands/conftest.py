import csv
import io
import json
from functools import partial

import numpy as np
import pytest


@pytest.fixture(scope="session")
def labeled_npz(digits, tmp_path_factory):
    """The 1,000 test digits with their labels."""
    path = tmp_path_factory.mktemp("npz") / "test.npz"
    np.savez(path, images=digits.test.images.numpy(), labels=digits.test.labels.numpy())
    return path


@pytest.fixture(scope="session")
def parse_csv():
    return lambda text: list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="session")
def run_predict(run_command, trained_run):
    """Call `ssl-mnist predict` with the shared run."""
    return partial(run_command, "predict", trained_run.directory)


@pytest.fixture(scope="session")
def capture_predict_error(capture_error, trained_run):
    """Call `ssl-mnist predict` with the shared run, and return its error message."""
    return partial(capture_error, "predict", trained_run.directory)


@pytest.fixture
def write_label_file(tmp_path):
    """Write `{file: label}` as a CSV file, and return its path."""

    def write_rows(labels, name="labels.csv"):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows([("file", "label"), *labels.items()])
        return tmp_path / name

    return write_rows


@pytest.fixture(scope="session")
def labeled_indices(trained_run):
    """The indices of the training digits whose labels the shared run was trained on."""
    return json.loads((trained_run.directory / "labeled_indices.json").read_text())
