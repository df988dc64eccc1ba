import numpy as np
import pandas as pd
import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.labels import normalize_labels


@pytest.mark.parametrize(
    "missing",
    [
        *(None, -1, -1.0, np.float32("nan"), pd.NA, b"-1", "", " ", "-1", "-1.0", "−1"),
        *("-1.000000000000000000e+00", "-1,0", "(1)", "1-", "NaN", "#N/A", "Unlabeled", "no_label"),
    ],
)
def test_missing_value_spellings_are_unlabeled(missing):
    assert normalize_labels([0, missing, "1"]) == ["0", "", "1"]


@pytest.mark.parametrize(
    "names",
    [["None", "NA", "a", "A"], ["007", "7"], ["1.0", "1.5"], ["4e00", "4e01"], ["(1)", "(2)"]],
)
def test_text_labels_are_unchanged(names):
    assert normalize_labels(names) == names


def test_integer_spellings_are_canonicalized():
    assert normalize_labels(["1.0", "1e+00", "１", 1, 1.0, "007", ""]) == [*"11111", "007", ""]
    assert normalize_labels(["12345678901234567"]) == ["12345678901234567"]


def test_unsigned_wraparound_of_minus_one_is_unlabeled():
    y = np.array([3, 4], np.uint8)
    assert normalize_labels(np.where([True, False], y, np.array(-1).astype(np.uint8))) == ["3", ""]
    assert normalize_labels(np.array([254, 255], np.uint8)) == ["254", "255"]
    assert normalize_labels(np.array([3, 255])) == ["3", "255"]


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([2, None, 0]),
        pd.Series([2, None, 0], dtype="Int64"),
        pd.Series(["2", None, "0"], dtype="category"),
        np.ma.array([2, 1, 0], mask=[0, 1, 0]),
        np.array([[2], [-1], [0]]),
        np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]], float),
        pd.get_dummies(pd.Series(["2", None, "0"])),
    ],
)
def test_missing_values_are_detected_in_every_container_type(values):
    assert normalize_labels(values) == ["2", "", "0"]


def test_multi_hot_rows_are_rejected():
    with pytest.raises(UserError, match="row 1 is not one-hot"):
        normalize_labels(np.array([[0, 1], [1, 1]]))


def test_invalid_utf8_labels_remain_distinct():
    assert normalize_labels(np.array([b"\xe9", b"\xe8", "é".encode()])) == [r"\xe9", r"\xe8", "é"]
