"""Output codes that make the cost of diffusion grow with the square root of the class count.

A class index is written as two digits, and each digit is propagated as a problem of its own. With
few classes, the code is the class index itself.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

MAX_UNCODED_CLASSES = 100
DECODE_BATCH_SIZE = 1024  # so that only one (N, classes) tensor is in memory


class ClassCodes:
    """Converts between probabilities (..., classes) and coded ones (..., digits, base)."""

    def __init__(self, class_count: int, device: torch.device) -> None:
        classes = torch.arange(class_count, device=device)
        self.base, self.digits = class_count, classes[:, None]
        if class_count > MAX_UNCODED_CLASSES:
            self.base = math.ceil(math.sqrt(class_count))
            # Adding the low digit to the high one gives each value about equally many classes.
            self.digits = torch.stack([classes, classes + classes // self.base], 1) % self.base

    def encode_labels(self, labels: Tensor) -> Tensor:
        """Return the one-hot codes of class indices."""
        return F.one_hot(self.digits[labels], self.base).float()

    def encode(self, probabilities: Tensor) -> Tensor:
        """Return each digit's marginal distribution."""
        if self.digits.shape[1] == 1:
            return probabilities[..., None, :]
        return torch.tensordot(probabilities, F.one_hot(self.digits, self.base).float(), dims=1)

    def decode(self, coded: Tensor) -> Tensor:
        """Return class probabilities: the normalized product of the digits' probabilities."""
        if self.digits.shape[1] == 1:
            return coded[..., 0, :]
        probabilities = coded[..., 0, :].index_select(-1, self.digits[:, 0])
        batches = (tensor.split(DECODE_BATCH_SIZE) for tensor in (probabilities, coded[..., 1, :]))
        for product, second_digit in zip(*batches, strict=True):
            product.mul_(second_digit.index_select(-1, self.digits[:, 1])).add_(1e-20)
        return probabilities.div_(probabilities.sum(-1, keepdim=True))
