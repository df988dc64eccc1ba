import dataclasses
import hashlib
import json
import pickle

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageFile
from sklearn.datasets import load_digits

from ssl_mnist.base.images import ImageFormat
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.image_array import to_rgb_image
from ssl_mnist.io.intensity_scale import IntensityScale, estimate_intensity_scale
from ssl_mnist.preprocessing.normalization import RawInput, normalize_images

# Bright and dim images that together span 0 to 255.
BYTES = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), np.uint8)
BYTES[6:] //= 3
WORDS, UNIT = BYTES.astype(np.uint16), BYTES / 255
ENCODINGS = {
    "uint8": BYTES,
    "int64": BYTES.astype(np.int64),
    "float 0..255": BYTES.astype(np.float32),
    "float 0..1": UNIT,
    "float -1..1": 2 * UNIT - 1,
    "standardized": (UNIT - 0.1307) / 0.3081,
    "reflectance": UNIT * 0.2837,
    "kelvin": 280 + UNIT * 30.7,
    "10 bits": WORDS * 4,
    "12 bits": WORDS * 16,
    "16 bits": WORDS * 257,
    "odd gain": WORDS * 11,
    "offset": WORDS * 8 + 29000,
    "int16": BYTES.astype(np.int16) * 9 - 1000,
}


def estimate_scale(X, bands=None):
    return estimate_intensity_scale(ImageCollection.from_python(X), bands)


def read_floats(X, scale):
    images = np.array(ImageCollection.from_python(X).with_scale(scale).read_images())
    return images / 255 if images.dtype == np.uint8 else images


