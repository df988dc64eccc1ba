"""Principal components of a matrix."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.seeding import use_seed

MAX_EXACT_SIZE = 1000


def compute_components(centered: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the `count` largest variances of centered rows (N, D), ascending, and their axes.

    The result is exact, from the smaller Gram matrix, unless that is large. scikit-learn's exact
    PCA is slower, counting its import.
    """
    if min(centered.shape) > MAX_EXACT_SIZE:
        with use_seed(0):
            _, values, axes = torch.svd_lowrank(centered, count + 20, niter=3)
        return values[:count].flip(0) ** 2 / len(centered), axes[:, :count].flip(1)
    is_wide = centered.shape[0] < centered.shape[1]
    gram = centered @ centered.T if is_wide else centered.T @ centered
    values, vectors = torch.linalg.eigh(gram.double())
    values, vectors = values[-count:].float(), vectors[:, -count:].float()
    return values / len(centered), F.normalize(centered.T @ vectors, dim=0) if is_wide else vectors
