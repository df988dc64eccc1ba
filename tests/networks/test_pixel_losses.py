import torch
import torch.nn.functional as F

from ssl_mnist.networks.pixel_losses import compute_binary_cross_entropy


def test_binary_cross_entropy_and_gradient_match_torch():
    logits = torch.linspace(-200, 200, 1000).requires_grad_()
    images = torch.rand(1000, generator=torch.Generator().manual_seed(0))
    actual = compute_binary_cross_entropy(logits, images)
    expected = F.binary_cross_entropy_with_logits(logits, images, reduction="sum")
    torch.testing.assert_close(actual, expected)
    gradients = [torch.autograd.grad(3 * loss, logits) for loss in (actual, expected)]
    torch.testing.assert_close(*gradients)
