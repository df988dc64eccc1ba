"""Cross-entropy on the labeled images."""

import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.methods.term import Step, Term


class Classification(Term):
    """H(y, f(x)), with label smoothing."""

    def __init__(self, label_smoothing: float) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def forward(self, step: Step) -> Tensor:
        logits, labels = step.logits[step.batch.labeled], step.batch.labels
        return F.cross_entropy(logits, labels, label_smoothing=self.label_smoothing)
