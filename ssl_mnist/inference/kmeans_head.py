"""`head=kmeans`: K-means on a trained network's latents, followed by a logistic regression."""

from dataclasses import replace
from typing import Any

import torch

from ssl_mnist.base.errors import UserError
from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.inference.forward import run_inference
from ssl_mnist.networks.kmeans import KMeansHead
from ssl_mnist.propagation.linear import fit_logistic_regression


def fit_kmeans_head(
    classifier: Classifier, data: TrainingData, *, clusters: int, nearest_only: bool, seed: int
) -> Classifier:
    """Replace the network's head. With `nearest_only`, each cluster predicts its majority class."""
    from sklearn.cluster import KMeans

    network, labels = classifier.network, data.labels[data.labeled_indices]
    if not 1 <= clusters <= len(labels):
        raise UserError(f"head.clusters={clusters} must be from 1 to the {len(labels)} labels.")
    latents = run_inference(network, data.inputs[data.labeled_indices]).latents
    arguments: dict[str, Any] = {"clusters": clusters, "nearest_only": nearest_only}
    head = KMeansHead(network.latent_size, classes=data.class_count, **arguments)
    centers = KMeans(clusters, n_init=4, random_state=seed).fit(latents).cluster_centers_
    head.centers.copy_(torch.from_numpy(centers))
    features, penalty = head.compute_features(latents), 0.05 / len(labels)
    regression = fit_logistic_regression(features, labels, data.class_count, penalty)
    head.linear.load_state_dict(regression._asdict())
    network.head = head.requires_grad_(False)
    return replace(classifier, kmeans_arguments=arguments)
