"""Pseudo-Label (Lee, 2013): the network's own most probable class is the target."""

import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.methods.term import Step, Term


class PseudoLabel(Term):
    """H(arg max f(u), f(u)), with no threshold; the paper ramps its weight up instead."""

    def forward(self, step: Step) -> Tensor:
        logits = step.logits[step.batch.unlabeled]
        return F.cross_entropy(logits, logits.argmax(1))
