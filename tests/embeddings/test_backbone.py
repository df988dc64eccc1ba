"""The extracted features against timm's own forward pass."""

from functools import partial
from unittest.mock import patch

import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from ssl_mnist.base.hardware import choose_accelerator
from ssl_mnist.embeddings.pretrained import PretrainedEncoder


@pytest.fixture
def build_encoder(write_weights, tmp_path):
    def build_final_block_encoder(model, image_size):
        directory = str(write_weights(tmp_path, model))
        return PretrainedEncoder(None, {"components": 4}, model, image_size, [1.0], directory)

    return build_final_block_encoder


@pytest.fixture
def compute_timm_tokens(tmp_path):
    def compute_final_tokens(name, images):
        overlay = {"state_dict": load_file(tmp_path / "model.safetensors")}
        model = timm.create_model(
            name, pretrained=True, pretrained_cfg_overlay=overlay, img_size=images.shape[2]
        )
        mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
        inputs = (images - mean[:, None, None]) / std[:, None, None]
        return model.eval().requires_grad_(False).forward_features(inputs)

    return compute_final_tokens


def extract_on_cpu(encoder, images):
    encoder.accelerator = "cpu"
    with patch("ssl_mnist.base.hardware.has_native_bf16", return_value=False):
        return encoder.extract_features(images).float()


@pytest.mark.parametrize(
    ("model", "image_size", "input_size"),
    [("test_vit", 32, 32), ("test_vit", 40, 48), ("test_vit2", 32, 32)],
)
def test_features_are_the_mean_patch_token_and_the_class_token(
    build_encoder, compute_timm_tokens, model, image_size, input_size
):
    """At 40 pixels, the image is resized to 3 patches of 16, so that none of it is cropped.

    test_vit2 has a register token and no class token.
    """
    encoder, images = build_encoder(model, image_size), torch.rand(2, 3, image_size, image_size)
    resized = F.interpolate(images, input_size, mode="bicubic", antialias=True)
    tokens = compute_timm_tokens(model, resized)
    expected = torch.stack([tokens[:, 1:].mean(1), tokens[:, 0]], 1)
    torch.testing.assert_close(extract_on_cpu(encoder, images), expected, atol=5e-3, rtol=0)


def test_vit_without_a_class_token_uses_the_mean_patch_token(
    build_encoder, compute_timm_tokens, monkeypatch
):
    create_model = partial(timm.create_model, class_token=False, global_pool="avg", fc_norm=False)
    monkeypatch.setattr(timm, "create_model", create_model)
    encoder, images = build_encoder("test_vit", 32), torch.rand(2, 3, 32, 32)
    tokens = compute_timm_tokens("test_vit", images)
    assert tokens.shape[1] == 4  # only the patches
    expected = torch.stack([tokens.mean(1)] * 2, 1)
    torch.testing.assert_close(extract_on_cpu(encoder, images), expected, atol=5e-3, rtol=0)


@pytest.mark.skipif(choose_accelerator() == "cpu", reason="requires a GPU")
def test_gpu_features_match_the_cpu(build_encoder):
    encoder, images = build_encoder("test_vit", 32), torch.rand(100, 3, 32, 32)
    expected = encoder.to_exportable().extract_features(images)
    torch.testing.assert_close(encoder.extract_features(images).float(), expected, atol=0.1, rtol=0)
