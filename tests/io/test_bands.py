import numpy as np
import pytest
import tifffile
from PIL import Image

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.image_array import to_rgb_image
from ssl_mnist.io.intensity_scale import IntensityScale, estimate_intensity_scale

BANDS = np.random.default_rng(0).integers(1, 255, (6, 24, 24, 13), np.uint8)


def load_images(X, bands=None):
    images = ImageCollection.from_python(X)
    return images.with_scale(estimate_intensity_scale(images, bands))


def write_tiffs(directory, images, **options):
    for index, image in enumerate(images):
        tifffile.imwrite(directory / f"{index}.tif", image, **options)
    return directory


def test_two_stains_are_both_preserved(digits):
    stains = digits.train.images[:40].numpy()
    blank = np.zeros_like(stains[:20])
    one_per_image = np.concatenate(
        [np.stack([stains[:20], blank], 3), np.stack([blank, stains[20:]], 3)]
    )
    for values in BANDS[..., :2], np.stack([stains, stains[::-1]], 3), one_per_image:
        images = load_images(values)
        np.testing.assert_array_equal(images.read_images(), values[..., [0, 1, 0]])
        assert len(images.notes) == 1 and "magenta and green" in images.notes[0]


@pytest.mark.parametrize("tag", ["unassalpha", "assocalpha", "unspecified"])
def test_near_infrared_band_is_not_transparency(tmp_path, tag):
    write_tiffs(tmp_path, BANDS[..., :4], photometric="rgb", extrasamples=[tag])
    for images in (
        load_images(tmp_path),
        ImageCollection.from_python(tmp_path).with_scale(IntensityScale()),
    ):
        np.testing.assert_array_equal(images.read_images(), BANDS[..., :3])
        assert len(images.notes) == 1 and "band 3 is not used" in images.notes[0]
    np.testing.assert_array_equal(
        load_images(tmp_path, [3, 0, 1]).read_images(), BANDS[..., [3, 0, 1]]
    )


def test_reduction_does_not_weight_colors_by_a_data_band(tmp_path):
    values = BANDS[:1, ..., :4].copy()
    values[:, :8, :, 3] = 0
    write_tiffs(tmp_path, values.repeat(44, 1).repeat(44, 2), photometric="rgb")
    (image,) = load_images(tmp_path).read_images()
    np.testing.assert_array_equal(image[::22, ::22], values[0, ..., :3])


@pytest.mark.parametrize("source", ["array", "float array", "tiff", "png"])
def test_real_transparency_is_composited(digits, tmp_path, source):
    alpha = digits.train.images[:8].numpy()
    values = np.stack([np.zeros_like(alpha)] * 3 + [alpha], 3)
    for index, image in enumerate(values):
        Image.fromarray(image).save(tmp_path / f"{index}.{'png' if source == 'png' else 'tif'}")
    X = {"array": values, "float array": values / 255}.get(source, tmp_path)
    for images in load_images(X), ImageCollection.from_python(X).with_scale(IntensityScale()):
        displayed = [np.asarray(to_rgb_image(image))[..., 0] for image in images.read_images()]
        np.testing.assert_allclose(displayed, 255 - alpha, atol=1)
        assert not images.notes


def test_png_alpha_is_transparency_whatever_its_values(tmp_path):
    Image.fromarray(BANDS[0, ..., :4]).save(tmp_path / "a.png")
    np.testing.assert_array_equal(load_images(tmp_path).read_images(), BANDS[:1, ..., :4])


def test_collection_without_a_scale_reads_a_second_band_as_alpha():
    images = ImageCollection.from_array(BANDS[..., :2])
    np.testing.assert_array_equal(images.read_images(), BANDS[..., :2])


@pytest.mark.parametrize("X", [BANDS, BANDS.transpose(0, 3, 1, 2)])
@pytest.mark.parametrize(
    ("bands", "expected"), [(None, [0, 1, 2]), ([3, 2, 1], [3, 2, 1]), ([12], [12])]
)
def test_bands_of_an_array_are_selected(X, bands, expected):
    images = load_images(X, bands)
    np.testing.assert_array_equal(images.read_images(), BANDS[..., expected])
    (note,) = images.with_scale(images.scale).notes
    assert "13 bands" in note and str(expected) in note and "data.bands" in note


def test_three_generic_bands_get_a_note_and_rgb_does_not(tmp_path):
    write_tiffs(tmp_path, BANDS[..., :3], photometric="minisblack", planarconfig="contig")
    assert "[0, 1, 2] are read as red, green and blue" in load_images(tmp_path).notes[0]
    assert not load_images(write_tiffs(tmp_path, BANDS[..., :3], photometric="rgb")).notes


def test_levels_are_estimated_from_the_selected_bands():
    values = BANDS.astype(np.uint16) * np.array([200] + [10] * 12, np.uint16)
    assert load_images(values, [1, 2]).scale.white == 2540


@pytest.mark.parametrize("bands", [[], [13], [-1], [0, 1, 2, 3], [0.5], ["red"], [True], 3, "012"])
def test_invalid_bands_are_rejected(bands):
    with pytest.raises(UserError, match=r"data\.bands=.* from 0 to 12"):
        load_images(BANDS, bands)


def test_bands_of_ordinary_files_are_validated_and_selected(tmp_path):
    Image.fromarray(BANDS[0, ..., :3]).save(tmp_path / "a.png")
    np.testing.assert_array_equal(load_images(tmp_path, [1]).read_images(), BANDS[:1, ..., 1:2])
    with pytest.raises(UserError, match=r"data\.bands=\[3\] .* 3 bands"):
        load_images(tmp_path, [3])


def test_input_with_other_bands_is_rejected_unless_it_is_rgb_or_preprocessed():
    scale, rgb = load_images(BANDS, [3, 2, 1]).scale, BANDS[..., :3]
    with pytest.raises(UserError, match="band count is 3, but the training data's is 13"):
        ImageCollection.from_array(rgb).with_scale(scale).read_images()
    preprocessed = rgb / np.float32(255)
    images = ImageCollection.from_array(preprocessed).with_scale(scale)
    np.testing.assert_array_equal(images.read_images(), preprocessed)
    images = ImageCollection.from_array(rgb).with_scale(load_images(BANDS[..., :4]).scale)
    np.testing.assert_array_equal(images.read_images(), rgb)


def test_digest_covers_unused_bands():
    values = BANDS[[0, 0]]
    values[1, ..., 12] = 0
    assert len(set(load_images(values).compute_digests())) == 2
