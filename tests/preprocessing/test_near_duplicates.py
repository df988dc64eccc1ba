import io

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_sample_image

from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.preprocessing import near_duplicates
from ssl_mnist.preprocessing.near_duplicates import compute_signatures, find_near_duplicates


def compress_image(image, quality):
    Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(buffer))


def find_copies(queries, references):
    signatures = compute_signatures(ImageCollection.from_python(references))
    return find_near_duplicates(ImageCollection.from_python(queries), signatures)


@pytest.fixture(scope="module")
def tiles():
    """The 64×64 tiles of a photograph, without those of its nearly uniform sky."""
    photo = load_sample_image("china.jpg")[:384]
    tiles = photo.reshape(6, 64, 10, 64, 3).swapaxes(1, 2).reshape(-1, 64, 64, 3)
    return tiles[tiles.mean(3).std((1, 2)) > 10]


@pytest.mark.parametrize("quality", [75, 95])
def test_copies_are_found_and_distinct_images_are_not(digits, tiles, monkeypatch, quality):
    monkeypatch.setattr(near_duplicates, "BLOCK_ELEMENTS", 1000)
    for images in digits.train.images[::40].numpy(), tiles:
        copies = [compress_image(image, quality) for image in images]
        is_duplicate = find_copies(copies, images[::2])
        assert is_duplicate[::2].float().mean() > 0.95 and not is_duplicate[1::2].any()


def test_distinct_digits_never_match(digits):
    assert not find_copies(digits.test.images.numpy(), digits.train.images.numpy()).any()


@pytest.mark.parametrize("noise_std", [0, 0.5, 3])
def test_nearly_uniform_images_never_match(noise_std):
    noise = np.random.default_rng(0).normal(0, noise_std, (400, 64, 64))
    images = np.rint(60 + noise).astype(np.uint8)
    assert not find_copies(images[:200], images[200:]).any()


def test_small_defect_or_another_brightness_is_a_difference(tiles):
    scratched = tiles.copy()
    region = scratched[:, 28:32, 28:32]
    region[:] = 255 * (region.mean((1, 2, 3), keepdims=True) < 128)
    assert not find_copies(scratched, tiles).any()
    assert not find_copies(tiles // 2 + 10, tiles // 2).any()


def test_unreadable_images_and_empty_references_match_nothing(tiles, tmp_path):
    images = [tmp_path / "missing.png", tiles[0]]
    assert find_copies(images, images).tolist() == [False, True]
    queries = ImageCollection.from_python(images)
    signatures = compute_signatures(queries.take_subset([]))
    assert (signatures.shape, signatures.dtype) == ((0, 261), torch.uint8)
    assert find_near_duplicates(queries, signatures).tolist() == [False, False]
