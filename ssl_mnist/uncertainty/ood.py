"""Out-of-distribution (OOD) scores: 0 for a typical sample, above 1 for one far from labels."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.propagation.chebyshev import apply_power_sum
from ssl_mnist.propagation.class_codes import ClassCodes
from ssl_mnist.propagation.cross_validation import split_folds
from ssl_mnist.propagation.graph import KnnGraph
from ssl_mnist.propagation.neighbors import DUPLICATE_DISTANCE, find_nearest_neighbors, search_top_k

MIN_RELATIVE_VISITS = 0.35  # the visit count, relative to the typical one, that scores 1
RESCALING_FRACTION = 0.03  # scores are rescaled if at least this fraction of them exceeds 1
MIN_RESCALING_LABELS = 20
MAX_RESCALING = 2.5  # labels acquired for being OOD must not hide the remaining OOD samples
ANCHOR_COUNT = 5000
ANCHOR_NEIGHBORS = 5  # a sample takes the median score of this many nearest anchors
MAX_DUPLICATES = 15  # of an anchor, which are skipped in measuring its distance to the others
DISTANCE_QUANTILE = 0.998  # of the anchors' nearest-neighbor distances, which scores 1
# The same for pretrained embeddings, which separate foreign images at a higher false-alarm rate.
# There an anchor's nearest few are skipped, since they often show the same specimen.
PRETRAINED_DISTANCE_QUANTILE, SAME_SPECIMEN_COUNT = 0.985, 3


def compute_walk_scores(
    graph: KnnGraph, embeddings: Tensor, labels: Tensor, is_pretrained: bool = False
) -> Tensor:
    """Return each node's OOD score (N,), from random walks that start at the labels.

    Diffuse classes inflate the scores. They are then rescaled until 90% of the labeled samples,
    each scored while it is held out, are in distribution. Pretrained embeddings split a class
    into many clusters, so there it is 95%, however large the factor.
    """
    scores = _score_visits(graph, labels)
    if (scores > 1).float().mean() < RESCALING_FRACTION:
        return scores
    folds = split_folds(embeddings, labels)
    if sum(len(fold.held_out_indices) for fold in folds) < MIN_RESCALING_LABELS:
        return scores
    held_out = [_score_visits(graph, fold.train_labels)[fold.held_out_indices] for fold in folds]
    quantile, limit = (0.95, math.inf) if is_pretrained else (0.9, MAX_RESCALING)
    return scores / torch.cat(held_out).quantile(quantile).clamp(1, limit)


def _score_visits(graph: KnnGraph, labels: Tensor) -> Tensor:
    """Score each node by the visits from the class whose walks visit it most.

    With fewer labels, the walks are longer, since each must cover more of its class.
    """
    indices = (labels >= 0).nonzero()[:, 0]
    if not len(indices):
        return graph.degree.new_full((len(labels),), 2.0)
    classes, class_indices = labels[indices].unique(return_inverse=True)
    one_hot = ClassCodes(len(classes), labels.device).encode_labels(class_indices)
    sources = one_hot.new_zeros(len(labels), *one_hot.shape[1:])
    sources[indices] = one_hot / one_hot.sum(0).clamp(min=1) / graph.degree[indices, None]
    steps = round(5 * math.sqrt(len(labels) / len(indices)))
    visits = apply_power_sum(graph.diffuse_values, sources, steps).relu_()

    # Each class's median visit count, with the nodes weighted by the walks' occupancy.
    values, order = visits.movedim(0, -1).contiguous().sort()
    occupancy = (values * graph.degree[:, 0][order]).cumsum(-1)
    medians = values.gather(-1, torch.searchsorted(occupancy, occupancy[..., -1:] / 2))[..., 0]
    # The per-class median adapts to class size; the overall one bounds a diffuse class.
    relative = (visits / (medians * medians.median()).sqrt().clamp(min=1e-12)).amax(2).amin(1)
    scores = (relative.clamp(1e-4, 1).log() / math.log(MIN_RELATIVE_VISITS)).abs()
    return scores.index_fill_(0, indices, 0)


def compute_distance_scores(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Return OOD scores (N,) from k-NN distances, for embeddings whose graph is unreliable.

    The distance to the second nearest label is scaled to 0 at the pool's median, and to 1 at the
    90th percentile of the labeled samples' own distances.
    """
    is_labeled = labels >= 0
    if is_labeled.sum() < 3 or is_labeled.all():
        return embeddings.new_zeros(len(labels))
    distances = 1 - search_top_k(embeddings, embeddings[is_labeled], 3)[0]
    pool, labeled = distances[~is_labeled, 1], distances[is_labeled, 2]  # whose nearest is itself
    # An overfitted network clusters its labeled samples tightly, hence the second bound.
    threshold = torch.maximum(labeled.quantile(0.9), pool.quantile(0.88))
    scores = (distances[:, 1] - pool.median()) / (threshold - pool.median()).clamp(min=1e-3)
    return scores.clamp(min=0).masked_fill(is_labeled, 0)


class OodDetector(nn.Module):
    """Scores new samples: above 1 if they lie among OOD anchors, or far from every anchor."""

    anchors: Tensor  # half-precision unit vectors (A, D), a sample of the training set
    anchor_scores: Tensor  # (A,)
    max_distance: Tensor  # the cosine distance to the nearest anchor that scores 1

    def __init__(self, anchors: Tensor, anchor_scores: Tensor, max_distance: Tensor) -> None:
        super().__init__()
        self.register_buffer("anchors", anchors)
        self.register_buffer("anchor_scores", anchor_scores)
        self.register_buffer("max_distance", max_distance)

    @classmethod
    def fit(cls, embeddings: Tensor, scores: Tensor, is_pretrained: bool = False) -> OodDetector:
        """Fit to the training set's embeddings (N, D) and OOD scores (N,)."""
        order = torch.randperm(len(embeddings), generator=torch.Generator().manual_seed(0))
        indices = order[:ANCHOR_COUNT]
        anchors, scores = F.normalize(embeddings[indices]), scores[indices]
        gaps = anchors.new_zeros(1)
        if len(anchors) > 1:
            count = min(MAX_DUPLICATES + 1, len(anchors) - 1)
            distances = 1 - find_nearest_neighbors(anchors, count)[0]
            gaps = distances.where(distances >= DUPLICATE_DISTANCE, distances[:, -1:]).amin(1)
            if is_pretrained:
                gaps = gaps.maximum(distances[:, min(SAME_SPECIMEN_COUNT, count - 1)])
        quantile = PRETRAINED_DISTANCE_QUANTILE if is_pretrained else DISTANCE_QUANTILE
        max_distance = gaps.quantile(quantile).clamp(min=1e-3)
        is_inlier = gaps <= max_distance  # an outlier would otherwise match its own anchor
        return cls(anchors[is_inlier].half(), scores[is_inlier], max_distance)

    def forward(self, embeddings: Tensor) -> Tensor:
        """Return scores (N,). It allocates (N, A) similarities, so call it on batches."""
        count = min(ANCHOR_NEIGHBORS, self.anchors.shape[0])
        similarities, neighbors = (F.normalize(embeddings) @ self.anchors.float().T).topk(count)
        distances = (1 - similarities[:, 0]).clamp(min=0) / self.max_distance
        medians = self.anchor_scores[neighbors].topk(count // 2 + 1).values[:, -1]  # ONNX has none
        return torch.maximum(distances, medians)
