"""Accuracy on labeled samples. Importing torchmetrics would add seconds to `evaluate`."""

import math
from typing import NamedTuple

from torch import Tensor


class Proportion(NamedTuple):
    successes: int
    size: int

    @classmethod
    def from_mask(cls, mask: Tensor) -> Proportion:
        """Count the true entries of a boolean tensor (N,)."""
        return cls(int(mask.sum()), len(mask))

    @property
    def fraction(self) -> float:
        return self.successes / self.size

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% score interval, which remains valid near 0 and 1."""
        z, (successes, size) = 1.959964, self
        center, scale = successes + z * z / 2, size + z * z
        radius = z * math.sqrt(successes * (size - successes) / max(size, 1) + z * z / 4)
        return max((center - radius) / scale, 0), min((center + radius) / scale, 1)


def compute_confusion_matrix(predictions: Tensor, labels: Tensor, class_count: int) -> Tensor:
    """Return the counts (true class, predicted class)."""
    cells = labels * class_count + predictions
    return cells.bincount(minlength=class_count**2).view(class_count, class_count)
