import gzip

import numpy as np
import pandas as pd
import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.pixel_table import read_pixel_table

X = np.pad(np.random.default_rng(0).integers(0, 256, (24, 21)), [(0, 0), (2, 2)])
Y = np.arange(24) % 4 - 1
LABELS = [str(label) for label in Y]
PIXELS = pd.DataFrame(X)
KAGGLE = pd.concat([pd.Series(Y, name="Label"), PIXELS.add_prefix("pixel")], axis=1)


def write_and_read(write, path):
    if isinstance(content := write(path), bytes):
        path.write_bytes(content)
    return read_pixel_table(path)


@pytest.mark.parametrize(
    "write",
    [
        PIXELS.to_csv,
        lambda path: PIXELS.to_csv(path, index=False),
        lambda path: PIXELS.to_csv(path, header=False),
        lambda path: PIXELS.to_csv(path, header=False, index=False),
        lambda path: PIXELS.add_prefix("V").assign(usage="test").to_csv(path),
        lambda path: np.savetxt(path, X),
        lambda path: np.savetxt(path, X, fmt="%4d", header="digits"),
    ],
)
def test_table_without_labels_is_read(tmp_path, write):
    table = write_and_read(write, tmp_path / "a.csv")
    np.testing.assert_array_equal(table.images, X)
    assert table.labels is None


@pytest.mark.parametrize(
    "write",
    [
        KAGGLE.to_csv,
        lambda path: KAGGLE.to_csv(path, header=False),
        lambda path: KAGGLE.to_csv(path, header=False, index=False),
        lambda path: KAGGLE.astype(float).to_csv(path, sep=";", decimal=","),
        lambda path: KAGGLE.sort_index(axis=1).assign(note="a, b").to_csv(path, index=False),
        lambda path: PIXELS.assign(target=Y).to_csv(path),
        lambda path: PIXELS.assign(**{"class": Y}).to_csv(path, sep="\t", index=False),
        lambda path: pd.DataFrame(np.c_[Y, X]).to_csv(path),
        lambda path: np.savetxt(path, np.c_[Y, X]),
        lambda path: np.savetxt(path, np.c_[X, Y], delimiter=","),
        lambda path: gzip.compress(KAGGLE.to_csv().encode()),
        lambda path: f"Digits\n\n{KAGGLE.to_csv(sep=';')};;;\n".encode("utf-16"),
    ],
)
def test_table_with_labels_is_read(tmp_path, write):
    table = write_and_read(write, tmp_path / "a.csv")
    np.testing.assert_array_equal(table.images, X)
    assert [str(int(float(label.replace(",", ".")))) for label in table.labels] == LABELS


def test_label_column_of_photographs_is_detected_first_or_last(tmp_path):
    smooth = X[:, 2:3] // 2 + X // 20
    for columns in np.c_[Y, smooth], np.c_[smooth, Y]:
        table = write_and_read(
            lambda path, rows=columns: np.savetxt(path, rows, "%d"), tmp_path / "a"
        )
        np.testing.assert_array_equal(table.images, smooth)
        assert table.labels == LABELS and "is used as the label" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KAGGLE.to_csv(index=False) + "Total" + ",9" * 25, "is a total"),
        (KAGGLE.to_csv(index=False) + "1" + ",9" * 26, "Line 26 .* 27 cells"),
        (KAGGLE.to_csv(index=False) + "1,x" + ",9" * 24, "Line 26 .* column 2 contains 'x'"),
        (KAGGLE.iloc[:, :-1].to_csv(), "24 pixel columns"),
        (KAGGLE[:0].to_csv(), "no images"),
        ("file,label\n1.png,a\n", "give it as the label file"),
    ],
    ids=range(6),
)
def test_invalid_table_error_names_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        write_and_read(lambda path: text.encode(), tmp_path / "a.csv")
