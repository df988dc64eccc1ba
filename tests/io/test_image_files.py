import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.image_files import read_samples
from ssl_mnist.io.samples import Alpha

BANDS = np.random.default_rng(0).integers(0, 4096, (24, 40, 13), np.uint16)
RGB, GRAY = np.ascontiguousarray(BANDS[..., :3]), BANDS[..., :1]
BYTES = (BANDS >> 4).astype(np.uint8)
PLANAR = {"photometric": "minisblack", "planarconfig": "separate"}
CONTIGUOUS = {"photometric": "minisblack", "planarconfig": "contig"}


@pytest.mark.parametrize(
    ("expected", "options"),
    [
        (RGB, {"photometric": "rgb"}),
        (RGB, {"photometric": "rgb", "compression": "lzw", "byteorder": ">", "tile": (16, 16)}),
        (RGB, {"photometric": "rgb", "planarconfig": "separate", "bigtiff": True}),
        (RGB, CONTIGUOUS),
        (RGB, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (BYTES[..., :2], {"imagej": True, "metadata": {"axes": "CYX"}}),
        (BYTES[..., :3], PLANAR),
        (BYTES[..., :3], {"photometric": "rgb", "compression": "zstd"}),
        (BANDS, CONTIGUOUS),
        (BANDS, PLANAR),
        (BANDS, {}),
        (BANDS, {"ome": True, "metadata": {"axes": "CYX"}}),
        (RGB.astype(np.float32) / 4096, {"photometric": "rgb"}),
        (GRAY / 4096, {}),
        (GRAY.astype(np.int16) - 1000, {}),
        (GRAY, {"bitspersample": 12}),
    ],
)
def test_all_bands_and_bits_of_a_tiff_are_read(tmp_path, expected, options):
    is_planar = "metadata" in options or options.get("planarconfig") == "separate"
    stored = expected.transpose(2, 0, 1) if is_planar else expected.squeeze()
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    samples = read_samples(tmp_path / "a.tif")
    np.testing.assert_array_equal(samples.values, expected)
    assert (samples.sample_type, samples.alpha) == (expected.dtype.name, Alpha.NO)


@pytest.mark.parametrize("values", [BYTES[..., :1], GRAY])
def test_miniswhite_is_inverted(tmp_path, values):
    tifffile.imwrite(tmp_path / "a.tif", values[..., 0], photometric="miniswhite")
    np.testing.assert_array_equal(read_samples(tmp_path / "a.tif").values, ~values)


def test_overviews_and_masks_are_not_pages(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB, photometric="rgb", metadata=None)
        tiff.write(np.ones((24, 40), bool), photometric="mask", subfiletype=4, metadata=None)
        tiff.write(RGB[::2, ::2], photometric="rgb", subfiletype=1, metadata=None)
    np.testing.assert_array_equal(read_samples(tmp_path / "a.tif").values, RGB)


@pytest.mark.parametrize("options", [{}, {"imagej": True, "metadata": {"axes": "ZYX"}}])
def test_stack_is_not_read_as_bands(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", BANDS.transpose(2, 0, 1), **options)
    with pytest.raises(UserError, match="13 pages"):
        read_samples(tmp_path / "a.tif")


def test_pages_of_different_sizes_are_rejected(tmp_path):
    for values in GRAY, GRAY[:9]:
        tifffile.imwrite(tmp_path / "a.tif", values[..., 0], append=True)
    with pytest.raises(UserError, match="2 pages"):
        read_samples(tmp_path / "a.tif")


def test_truncated_tiff_is_named(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", RGB, photometric="rgb")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"Cannot read .*a\.tif"):
        read_samples(path)


def test_deep_tiff_is_oriented_and_reduced(tmp_path):
    values = RGB.repeat(44, 0).repeat(44, 1)
    orientation = (274, "H", 1, 6)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", extratags=[orientation])
    expected = np.rot90(values[::2, ::2], -1)
    np.testing.assert_array_equal(read_samples(tmp_path / "a.tif").values, expected)


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("a.png", imagecodecs.png_encode),
        ("a.jp2", lambda values: imagecodecs.jpeg2k_encode(values, bitspersample=16)),
        ("a.ppm", lambda values: b"P6\n# c\n40 24\n65535\n" + values.astype(">u2").tobytes()),
    ],
)
def test_16_bit_color_keeps_its_low_byte(tmp_path, name, encode):
    (tmp_path / name).write_bytes(encode(RGB))
    samples = read_samples(tmp_path / name)
    np.testing.assert_array_equal(samples.values, RGB)
    assert samples.sample_type == "uint16"


@pytest.mark.parametrize("band_count", [2, 4])
def test_alpha_of_a_16_bit_png_is_transparency(tmp_path, band_count):
    values = np.ascontiguousarray(BANDS[..., :band_count])
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    samples = read_samples(tmp_path / "a.png")
    np.testing.assert_array_equal(samples.values, values)
    assert samples.alpha is Alpha.YES


def test_heic_in_a_directory_is_listed_and_read_upright(tmp_path):
    image = Image.new("RGB", (64, 32), (200, 30, 30))
    image.paste((30, 30, 200), (32, 0, 64, 32))
    image.getexif()[274] = 6
    (tmp_path / "river").mkdir()
    heif = pillow_heif.from_bytes("RGB", image.size, image.tobytes())
    heif.save(tmp_path / "river/IMG_1.HEIC", quality=95, exif=image.getexif().tobytes())
    images = ImageCollection.from_directory(tmp_path)[0]
    (decoded,) = images.read_images()
    assert images.labels == ["river"] and decoded.shape == (64, 32, 3)
    np.testing.assert_allclose(decoded[[8, 56], 16], [(200, 30, 30), (30, 30, 200)], atol=6)


def test_108_megapixel_jpeg_is_decoded_at_a_reduced_size(tmp_path, monkeypatch):
    Image.new("L", (12000, 9000), 90).save(path := tmp_path / "a.jpg")
    values = read_samples(path).values
    assert values.shape == (563, 750, 1) and (values == 90).all()
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 50_000_000)
    with pytest.raises(UserError, match="limit of 100,000,000 pixels"):
        read_samples(path)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_jpeg_without_its_end_marker_is_read_and_a_shorter_one_is_not(tmp_path, options):
    Image.fromarray(BYTES[..., :3]).save(buffer := io.BytesIO(), "JPEG", **options)
    content, path = buffer.getvalue(), tmp_path / "a.jpg"
    for length in -1, -2:
        path.write_bytes(content[:length])
        np.testing.assert_array_equal(read_samples(path).values, Image.open(buffer))
    restart_offset = content.rfind(b"\xff\xd2") if "restart_marker_blocks" in options else -50
    for length in -22, restart_offset:
        path.write_bytes(content[:length])
        with pytest.raises(UserError, match="truncated"):
            read_samples(path)
