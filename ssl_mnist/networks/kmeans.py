"""A head that classifies latents by their distances to K-means centers."""

import torch
from torch import Tensor, nn


class KMeansHead(nn.Module):
    """A linear layer on the Euclidean distances from the latents to the cluster centers.

    Args:
        latent_size: Number of latent dimensions.
        clusters: Number of centers.
        classes: Number of classes.
        nearest_only: Whether to replace the distances by an indicator of the nearest center.
    """

    def __init__(self, latent_size: int, clusters: int, classes: int, nearest_only: bool) -> None:
        super().__init__()
        self.centers = nn.Buffer(torch.zeros(clusters, latent_size))
        self.linear, self.nearest_only = nn.Linear(clusters, classes), nearest_only

    def compute_features(self, latents: Tensor) -> Tensor:
        """Return the linear layer's inputs (N, clusters) for latents (N, latent_size)."""
        distances = (latents[:, None] - self.centers).square().sum(2).sqrt()
        if self.nearest_only:
            return (distances == distances.amin(1, keepdim=True)).float()
        return distances

    def forward(self, latents: Tensor) -> Tensor:
        return self.linear(self.compute_features(latents))
