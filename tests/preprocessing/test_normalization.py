import importlib.util
import io
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.preprocessing.intensity import to_gray_levels
from ssl_mnist.preprocessing.normalization import RawInput, normalize_images

GLYPH, PAPER = ImageFormat(1, 28, 28, "glyph"), ImageFormat(1, 28, 28, "paper")
RESIZE, CONTRAST = ImageFormat(1, 28, 28, "resize"), ImageFormat(1, 32, 20, "contrast")
COLOR, EXACT = ImageFormat(3, 32, 32, "color"), ImageFormat(3, 84, 84, "exact")


def with_formats(*formats):
    return pytest.mark.parametrize("image_format", formats, ids=lambda value: value.normalization)


with_all_formats = with_formats(GLYPH, PAPER, RESIZE, CONTRAST, COLOR, EXACT)


@pytest.fixture(scope="module")
def paper_benchmark():
    path = Path(__file__).parents[2] / "benchmarks/paper.py"
    spec = importlib.util.spec_from_file_location("paper", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def compute_similarity(actual, expected):
    return torch.cosine_similarity(actual.flatten(1).float(), expected.flatten(1).float())


def decode_image(file):
    return np.array(Image.open(io.BytesIO(file)).convert("RGB"))


def render_on_paper(digit):
    """Render a digit dark, enlarged 5 times and off center, under a brightness gradient of 2:1."""
    ink = np.zeros((200, 300))
    ink[50:190, 20:160] = np.asarray(Image.fromarray(digit).resize((140, 140))) / 255
    return (np.linspace(250, 125, 300) * (1 - 0.8 * ink)).astype(np.uint8)


def draw_page(strokes, lines=()):
    """Draw pen strokes and thinner ruled lines on a 100×100 page."""
    page = Image.new("L", (100, 100), 235)
    for paths, width in (lines, 2), (strokes, 5):
        for path in paths:
            ImageDraw.Draw(page).line(path, 30, width, joint="curve")
    return np.asarray(page)[..., None]


def make_noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


@with_formats(GLYPH, PAPER)
def test_mnist_is_unchanged(digits, image_format):
    images = to_gray_levels(digits.test.images[..., None]).byte()  # 10% of them peak at 254
    assert torch.equal(normalize_images(images.numpy()[..., None], image_format)[:, 0], images)


@with_formats(GLYPH, PAPER)
def test_digit_is_recovered_from_shaded_paper(digits, image_format):
    originals = digits.test.images[::20]
    result = normalize_images(
        [render_on_paper(digit)[..., None] for digit in originals.numpy()], image_format
    )
    assert compute_similarity(result, originals).mean() > 0.92


@with_formats(GLYPH, PAPER)
@pytest.mark.parametrize("dark", [False, True])
def test_ink_may_touch_the_border_and_cover_half_the_image(dark, image_format):
    y, x = np.mgrid[-1:1:40j, -1:1:40j]
    ring = ((np.hypot(x, y) <= 1.03) & (np.hypot(x, y) > 0.5)).astype(np.uint8)[..., None] * 255
    glyph = normalize_images([255 - ring if dark else ring], image_format)[0, 0]
    assert ring.mean() > 128
    assert glyph[14, 14] < 20 and glyph[14, 6] > 200 and glyph[2, 2] == 0


@with_formats(GLYPH, PAPER)
@pytest.mark.parametrize(
    "encoding", ["16 bits", "palette", "color", "transparent", "rotated", "tiff"]
)
def test_glyph_is_independent_of_the_file_encoding(digits, tmp_path, encoding, image_format):
    digit = digits.test.images[250].numpy()
    paper, path, options = Image.fromarray(render_on_paper(digit)), tmp_path / "a.png", {}
    match encoding:
        case "16 bits":
            paper = Image.fromarray(render_on_paper(digit).astype(np.uint16) * 200)
        case "palette":
            paper = paper.convert("RGB").quantize()
        case "color":
            paper, path = paper.convert("CMYK"), tmp_path / "a.jpg"
        case "transparent":
            paper = Image.new("RGBA", (28, 28))
            paper.putalpha(Image.fromarray(digit))
        case "rotated":
            paper, options = paper.transpose(Image.Transpose.ROTATE_90), {"exif": Image.Exif()}
            options["exif"][0x112] = 6
        case "tiff":
            paper, path = paper.convert("F"), tmp_path / "a.tif"
    paper.save(path, **options)
    result = normalize_images(ImageCollection.from_files([path]).read_images(), image_format)
    assert compute_similarity(result, torch.tensor(digit)[None]) > 0.88


@pytest.mark.parametrize("scene", ["box", "ruled", "speck", "table"])
def test_paper_removes_clutter_and_glyph_does_not(digits, paper_benchmark, scene):
    originals, rng = digits.test.images[::25], np.random.default_rng(0)
    images = [
        decode_image(paper_benchmark.SCENES[scene](digit, rng)) for digit in originals.numpy()
    ]
    assert compute_similarity(normalize_images(images, PAPER), originals).mean() > 0.88
    assert compute_similarity(normalize_images(images, GLYPH), originals).mean() < 0.8


def test_blank_paper_is_all_zero(paper_benchmark):
    rng = np.random.default_rng(0)
    images = normalize_images(
        [decode_image(paper_benchmark.render_blank(rng)) for _ in range(60)], PAPER
    )
    assert not images.any()


MARKS = {
    "one": [[(50, 20), (50, 80)]],
    "seven": [[(28, 22), (72, 22), (55, 80)]],
    "four": [[(35, 20), (30, 58), (75, 58)], [(62, 20), (62, 82)]],
    "dash": [[(25, 50), (75, 50)]],
    "i": [[(50, 42), (50, 78)], [(50, 25), (50, 29)]],
    "headline": [[(12, 20), (88, 20)], [(68, 20), (68, 85)], [(38, 20), (38, 60), (26, 52)]],
}
CLUTTER = {
    "none": [],
    "box": [[(4, 4), (95, 4), (95, 95), (4, 95), (4, 4)]],
    "tilted lines": [[(0, 6), (99, 10)], [(0, 90), (99, 94)]],
}


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("clutter", CLUTTER)
def test_straight_strokes_and_dots_are_preserved(mark, clutter):
    result = normalize_images([draw_page(MARKS[mark], CLUTTER[clutter])], PAPER)
    assert compute_similarity(result, normalize_images([draw_page(MARKS[mark])], GLYPH)) > 0.85


def test_tightly_cropped_one_is_not_erased_as_a_line():
    image = draw_page([[(50, 0), (50, 99)]])
    assert (
        compute_similarity(normalize_images([image], PAPER), normalize_images([image], GLYPH))
        > 0.95
    )


def test_paper_is_nearly_idempotent(digits, paper_benchmark):
    rng = np.random.default_rng(0)
    images = [
        decode_image(paper_benchmark.render_boxed(digit, rng))
        for digit in digits.test.images[::25].numpy()
    ]
    images += [
        *load_digits().images[:40, ..., None].astype(np.float32),
        np.ones((50, 50, 1), "f4"),
    ]
    once = normalize_images(images, PAPER)
    twice = normalize_images(once.permute(0, 2, 3, 1).numpy(), PAPER)
    assert (once == twice).flatten(1).all(1).float().mean() > 0.95


@pytest.mark.parametrize("size", [(8, 8), (20, 32), (40, 40), (90, 100)])
def test_resize_equals_pillow_bilinear(size):
    gray = make_noise(*size)
    gray[0, 0] = 255
    expected = Image.fromarray(gray).resize((28, 28), Image.Resampling.BILINEAR)
    assert np.array_equal(normalize_images([gray[..., None]], RESIZE)[0, 0], expected)


@with_formats(CONTRAST, COLOR)
def test_contrast_is_standardized(image_format):
    result = normalize_images([make_noise(32, 32, 3) // 3], image_format) / 255
    assert (float(result.mean()), float(result.std())) == pytest.approx((0.5, 0.2), abs=0.01)


def test_uniform_color_keeps_its_hue_with_bounded_noise():
    reddish = np.array([130, 120, 120], np.uint8) + make_noise(32, 32, 3) % 2
    red, green, blue = normalize_images([reddish], COLOR)[0].float()
    assert red.min() > max(green.max(), blue.max()) + 30
    assert red.std() < 3


@pytest.mark.parametrize("size", [(64, 64), (300, 200)])
def test_exact_is_a_bicubic_resize(size):
    image = make_noise(*size, 3) // 2
    expected = np.asarray(Image.fromarray(image).resize((84, 84), Image.Resampling.BICUBIC))
    result = normalize_images([image], EXACT)[0].permute(1, 2, 0).int().numpy()
    assert np.abs(result - expected).max() <= 2


@pytest.mark.parametrize("channels", [1, 3])
def test_exact_preserves_brightness_for_all_channel_counts_and_dtypes(channels):
    colors = [[51], [51, 255], [51, 51, 51], [51, 51, 51, 255]]
    images = [np.full((9, 7, len(color)), color, np.uint8) for color in colors]
    images += [image / np.float32(255) for image in images]
    result = normalize_images(images, ImageFormat(channels, 4, 6, "exact"))
    assert result.unique().tolist() == [51]


@with_all_formats
def test_output_is_independent_of_the_batch(digits, image_format):
    digit = digits.test.images[0].numpy()
    images = [
        digit[..., None],
        render_on_paper(digit)[..., None],
        make_noise(2, 2, 2),
        make_noise(28, 28, 1),
    ]
    images += [
        make_noise(28, 28, 1) / np.float32(255),
        make_noise(3, 500, 4),
        draw_page(MARKS["four"]),
    ]
    individual = torch.cat([normalize_images([image], image_format) for image in images])
    assert (normalize_images(images, image_format).int() - individual).abs().max() <= 1


@with_all_formats
def test_empty_input_gives_empty_output(image_format):
    assert normalize_images([], image_format).shape == (0, *image_format.shape)


@pytest.mark.parametrize(
    ("image_format", "message"),
    [
        (ImageFormat(1, 28, 28, "papyrus"), "'papyrus'. Use paper"),
        (PAPER._replace(width=9), "28×9"),
    ],
)
def test_invalid_format_is_rejected(image_format, message):
    with pytest.raises(UserError, match=message):
        normalize_images([], image_format)


@with_all_formats
@pytest.mark.filterwarnings("ignore")
def test_onnx_matches_torch_for_any_image_size(digits, paper_benchmark, image_format):
    onnxruntime = pytest.importorskip("onnxruntime")
    program = torch.onnx.export(
        RawInput(image_format).eval(),
        (torch.zeros(45, 67, 3, dtype=torch.uint8),),
        input_names=["image"],
        dynamic_shapes=({0: "H", 1: "W"},),
        optimize=False,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    digit, rng = digits.test.images[250].numpy(), np.random.default_rng(0)
    images = [decode_image(scene(digit, rng)) for scene in paper_benchmark.SCENES.values()]
    for size in (1000, 700), (8, 8), (28, 28), (20, 32), (40, 40):
        images.append(np.array(Image.fromarray(digit).convert("RGB").resize(size)))
    for image, expected in zip(images, normalize_images(images, image_format), strict=True):
        result = session.run(None, {"image": image})[0]
        assert result.shape == (1, *image_format.shape)
        assert np.abs(result * 255 - expected.numpy()).mean() < 0.5
