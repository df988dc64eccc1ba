"""Accuracy of label propagation without a network, on MNIST with 100 labels.

This is transductive: the test images are nodes of the graph, which they never are in training.
"""

import torch
from harness import SEEDS, print_percentages
from real_data import load_mnist

from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.data.splits import sample_labeled_indices
from ssl_mnist.pipeline.encoders import build_encoder
from ssl_mnist.propagation.propagator import LabelPropagator


def main():
    (train_images, train_labels), (test_images, test_labels) = (
        map(torch.from_numpy, split) for split in load_mnist()
    )
    images = torch.cat([train_images, test_images])[:, None]
    config = ConfigOverrides([]).compose_config()
    embeddings = build_encoder(config).embed_images(images)
    settings = config.method.propagation
    propagator = LabelPropagator(settings.neighbors, settings.refinements)
    graph, accuracies = propagator.build_graph(embeddings), []
    for seed in SEEDS:
        labels = torch.full((len(images),), -1)
        labeled_indices = sample_labeled_indices(train_labels, 100, seed)
        labels[labeled_indices] = train_labels[labeled_indices]
        result = propagator.propagate_labels(embeddings, labels, 10, graph)
        predictions = result.probabilities[len(train_images) :].argmax(1)
        accuracies.append((predictions == test_labels).float().mean())
    print_percentages("label propagation only, 100 labels", accuracies)


if __name__ == "__main__":
    main()
