"""The inputs of the acquisition function, without and with a trained classifier."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.active_learning import acquisition
from ssl_mnist.active_learning.acquisition import select_samples
from ssl_mnist.base.images import to_bytes, to_float
from ssl_mnist.embeddings.histograms import GradientHistograms
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.inference.forward import run_inference
from ssl_mnist.propagation.graph import KnnGraph
from ssl_mnist.uncertainty.ood import compute_walk_scores

VIEW_COUNT = 4  # of test-time augmentation


def select_representative(
    graph: KnnGraph, embeddings: Tensor, labels: Tensor, count: int, is_excluded: Tensor
) -> Tensor:
    """Return the indices of `count` samples near cluster centers, the OOD ones first."""
    is_ood = compute_walk_scores(graph, embeddings, labels) > 1 if (labels >= 0).any() else None
    smoothed = acquisition.smooth_embeddings(graph, embeddings, steps=8)
    return select_samples(smoothed, count, is_excluded, is_ood=is_ood)


def select_uncertain(
    classifier: Classifier, inputs: Tensor, count: int, is_excluded: Tensor
) -> Tensor:
    """Return the indices of `count` samples from the clusters on which `classifier` is uncertain.

    Uncertainty is measured under test-time augmentation. On the clean images, the network has
    trained on its own pseudo-labels, and is overconfident.
    """
    from ssl_mnist.data.augmentations import RandomWarp  # torchvision is slow to import

    network = classifier.network
    probabilities, ood_scores = replace(classifier, frozen_branch=None).predict(inputs)
    embeddings = inputs
    if not network.uses_embeddings:
        warp = RandomWarp(8, log_scale=0.2, shear=0.1, shift=0.1, elastic=0.012, padding="border")
        views = (to_bytes(warp(to_float(inputs))) for _ in range(VIEW_COUNT))
        logits = torch.stack([run_inference(network, view).logits for view in views])
        probabilities = logits.softmax(2).mean(0)
        encoder = classifier.encoder or GradientHistograms(classifier.image_format)
        latents = run_inference(network, inputs).latents
        parts = F.normalize(latents - latents.mean(0)), encoder.embed_images(inputs)
        embeddings = torch.cat(parts, 1)
    weights = acquisition.compute_margin_uncertainty(probabilities) ** 3 + 1e-9
    return select_samples(F.normalize(embeddings), count, is_excluded, weights, ood_scores > 1)
