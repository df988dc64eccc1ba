import pytest
import torch
import torch.nn.functional as F

from ssl_mnist.embeddings.backbone import Backbone
from ssl_mnist.embeddings.quantization import QuantizedBackbone, smooth_activations

IMAGES = torch.rand(5, 3, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def load_backbone(write_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_MNIST_CACHE", str(tmp_path))
    path = write_weights(tmp_path, "test_vit") / "model.safetensors"
    return lambda: Backbone("test_vit", path, 32, [0.5, 1.0])


def test_smoothing_leaves_the_features_unchanged(load_backbone):
    actual = smooth_activations(load_backbone())(IMAGES)
    torch.testing.assert_close(actual, load_backbone()(IMAGES), atol=1e-4, rtol=0)


def test_int8_features_are_close_independent_of_the_batch_and_cached(load_backbone):
    features = QuantizedBackbone("key", load_backbone, (3, 32, 32))(IMAGES)
    assert F.cosine_similarity(features, load_backbone()(IMAGES), dim=2).min() > 0.99
    cached = QuantizedBackbone("key", lambda: pytest.fail("converted again"), (3, 32, 32))
    assert torch.equal(cached(IMAGES[3:4]), features[3:4])
