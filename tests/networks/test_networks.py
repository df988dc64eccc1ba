import pytest
import torch
import torch.nn.functional as F

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.networks.conv import validate_architecture
from ssl_mnist.networks.dense import DenseAutoencoder
from ssl_mnist.networks.dual import AlternatingEncoders
from ssl_mnist.networks.mirror import UpsampledConv
from ssl_mnist.networks.vmf import VonMisesFisherVAE

DENSE_ARGUMENTS = {"widths": [16], "bottleneck": 4, "activation": "relu", "batch_norm": False}
DENSE_ARGUMENTS |= {"image_format": ImageFormat(1, 28, 28, "paper"), "classes": 10}


@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize("out_channels", [1, 5])
def test_upsampled_conv_equals_upsampling_then_convolution(padding, out_channels):
    layer, feature_maps = UpsampledConv(3, out_channels, padding), torch.randn(2, 3, 6, 6)
    upsampled = F.interpolate(feature_maps, scale_factor=2)
    expected = F.conv2d(upsampled, layer.weight, layer.bias, padding=padding)
    torch.testing.assert_close(layer(feature_maps), expected)


def test_tied_decoder_adds_no_weight_matrices():
    network = DenseAutoencoder(tied=True, **DENSE_ARGUMENTS)
    shapes = [tuple(parameter.shape) for parameter in network.parameters() if parameter.dim() == 2]
    assert sorted(shapes) == [(4, 16), (10, 4), (16, 784)]


def test_vmf_interpolation_has_constant_angular_steps():
    network = VonMisesFisherVAE(kappa=20, **DENSE_ARGUMENTS)
    start, end = F.normalize(torch.tensor([[1.0, 2, 3, 4], [-2, 1, -3, 0]]))
    path = network.interpolate_latents(start, end, torch.linspace(0, 1, 5)[:, None])
    torch.testing.assert_close(path[[0, -1]], torch.stack([start, end]))
    step_cosine = ((start @ end).acos() / 4).cos()
    torch.testing.assert_close((path[1:] * path[:-1]).sum(1), step_cosine.expand(4))


def test_eval_latents_are_the_mean_of_both_training_branches():
    encoder = AlternatingEncoders(torch.nn.Linear(5, 3), torch.nn.Linear(5, 2))
    duplicated = torch.randn(4, 5).repeat_interleave(2, dim=0)
    training_latents = encoder(duplicated)
    assert not training_latents[::2, 3:].any() and not training_latents[1::2, :3].any()
    torch.testing.assert_close(
        encoder.eval()(duplicated[::2]), (training_latents[::2] + training_latents[1::2]) / 2
    )


@pytest.mark.parametrize(
    ("size", "widths", "message"),
    [(30, [8, 8, 8], "data.size=30"), (8, [8, 8, 8], "data.size=8"), (28, [8], r"widths=\[8\]")],
)
def test_invalid_conv_architecture_error_names_the_setting(size, widths, message):
    with pytest.raises(UserError, match=message):
        validate_architecture(ImageFormat(1, size, size, "none"), widths)
