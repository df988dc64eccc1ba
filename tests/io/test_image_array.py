import numpy as np
import pytest
from PIL import Image, ImageOps

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.image_array import ImageArray, to_rgb_image

COLOR = np.random.default_rng(0).integers(0, 200, (20, 40, 3), np.uint8)
GRAY = COLOR[..., 0]


def read_image(path):
    return ImageArray.from_image(path).read_images()[0]


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "ppm", "tga", "pcx", "sgi"])
def test_color_and_brightness_are_preserved(tmp_path, suffix):
    Image.fromarray(COLOR).save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(read_image(path), COLOR, strict=True)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_16_bit_file_without_a_scale_is_decoded_and_displayed_dark(tmp_path, suffix):
    Image.fromarray(GRAY.astype(np.uint16)).save(path := tmp_path / f"a.{suffix}")
    image = read_image(path)
    np.testing.assert_allclose(image[..., 0], GRAY / 65535, rtol=1e-6)
    assert np.asarray(to_rgb_image(image)).max() == 1


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, suffix, orientation):
    image = Image.fromarray(GRAY)
    image.getexif()[274] = orientation
    image.save(path := tmp_path / f"a.{suffix}", exif=image.getexif())
    np.testing.assert_array_equal(read_image(path)[..., 0], ImageOps.exif_transpose(image))


def test_malformed_exif_tag_is_ignored(tmp_path):
    orientation_tag = b"\x12\x01\x03\x00\x01\0\0\0\x06\0\0\0"
    ascii_resolution_tag = b"\x1a\x01\x02\x00\x03\0\0\x0072\0\0"
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation_tag + ascii_resolution_tag + b"\0\0\0\0"
    Image.fromarray(GRAY).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").shape == (40, 20, 1)


def test_large_image_is_reduced(tmp_path):
    Image.new("RGB", (2048, 1024)).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").shape == (512, 1024, 3)


def write_pages(path):
    Image.fromarray(GRAY).save(path, save_all=True, append_images=[Image.fromarray(~GRAY)])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.tif", write_pages, "2 pages"),
        ("a.gif", write_pages, "2 pages or frames"),
        ("a.tif", Image.new("F", (8, 8), float("nan")).save, "NaN"),
        ("a.png", lambda path: Image.new("1", (9000, 9000)).save(path), "limit"),
        ("a.jpg", lambda path: path.write_bytes(b"\0\0\0\x18ftypheic" + bytes(64)), "Invalid"),
        ("a.png", lambda path: path.write_text("%!PS-Adobe-3.0 EPSF-3.0\n"), "not an image"),
        ("a.png", lambda path: path.touch(), "empty"),
        ("a.png", lambda path: None, "No such file"),
    ],
)
def test_read_error_names_the_file_and_the_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        read_image(tmp_path / name)


@pytest.mark.parametrize(
    "encode",
    [lambda x: x, lambda x: x * 255, lambda x: x * 65535, lambda x: 2 * x - 1, lambda x: x * 1.1],
)
def test_array_has_one_scale_for_all_images(encode):
    images = np.stack([np.eye(4), np.eye(4) / 5])
    decoded = ImageArray.from_array(encode(images), "X").read_images()
    assert decoded.dtype == np.float32
    np.testing.assert_allclose(decoded[..., 0], images, atol=1e-6)


@pytest.mark.parametrize(("ink", "background"), [(0, 255), (255, 0)])
def test_ink_on_transparency_is_displayed_on_the_opposite_background(ink, background):
    image = np.stack([np.full((4, 4), ink), np.eye(4) * 255], -1).astype(np.uint8)
    displayed = to_rgb_image(image)
    assert (displayed.getpixel((0, 0)), displayed.getpixel((1, 0))) == (
        (ink,) * 3,
        (background,) * 3,
    )
