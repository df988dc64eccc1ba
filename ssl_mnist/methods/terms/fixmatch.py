"""FixMatch (Sohn et al., 2020): a weak view's confident prediction is a strong view's target."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from ssl_mnist.data.augmentations import Augmentation
from ssl_mnist.methods.term import Step, Term, compute_thresholded_loss


class FixMatch(Term):
    """mean(1[max q ≥ threshold] · H(arg max q, f(strong(u)))), with q = softmax f(weak(u))."""

    def __init__(self, threshold: float, weak: Mapping[str, Callable[[Tensor], Tensor]]) -> None:
        super().__init__()
        self.threshold, self.weak = threshold, Augmentation(weak)

    def forward(self, step: Step) -> Tensor:
        unlabeled = step.batch.unlabeled
        with torch.no_grad():
            weak_view = self.weak(step.batch.clean_inputs[unlabeled])
            probabilities = step.network(weak_view).float().softmax(1)
        return compute_thresholded_loss(step.logits[unlabeled], probabilities, self.threshold)
