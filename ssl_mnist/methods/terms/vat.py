"""Virtual adversarial training (Miyato et al., 2018): consistency under the worst perturbation."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.methods.term import Step, Term


class VirtualAdversarial(Term):
    """KL(f(x) ‖ f(x + r)), for the r of length `epsilon` that one power iteration finds."""

    def __init__(self, epsilon: float, xi: float) -> None:
        super().__init__()
        self.epsilon, self.xi = epsilon, xi

    def forward(self, step: Step) -> Tensor:
        inputs, target = step.batch.inputs, step.logits.detach().float().softmax(1)

        def compute_divergence(perturbation: Tensor) -> Tensor:
            log_probabilities = step.network(inputs + perturbation).float().log_softmax(1)
            return F.kl_div(log_probabilities, target, reduction="batchmean")

        noise = (self.xi * _normalize_samples(torch.randn_like(inputs))).requires_grad_()
        (gradient,) = torch.autograd.grad(compute_divergence(noise), noise)
        return compute_divergence(self.epsilon * _normalize_samples(gradient))


def _normalize_samples(inputs: Tensor) -> Tensor:
    return F.normalize(inputs.flatten(1), eps=1e-20).view_as(inputs)
