import gzip
import struct

import numpy as np
import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.inputs import open_collection, open_inputs, open_splits

X = np.random.default_rng(0).integers(0, 256, (4, 8, 8), np.uint8)
Y = np.array([2, 0, 1, 0])


def test_label_file_applies_across_splits(write_directory, tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\n1,a\n2,b\n")
    train, _, test = open_splits(
        write_directory("train/1.png", "test/2.png"), tmp_path / "labels.csv"
    )
    assert (train.labels, test.labels) == (["a"], ["b"])


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": X, "labels": Y},
        {"X": X.reshape(4, -1) / 255, "y": Y.astype(float)},
        {"x": X[:, None], "Y": np.eye(3)[Y]},
        {"train_images": np.stack([X] * 3, -1), "train_labels": Y[:, None].astype(str)},
        {"arr_0": X, "arr_1": Y},
    ],
)
def test_npz_layouts_are_equivalent(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    images = open_collection(tmp_path / "a.npz")
    assert images.labels == list("2010")
    np.testing.assert_allclose(
        np.array(images.read_images())[..., 0] * (255 if "X" in arrays else 1), X, atol=1e-4
    )


def test_keras_npz_has_splits(tmp_path):
    np.savez(path := tmp_path / "a.npz", x_train=X, y_train=Y, x_test=X[:1], y_test=Y[:1])
    train, val, test = open_splits(path)
    assert (len(train), val, test.labels, len(open_collection(path))) == (4, None, ["2"], 4)


def test_idx_and_npy_images_accept_a_separate_label_file(tmp_path):
    (tmp_path / "x.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 4, 8, 8) + X.tobytes()))
    (tmp_path / "y").write_bytes(struct.pack(">2I", 0x801, 4) + bytes(Y.tolist()))
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    for images, labels in ("x.gz", "y"), ("x.npy", "y.npy"):
        train = open_splits(tmp_path / images, tmp_path / labels).train
        assert train.labels == list("2010")
        np.testing.assert_array_equal(train.read_images(), X[..., None])


def test_multiple_inputs_qualify_names_with_their_paths(write_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_directory("a/1.png")
    np.savez("x.npz", images=X[:1], labels=["b"])
    images, failures = open_inputs(["images", "gone.npz", "x.npz", "images/a/1.png"])
    assert images.names == ["images/a/1.png", "x.npz:0", "images/a/1.png"]
    assert images.labels == ["a", "b", ""] and len(images.read_images()) == 3
    assert [failure.split()[0] for failure in failures] == ["gone.npz"]
    assert open_inputs(["images/a/1.png"])[0].names == ["images/a/1.png"]
    assert next(open_collection(["x.npz", "x.npz"]).iterate_chunks()).images.shape == (2, 8, 8, 1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": np.full((3, 8, 8), np.nan)}, "NaN"),
        ({"images": np.array([None])}, "pickled"),
        ({"images": np.zeros((0, 8, 8))}, "empty"),
        ({"images": np.zeros((3, 8, 8)), "labels": np.zeros(2)}, "for 3 images"),
        ({"pixels": np.zeros(3)}, "no array named images"),
    ],
)
def test_invalid_array_error_names_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(UserError, match=message):
        open_collection(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tar.gz", gzip.compress(b"images/"), "an archive"),
        ("a.csv.gz", gzip.compress(b"1," * 99)[:-9], "truncated gzip"),
        ("a.pkl", b"\x80\x04", "could run code"),
        ("a.npy", b"\x80\x04", "damaged, pickled"),
        ("a.npz", b"PK", "damaged, pickled"),
        ("a-ubyte", struct.pack(">4I", 0x803, 4, 8, 8), "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_file_error_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        open_collection(tmp_path / name)
