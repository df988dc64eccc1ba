import math

import pytest
import torch
from torchvision.transforms import InterpolationMode, v2

from ssl_mnist.base.images import to_float
from ssl_mnist.base.seeding import use_seed
from ssl_mnist.data import augmentations

TRANSFORMS = [
    augmentations.RandomWarp(degrees=10),
    augmentations.RandomWarp(elastic=0.03),
    augmentations.RandomGain(0.3),
    augmentations.RandomStrokes(probability=1),
    augmentations.RandomCutout(0.5),
    augmentations.RandomOverlay(0.5),
    augmentations.RandomBinarize(),
    augmentations.RandomColor(0.5, 0.1),
    augmentations.RandomSharpness(1.0),
]


def test_warp_matches_torchvision_affine(digits):
    images = to_float(digits.train.images[::500, None])
    warp = augmentations.RandomWarp(degrees=30, shift=0.1)
    with use_seed(0):
        coefficients = warp.sample_coefficients(len(images), images.device)
    with use_seed(0):
        warped = warp(images)
    for image, actual, matrix in zip(images, warped, coefficients, strict=True):
        angle = -math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))
        shift = (-14 * matrix[:, :2].inverse() @ matrix[:, 2]).tolist()
        expected = v2.functional.affine(image, angle, shift, 1, [0], InterpolationMode.BILINEAR)
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("transform", [*TRANSFORMS, v2.RandomRotation(40)])
def test_parameters_are_sampled_per_image(digits, transform):
    torch.manual_seed(0)
    copies = to_float(digits.train.images[:1].expand(16, 1, -1, -1))
    augmented = augmentations.Augmentation({"transform": transform})(copies)
    assert len(augmented.unique(dim=0)) > 8
    assert augmented.min() >= 0 and augmented.max() <= 1 + 1e-6


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("shape", [(4, 1, 28, 28), (4, 3, 20, 32)])
def test_blank_images_of_any_format_stay_finite(transform, shape):
    augmented = transform(torch.zeros(shape))
    assert augmented.shape == shape and augmented.isfinite().all()


def test_torchvision_transform_can_be_added_from_the_command_line(train, small_dataset):
    blur = (
        "+augment.transforms.blur={_target_:torchvision.transforms.v2.GaussianBlur,kernel_size:3}"
    )
    baseline, blurred = (
        train(*small_dataset, "steps=2", "model=dense", *overrides) for overrides in ([], [blur])
    )
    assert not torch.equal(baseline.weights, blurred.weights)
