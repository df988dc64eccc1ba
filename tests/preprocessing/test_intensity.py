import numpy as np
import torch

from ssl_mnist.io.image_array import ImageArray
from ssl_mnist.preprocessing.intensity import to_gray_levels

COLOR = np.random.default_rng(0).integers(0, 200, (1, 20, 40, 3), np.uint8)


def test_gray_levels_are_those_that_format_1_hashed():
    image = torch.tensor([0, 20, 40, 100], dtype=torch.uint8).view(1, 2, 2, 1)
    assert to_gray_levels(image).flatten().tolist() == [0, 51, 102, 255]


def test_gray_levels_are_independent_of_the_white_level():
    expected = to_gray_levels(torch.from_numpy(COLOR))
    for values in COLOR / 255, COLOR.astype(np.uint16) * 20:
        images = ImageArray.from_array(values, "X").read_images()
        assert torch.equal(to_gray_levels(torch.from_numpy(images)), expected)
