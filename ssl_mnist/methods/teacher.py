"""The exponential moving average (EMA) of the network, which is what is evaluated and saved."""

import copy

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ssl_mnist.base.hardware import disable_autocast
from ssl_mnist.base.images import to_float
from ssl_mnist.networks.base import Network


class Teacher(nn.Module):
    """Averages the weights of `student`. Its batch-norm statistics come from reference images."""

    def __init__(self, student: Network, decay: float) -> None:
        super().__init__()
        self.network, self.decay = copy.deepcopy(student).requires_grad_(False), decay
        layers = self.network.modules()
        self.batch_norms = [x for x in layers if isinstance(x, nn.BatchNorm1d | nn.BatchNorm2d)]
        for layer in self.batch_norms:
            layer.momentum = 1.0  # the statistics are those of the last forward pass
        self.parameter_lists = list(self.network.parameters()), list(student.parameters())
        self.set_reference(torch.empty(0))

    def set_reference(self, images: Tensor) -> None:
        """Set the clean uint8 images on which the batch-norm statistics are computed."""
        self.reference, self.is_stale = images, True

    def update_ema(self, step: int) -> None:
        """Move toward the student, at first with a lower decay that forgets the initialization."""
        get_ema_multi_avg_fn(min(self.decay, step / (step + 10)))(*self.parameter_lists, None)
        self.is_stale = True

    @torch.no_grad()
    def forward(self, inputs: Tensor) -> Tensor:
        """Return probabilities (N, classes), normalized by the batch's own statistics."""
        self.is_stale = True
        return self.network.train()(inputs).float().softmax(1)

    @torch.no_grad()
    def get_eval_network(self) -> Network:
        """Return the network in evaluation mode, with current batch-norm statistics."""
        if self.is_stale and self.batch_norms and len(self.reference):
            for layer in self.batch_norms:
                layer.reset_running_stats()  # or its batch count would depend on checkpoint timing
            images = self.reference if len(self.reference) > 1 else torch.cat([self.reference] * 2)
            device = next(self.network.parameters()).device
            with disable_autocast(device):
                self.network.train().encode(to_float(images.to(device)))
        self.is_stale = False
        return self.network.eval()
