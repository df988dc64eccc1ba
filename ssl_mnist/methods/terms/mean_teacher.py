"""Mean Teacher (Tarvainen and Valpola, 2017): consistency with the EMA of the weights."""

from collections.abc import Callable, Mapping

import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.data.augmentations import Augmentation
from ssl_mnist.methods.term import Step, Term


class MeanTeacher(Term):
    """mean((softmax f(x′) − softmax teacher(x″))²) over two augmentations of every image."""

    def __init__(self, augment: Mapping[str, Callable[[Tensor], Tensor]]) -> None:
        super().__init__()
        self.augment = Augmentation(augment)

    def forward(self, step: Step) -> Tensor:
        targets = step.teacher(self.augment(step.batch.clean_inputs))
        return F.mse_loss(step.logits.float().softmax(1), targets)
