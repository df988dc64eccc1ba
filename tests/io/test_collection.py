import hashlib
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection

COLOR = np.random.default_rng(0).integers(0, 256, (5, 28, 28, 3), np.uint8)
GRAY = COLOR[..., :1]


@pytest.fixture
def paths(tmp_path):
    for index, image in enumerate(COLOR):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    return sorted(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (GRAY[..., 0], GRAY),
        (GRAY.reshape(5, -1), GRAY),
        (pd.DataFrame(GRAY.reshape(5, -1)), GRAY),
        (GRAY.transpose(0, 3, 1, 2), GRAY),
        (COLOR.transpose(0, 3, 1, 2), COLOR),
        (list(COLOR), COLOR),
        ([Image.fromarray(image) for image in COLOR], COLOR),
        (Image.fromarray(COLOR[0]), COLOR[:1]),
    ],
)
def test_python_inputs_decode_to_the_same_images(X, expected):
    np.testing.assert_array_equal(
        ImageCollection.from_python(X).read_images(), expected, strict=True
    )


def test_paths_directories_and_mixed_sizes_are_read(paths):
    tables = pd.Series(map(str, paths)), pd.DataFrame({"file": map(str, paths)}), np.array(paths)
    for X in paths, *tables, pd.DataFrame(paths), iter(paths), paths[0].parent:
        np.testing.assert_array_equal(ImageCollection.from_python(X).read_images(), COLOR)
    mixed = ImageCollection.from_python(
        [paths[0], COLOR[0, :9], GRAY[0, :, :7, 0]], ["a", None, "b"]
    )
    assert [image.shape for image in mixed.read_images()] == [(28, 28, 3), (9, 28, 3), (28, 7, 1)]
    assert mixed.labels == ["a", "", "b"]
    assert [mixed.get_path(index) for index in range(2)] == [paths[0], None]


@pytest.mark.parametrize("shape", [(28, 28), (64, 64), (28, 28, 3), (28, 28, 1), (784,)])
def test_single_image_without_batch_axis_is_rejected(shape):
    with pytest.raises(UserError, match="batch axis"):
        ImageCollection.from_python(np.zeros(shape))


def test_glob_of_paths_is_read(paths):
    images = ImageCollection.from_python(paths[0].parent.glob("*.png"))
    order = [paths.index(images.get_path(index)) for index in range(5)]
    np.testing.assert_array_equal(images.read_images(), COLOR[order])


def test_labels_or_is_batch_disambiguate_a_square_array():
    assert len(ImageCollection.from_python(np.zeros((64, 64)), np.zeros(64))) == 64
    assert len(ImageCollection.from_python(np.zeros((64, 64)), is_batch=True)) == 64
    with pytest.raises(UserError, match="flattened squares"):
        ImageCollection.from_python(np.zeros((5, 30)))


def test_chunks_of_an_array_are_arrays():
    chunks = list(
        ImageCollection.from_array(np.zeros((1200, 8, 8), np.uint8)).iterate_chunks(range(1, 1200))
    )
    assert [chunk.images.shape for chunk in chunks] == [(n, 8, 8, 1) for n in (500, 500, 199)]
    assert [index for chunk in chunks for index in chunk.indices] == list(range(1, 1200))


def test_chunk_size_is_bounded_by_pixel_count(tmp_path):
    Image.new("RGB", (1000, 1000)).save(tmp_path / "a.bmp")
    chunks = ImageCollection.from_files([tmp_path / "a.bmp"] * 15).iterate_chunks()
    assert [len(chunk.images) for chunk in chunks] == [12, 3]


def test_unreadable_files_are_reported_and_the_others_decoded(paths):
    paths[1].write_bytes(paths[1].read_bytes()[:60])
    paths[4].unlink()
    images = ImageCollection.from_files(paths)
    (chunk,) = images.iterate_chunks()
    assert chunk.indices == [0, 2, 3]
    np.testing.assert_array_equal(chunk.images, COLOR[chunk.indices])
    assert len(chunk.failures) == 2 and len(images.compute_content_keys()) == 5
    with pytest.raises(UserError, match=r"(?s)1\.png.*4\.png.*and 2 more"):
        images.read_images([1, 4] * 11)


def test_digest_is_equal_for_lossless_encodings():
    gray, opaque = GRAY[0], np.full_like(GRAY[0], 255)
    encodings = [gray, gray / 255, gray.astype(np.uint16) * 257, gray.repeat(3, 2)]
    encodings += [np.dstack([gray, opaque]), np.dstack([gray, gray, gray, opaque])]
    assert len(set(ImageCollection.from_python(encodings).compute_digests())) == 1
    others = [gray, gray // 2, gray.reshape(14, 56, 1), COLOR[0], COLOR[0, ..., ::-1]]
    assert len(set(ImageCollection.from_python(others).compute_digests())) == 5


def test_digest_is_the_hash_that_runs_store():
    levels = np.array([0, 20, 40, 100], "<u2") * 257
    expected = hashlib.sha256(b"2x2 " + levels.tobytes()).digest()[:8]
    digests = ImageCollection.from_array(np.array([[0, 20, 40, 100]])).compute_digests()
    assert digests.tolist() == [int.from_bytes(expected, "little", signed=True)]


def test_content_key_depends_on_content_and_levels(paths):
    paths[1].write_bytes(paths[0].read_bytes())
    first, copy, other = ImageCollection.from_files(paths).compute_content_keys([0, 1, 2])
    assert first == copy != other and len(first) == 16
    ones = np.ones((1, 4, 4))
    alone, with_brighter = (
        ImageCollection.from_array(x) for x in (ones, np.vstack([ones, ones * 200]))
    )
    assert alone.compute_content_keys([0]) != with_brighter.compute_content_keys([0])


def test_pickled_subset_keeps_names_labels_and_levels():
    images = ImageCollection.from_array(np.array([[255.0] * 4, [1.0] * 4]), ["a", "b"])
    subset = pickle.loads(pickle.dumps(images.take_subset([1])))
    assert (subset.names, subset.labels) == (["1"], ["b"])
    np.testing.assert_allclose(subset.read_images(), 1 / 255)


def test_reading_images_imports_no_slow_module(paths):
    script = (
        "import sys; from ssl_mnist.io.inputs import open_inputs;"
        "from ssl_mnist.io.intensity_scale import estimate_intensity_scale;"
        "images = open_inputs(sys.argv[1:])[0];"
        "images.with_scale(estimate_intensity_scale(images)).read_images();"
        "SLOW = {'torch', 'pandas', 'openpyxl', 'bs4', 'tifffile', 'imagecodecs', 'pillow_heif'};"
        "sys.exit(' '.join(SLOW & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script, paths[0].parent], check=True)
