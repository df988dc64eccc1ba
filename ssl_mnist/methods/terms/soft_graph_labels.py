"""Cross-entropy on the propagated probabilities, for a network too simple to correct them."""

import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.methods.term import Step, Term


class SoftGraphLabels(Term):
    """H(p(u), f(u)), with p from `TrainingData.propagation`."""

    def setup(self, data: TrainingData) -> None:
        self.targets = nn.Buffer(data.propagated_probabilities, persistent=False)

    def get_pseudo_labels(self) -> dict[str, Tensor]:
        return {"graph": self.targets.argmax(1)}

    def forward(self, step: Step) -> Tensor:
        logits = step.logits[step.batch.unlabeled].float()
        return F.cross_entropy(logits, self.targets[step.batch.unlabeled_indices])
