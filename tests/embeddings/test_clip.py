"""The text-aligned encoder against open_clip's own forward pass."""

import open_clip
import pytest
import torch
import torch.nn.functional as F

from ssl_mnist.embeddings.clip import ClipEncoder


@pytest.fixture
def encoder(tiny_clip_weights):
    arguments = {"model": "test_vit", "image_size": 160, "depths": [0.5]}
    directory = str(tiny_clip_weights.parent)
    return ClipEncoder(None, {}, "test_clip", "unused", 64, directory=directory, **arguments)


@pytest.fixture
def reference(tiny_clip_weights):
    return open_clip.create_model("test_clip", str(tiny_clip_weights)).eval().requires_grad_(False)


def test_text_embeddings_ignore_padding_and_other_texts(encoder, reference):
    texts = ["a cat", "a photo of a very large dog.", "a cat"]
    expected = reference.encode_text(open_clip.tokenize(texts), normalize=True)
    torch.testing.assert_close(encoder.embed_texts(texts[:1]), expected[:1])
    torch.testing.assert_close(encoder.embed_texts(texts), expected)


def test_joint_space_is_that_of_the_image_tower(encoder, reference):
    images = torch.rand(2, 3, 160, 160)
    expected = F.normalize(reference.encode_image(2 * images - 1))
    actual = encoder.to_joint_space(encoder.extract_features(images))
    torch.testing.assert_close(actual, expected, atol=0.02, rtol=0)