def write_tiffs(directory, images, **options):
    paths = [directory / f"{index}.tif" for index in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        tifffile.imwrite(path, image, photometric="rgb", **options)
    return paths


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_the_8_bit_pixels_alone_and_in_a_batch(tmp_path, name):
    for X in ENCODINGS[name], write_tiffs(tmp_path, ENCODINGS[name]):
        scale = estimate_scale(X)
        images = read_floats(X, scale)
        np.testing.assert_allclose(images, UNIT, atol=1e-5)
        np.testing.assert_array_equal(read_floats(X[7:8], scale), images[7:8])


@pytest.mark.parametrize("name", ENCODINGS)
def test_preprocessed_floats_are_accepted_by_every_scale(name):
    preprocessed = (BYTES / np.float32(255)).transpose(0, 3, 1, 2)
    images = read_floats(preprocessed, estimate_scale(ENCODINGS[name]))
    np.testing.assert_allclose(images, UNIT, atol=1e-6)


@pytest.mark.parametrize("trained", ["uint8", "int64", "float 0..255", "float 0..1"])
@pytest.mark.parametrize("name", ["uint8", "int64", "float 0..255", "float 0..1", "16 bits"])
def test_standard_ranges_are_converted_to_each_other(trained, name):
    images = read_floats(ENCODINGS[name], estimate_scale(ENCODINGS[trained]))
    np.testing.assert_allclose(images, UNIT, atol=1e-6)


@pytest.mark.parametrize("trained", ["10 bits", "12 bits", "16 bits", "float -1..1"])
def test_8_bit_input_is_converted_to_a_full_range(trained):
    np.testing.assert_allclose(
        read_floats(BYTES, estimate_scale(ENCODINGS[trained])), UNIT, atol=1e-6
    )


@pytest.mark.parametrize("name", ["12 bits", "odd gain", "offset", "int16"])
@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_cast_samples_keep_their_units(name, dtype):
    images = read_floats(ENCODINGS[name].astype(dtype), estimate_scale(ENCODINGS[name]))
    np.testing.assert_allclose(images, UNIT, atol=1e-5)


@pytest.mark.parametrize(
    ("trained", "X"),
    [
        ("uint8", ENCODINGS["12 bits"]),
        ("uint8", ENCODINGS["12 bits"].astype(float)),
        ("uint8", ENCODINGS["float -1..1"]),
        ("uint8", ENCODINGS["int16"]),
        ("float 0..1", ENCODINGS["float -1..1"]),
        ("float 0..1", ENCODINGS["12 bits"]),
        ("odd gain", BYTES),
        ("reflectance", BYTES),
        ("reflectance", ENCODINGS["odd gain"]),
        ("kelvin", ENCODINGS["float 0..255"] / 2),
        ("12 bits", BYTES >> 4),
        ("12 bits", ENCODINGS["12 bits"] / 65535),
        ("12 bits", ENCODINGS["16 bits"][:6]),
    ],
)
def test_ambiguous_input_fails_and_names_both_sample_types(trained, X):
    scale = estimate_scale(ENCODINGS[trained])
    (chunk,) = ImageCollection.from_array(X).with_scale(scale).iterate_chunks()
    assert not chunk.indices and not len(chunk.images) and len(chunk.failures) == len(X)
    assert f"image 0. Its samples are {X.dtype} from" in chunk.failures[0]
    assert f"training data's are {ENCODINGS[trained].dtype} from" in chunk.failures[0]


def test_failure_of_one_image_keeps_the_indices_of_the_others(tmp_path):
    values = np.stack([WORDS[0] * 257, WORDS[1] * 16, WORDS[2] * 257])
    for X in values, write_tiffs(tmp_path, values):
        (chunk,) = ImageCollection.from_python(X).with_scale(IntensityScale()).iterate_chunks()
        assert chunk.indices == [0, 2] and len(chunk.failures) == 1
        np.testing.assert_allclose(chunk.images, UNIT[[0, 2]], atol=1e-6)
    assert "1.tif" in chunk.failures[0]


def test_scikit_learn_digits_are_accepted_in_every_documented_form():
    X = load_digits().images[:300, ..., None]
    scale = estimate_scale(X)
    assert (scale.black, scale.white, scale.is_plain) == (0, 16, True)
    levels = np.rint(X / 16 * 255)
    for values in (
        X,
        X.astype(np.uint8),
        X.astype(int),
        X / 16,
        levels / 255,
        levels,
        levels.astype(np.uint8),
    ):
        np.testing.assert_allclose(read_floats(values, scale), X / 16, atol=0.5 / 255 + 1e-6)
    np.testing.assert_allclose(read_floats(X[:1] // 15, scale), X[:1] // 15 / 16)


@pytest.mark.parametrize("std", [0.01, 1, 1000])
def test_signed_data_is_never_rejected_by_its_own_scale(std):
    X = np.random.default_rng(0).normal(0, std, (1000, 3, 3, 1))
    images = read_floats(X, estimate_scale(X))
    assert np.corrcoef(images.ravel(), X.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("value", [0, 0.3, 7, -2])
def test_constant_data_has_a_valid_scale(value):
    X = np.full((3, 8, 8), value)
    scale = estimate_scale(X)
    assert scale.white > scale.black and np.isfinite(read_floats(X, scale)).all()


def test_hot_pixels_and_an_outlier_image_do_not_affect_the_scale():
    X = np.tile(ENCODINGS["12 bits"], (5, 1, 1, 1))
    X[:, 0, 0, 0], X[3, :8] = 65535, 60000
    scale = estimate_scale(X)
    assert (scale.black, scale.white) == (0, 4080)
    assert read_floats(X, scale).max() == 1


@pytest.mark.parametrize(
    ("name", "nodata", "is_declared"),
    [
        ("float 0..1", -9999, True),
        ("float 0..1", -1, True),
        ("float 0..1", np.nan, False),
        ("reflectance", -9999, False),
        ("reflectance", np.finfo(float).min, False),
        ("int16", -32768, False),
        ("12 bits", 65535, True),
    ],
)
def test_nodata_is_masked(tmp_path, name, nodata, is_declared):
    values, expected = ENCODINGS[name].copy(), UNIT.copy()
    values[:, :2] = values[0, :20] = nodata
    expected[:, :2], expected[0, :20] = UNIT[:, 2:].mean((1, 2), keepdims=True), 0
    tags = [(42113, "s", 0, str(nodata))] if is_declared else []
    paths = write_tiffs(tmp_path, values, extratags=tags)
    for X in [paths] if is_declared else [paths, values]:
        np.testing.assert_allclose(read_floats(X, estimate_scale(X)), expected, atol=1e-5)


@pytest.mark.parametrize("nodata", [-9999, np.nan])
def test_nodata_is_black_without_a_scale(tmp_path, nodata):
    values, expected = UNIT[:1].copy(), UNIT[:1].copy()
    values[:, :2, :2], expected[:, :2, :2] = nodata, 0
    paths = write_tiffs(tmp_path, values, extratags=[(42113, "s", 0, str(nodata))])
    np.testing.assert_allclose(read_floats(paths, None), expected, atol=1e-6)


def test_8_bit_files_are_recognized_without_decoding(tmp_path, monkeypatch):
    for index, suffix in enumerate(["jpg", "png", "tif"]):
        Image.fromarray(BYTES[index]).save(tmp_path / f"a.{suffix}")
    loaded_images = []
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: loaded_images.append(image))
    assert estimate_scale(tmp_path) == IntensityScale() and not loaded_images


def test_estimate_skips_unreadable_files_and_follows_the_majority(tmp_path):
    paths = write_tiffs(tmp_path, [*ENCODINGS["12 bits"], BYTES[0]])
    (tmp_path / "broken.png").write_text("text")
    unreadable = [tmp_path / "broken.png", tmp_path / "missing.tif"] * 50
    assert estimate_scale(paths + unreadable) == IntensityScale("uint16", 0, 4080)
    assert estimate_scale(unreadable) == IntensityScale()


def test_estimate_is_deterministic():
    X = np.random.default_rng(0).gamma(2, 100, (2000, 4, 4))
    assert estimate_scale(X) == estimate_scale(X.copy())


def test_scale_round_trips_through_json():
    scale = estimate_scale(ENCODINGS["reflectance"], np.array([2, 0]))
    restored = IntensityScale(**json.loads(json.dumps(dataclasses.asdict(scale))))
    assert restored == scale and hash(restored) == hash(scale) and scale.bands == (2, 0)


def test_scale_survives_subsets_concatenation_and_pickling():
    X = ENCODINGS["12 bits"]
    images = ImageCollection.from_array(X).with_scale(estimate_scale(X))
    parts = [images.take_subset([7]), images.take_subset([0])]
    merged = pickle.loads(pickle.dumps(ImageCollection.concatenate_collections(parts)))
    assert merged.scale == images.scale
    displayed = [to_rgb_image(image) for image in merged.read_images()]
    np.testing.assert_array_equal(displayed, BYTES[[7, 0]])
    with pytest.raises(ValueError, match="different scales"):
        ImageCollection.concatenate_collections([images, images.with_scale(IntensityScale())])


def test_digests_and_content_keys_do_not_depend_on_the_scale(tmp_path):
    gray = ENCODINGS["12 bits"][0, ..., 0]
    tifffile.imwrite(tmp_path / "a.tif", gray, extratags=[(42113, "s", 0, str(gray[0, 0]))])
    images = ImageCollection.from_python([tmp_path / "a.tif", gray])
    expected = hashlib.sha256(b"32x32 " + gray.astype("<u2").tobytes()).digest()[:8]
    for scale in None, IntensityScale(), IntensityScale("uint16", 100, 4080):
        assert images.with_scale(scale).compute_digests().tobytes() == expected * 2
        assert images.with_scale(scale).compute_content_keys() == images.compute_content_keys()


@pytest.mark.parametrize("name", ["uint8", "12 bits", "kelvin"])
@pytest.mark.parametrize("bands", [None, [2, 0], [1]])
def test_apply_equals_the_collection(name, bands):
    X = ENCODINGS[name]
    scale = estimate_scale(X, bands)
    expected = np.array(ImageCollection.from_array(X).with_scale(scale).read_images())
    np.testing.assert_allclose(scale.apply(torch.from_numpy(X)), expected, atol=1e-5)


class ScaledInput(RawInput):
    def __init__(self, scale, image_format):
        super().__init__(image_format)
        self.scale = scale

    def forward(self, image):
        return super().forward(self.scale.apply(image))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("bands", "normalization"), [([3, 2, 1], "exact"), ([1], "resize")])
def test_onnx_applies_the_scale(bands, normalization):
    onnxruntime = pytest.importorskip("onnxruntime")
    X = np.concatenate([ENCODINGS["odd gain"]] * 2, 3).astype(np.float32)
    X[0, :2], X[1, :20] = np.nan, -9999
    scale, image_format = estimate_scale(X, bands), ImageFormat(len(bands), 20, 20, normalization)
    program = torch.onnx.export(
        ScaledInput(scale, image_format).eval(),
        (torch.zeros(45, 67, scale.input_band_count),),
        input_names=["image"],
        dynamic_shapes=({0: "H", 1: "W"},),
        optimize=False,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    images = ImageCollection.from_array(X).with_scale(scale).read_images()
    result = np.concatenate([session.run(None, {"image": image})[0] for image in X])
    assert np.abs(result * 255 - normalize_images(images, image_format).numpy()).mean() < 0.5
