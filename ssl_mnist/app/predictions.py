"""Label propagation over the embedded images, and what the app derives from its probabilities."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.active_learning.acquisition import (
    compute_boundary_weights,
    compute_margin_uncertainty,
    select_samples,
)
from ssl_mnist.app.embedding import EmbeddingGraph
from ssl_mnist.data.dataset import sort_class_names
from ssl_mnist.propagation.neighbors import search_top_k
from ssl_mnist.uncertainty.accuracy import AccuracyEstimate, estimate_accuracy
from ssl_mnist.uncertainty.label_issues import find_label_issues
from ssl_mnist.uncertainty.ood import compute_walk_scores

MIN_LABEL_COUNT = 4  # with fewer labels, nothing is predicted
OOD_CLUSTER_SIZE, MAX_OOD_CLUSTERS = 40, 12
MIN_UNCERTAINTY_LABELS = 10  # with fewer, whole classes are missing, which uncertainty cannot show
MIN_UNCERTAINTY = 0.2  # bounds the importance weights
MAX_WEIGHTING_SAMPLES = 5000


class Prediction(NamedTuple):
    name: str
    confidence: float | None  # None if only the class's name suggests it


class Predictions:
    """The predictions for one set of labels.

    Methods take and return image indices. Tensors have one entry for each of the N graph nodes.

    Args:
        embedded: The embeddings and their k-NN graph.
        label_names: The label of every image in the collection; empty if it has none.

    Attributes:
        labels: (N,) class indices, -1 for an unlabeled node.
        probabilities: (N, C), or None with fewer than 2 classes or `MIN_LABEL_COUNT` labels.
        label_issues: By image index, the nearest neighbors' class and the fraction that have it.
    """

    def __init__(self, embedded: EmbeddingGraph, label_names: Sequence[str]) -> None:
        self.embedded, indices = embedded, embedded.indices.tolist()
        self.node_by_index = {index: node for node, index in enumerate(indices)}
        self.classes = sort_class_names({label_names[index] for index in indices} - {""})
        self.class_indices = {name: index for index, name in enumerate(self.classes)}
        self.labels = torch.tensor([self.class_indices.get(label_names[i], -1) for i in indices])
        self.label_count = int((self.labels >= 0).sum())
        self.probabilities: Tensor | None = None
        self.estimate: AccuracyEstimate | None = None
        self.label_issues: dict[int, Prediction] = {}
        if len(self.classes) > 1 and self.label_count >= MIN_LABEL_COUNT:
            self._propagate_labels()

    def _propagate_labels(self) -> None:
        indices, embeddings, _, graph, propagator = self.embedded
        result = propagator.propagate_labels(embeddings, self.labels, len(self.classes), graph)
        self.probabilities = self.held_out_probabilities = result.probabilities
        if out_of_fold := result.out_of_fold:  # a labeled node is predicted without its own label
            nodes, _, held_out, fold_predictions = out_of_fold
            self.held_out_probabilities = self.probabilities.index_put((nodes,), held_out)
            disagreement = float((fold_predictions != self.probabilities.argmax(1)).float().mean())
            weights = self._compute_importance_weights(nodes, held_out)
            self.estimate = estimate_accuracy(out_of_fold, disagreement, sample_weights=weights)
        self.confidence, self.predicted = self.held_out_probabilities.max(1)
        issues = find_label_issues(embeddings, self.labels, self.predicted, len(self.classes))
        for node, class_index, agreement in issues:
            self.label_issues[int(indices[node])] = Prediction(self.classes[class_index], agreement)

    def _compute_importance_weights(self, nodes: Tensor, probabilities: Tensor) -> Tensor:
        """Weight labeled nodes (H,) so that they represent the collection, despite their selection.

        A node counts for the images nearest to it, divided by its uncertainty, because
        `select_queries` oversamples the uncertain ones.
        """
        embeddings = self.embedded.smoothed_embeddings
        sample = embeddings[:: 1 + len(embeddings) // MAX_WEIGHTING_SAMPLES]
        nearest = search_top_k(sample, embeddings[nodes], 1)[1][:, 0]
        cell_sizes = 1 + nearest.bincount(minlength=len(nodes))
        return cell_sizes / (compute_margin_uncertainty(probabilities) + MIN_UNCERTAINTY)

    def get_prediction(self, index: int) -> Prediction | None:
        """Return an image's most probable class, or its neighbors' class if it is a label issue."""
        if self.probabilities is None or (node := self.node_by_index.get(index)) is None:
            return None
        prediction = Prediction(self.classes[self.predicted[node]], float(self.confidence[node]))
        return self.label_issues.get(index, prediction)

    @cached_property
    def predicted_names(self) -> dict[int, str]:
        """The predicted class of every embedded image."""
        if self.probabilities is None:
            return {}
        names = (self.classes[class_index] for class_index in self.predicted.tolist())
        return dict(zip(self.node_by_index, names, strict=True))

    def count_predictions(self, excluded: Iterable[int]) -> dict[str, int]:
        """Count the images that are neither labeled nor `excluded`, by predicted class."""
        if self.probabilities is None:
            return {}
        predicted = self.predicted[~self._mask_unavailable(excluded)]
        counts = predicted.bincount(minlength=len(self.classes)).tolist()
        return dict(zip(self.classes, counts, strict=True))

    @cached_property
    def ood_mask(self) -> Tensor:
        """(N,) True for each unlabeled node that is far from every labeled one."""
        if self.probabilities is None:
            return torch.zeros_like(self.labels, dtype=torch.bool)
        scores = compute_walk_scores(self.embedded.graph, self.embedded.embeddings, self.labels)
        return (scores > 1) & (self.labels < 0)

    @cached_property
    def ood_clusters(self) -> list[list[int]]:
        """Clusters of out-of-distribution images, largest first, each sorted from its center."""
        if not len(indices := self.embedded.indices[self.ood_mask]):
            return []
        embeddings = self.embedded.smoothed_embeddings[self.ood_mask]
        count = min(1 + len(indices) // OOD_CLUSTER_SIZE, MAX_OOD_CLUSTERS)
        centers = embeddings[select_samples(embeddings, count, torch.zeros_like(indices).bool())]
        similarity, assignment = (top[:, 0] for top in search_top_k(embeddings, centers, 1))
        order = similarity.argsort(descending=True)
        clusters = [indices[order][assignment[order] == i].tolist() for i in assignment.unique()]
        return sorted(clusters, key=len, reverse=True)

    def rank_class_members(self, name: str) -> list[int]:
        """Return the images labeled or else predicted as class `name`, least probable first."""
        if self.probabilities is None or (class_index := self.class_indices.get(name)) is None:
            return []
        is_member = self.predicted.where(self.labels < 0, self.labels) == class_index
        order = self.held_out_probabilities[is_member, class_index].argsort(stable=True)
        return self.embedded.indices[is_member][order].tolist()

    def rank_by_probability(self, name: str) -> list[int]:
        """Return all embedded images, the most probable members of class `name` first."""
        if self.probabilities is None or (class_index := self.class_indices.get(name)) is None:
            return []
        order = self.probabilities[:, class_index].argsort(descending=True, stable=True)
        return self.embedded.indices[order].tolist()

    def rank_by_similarity(self, indices: Sequence[int]) -> list[int]:
        """Return the embedded images by mean similarity to `indices`; none if those are not."""
        if not (nodes := self._find_nodes(indices)):
            return []
        embeddings = self.embedded.embeddings
        order = (embeddings @ embeddings[nodes].mean(0)).argsort(descending=True)
        return self.embedded.indices[order].tolist()

    def compute_changed_fraction(self, earlier: Predictions) -> float | None:
        """Return the fraction of predictions that differ from `earlier`, if they are comparable."""
        if self.probabilities is None or earlier.probabilities is None:
            return None
        if earlier.embedded is not self.embedded:
            return None
        remapping = torch.tensor([self.class_indices.get(name, -1) for name in earlier.classes])
        return float((remapping[earlier.predicted] != self.predicted).float().mean())

    def select_queries(self, count: int, excluded: Sequence[int]) -> list[int]:
        """Return up to `count` images to label next, unlike the labeled and `excluded` ones."""
        mask = self._mask_unavailable(excluded)
        if not (count := min(count, int((~mask).sum()))):
            return []
        if self.probabilities is None or self.label_count < MIN_UNCERTAINTY_LABELS:
            nodes = select_samples(self.embedded.smoothed_embeddings, count, mask)
        else:
            weights = compute_boundary_weights(self.embedded.embeddings, self.labels)
            nodes = select_samples(self.embedded.embeddings, count, mask, weights)
        return self.embedded.indices[nodes].tolist()

    def _find_nodes(self, indices: Iterable[int]) -> list[int]:
        return [self.node_by_index[index] for index in indices if index in self.node_by_index]

    def _mask_unavailable(self, excluded: Iterable[int]) -> Tensor:
        mask = self.labels >= 0
        mask[self._find_nodes(excluded)] = True
        return mask
