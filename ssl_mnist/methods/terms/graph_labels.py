"""Cross-entropy on propagated labels, which the teacher corrects once.

Label propagation errs on whole clusters, such as writing styles without a label, and plain
self-training would reinforce those errors. So the network first trains without the low-confidence
samples, and its teacher then relabels them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.data.sampler import IndexGroup
from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.inference.forward import run_inference
from ssl_mnist.methods.teacher import Teacher
from ssl_mnist.methods.term import Step, Term
from ssl_mnist.propagation.relabeling import find_low_confidence, relabel_nodes
from ssl_mnist.propagation.sharpening import diffuse_and_sharpen

MIN_HARD_EXAMPLES = 500  # fewer would be memorized
MIN_RELABELED_CONFIDENCE = 0.7


@dataclass(eq=False, kw_only=True)
class GraphLabels(Term):
    """H(ŷ(u), f(u)), with ŷ from `TrainingData.propagation`, and with hard-example mining."""

    low_confidence_fraction: float  # of each class, excluded until `relabel_phase`
    relabel_phase: str
    relabel: bool  # False admits the excluded samples with their propagated labels
    hard_batch_fraction: float  # of each batch after relabeling, sampled from the hard examples
    hard_pool_fraction: float  # of all samples, mined by margin; 0 uses the relabeled ones instead
    label_smoothing: float

    def __post_init__(self) -> None:
        super().__init__()  # which a dataclass's own __init__ does not call

    def setup(self, data: TrainingData) -> None:
        probabilities = data.propagated_probabilities
        self.propagated_labels = probabilities.argmax(1)
        self.is_uncertain = torch.zeros_like(data.labels, dtype=torch.bool)
        if data.propagation and len(data.pool_indices):
            graph, fraction = data.propagation.refined_graph, self.low_confidence_fraction
            self.is_uncertain = find_low_confidence(graph, probabilities, fraction)
        targets = self.propagated_labels.masked_fill(self.is_uncertain, -1)  # −1 is not sampled
        self.targets = torch.nn.Buffer(targets.where(data.labels < 0, data.labels))
        self.is_hard = torch.nn.Buffer(torch.zeros_like(self.is_uncertain))
        if self.hard_pool_fraction:
            self.hardness = torch.nn.Buffer(self.is_uncertain.float())  # a moving average

    def on_phase_start(self, phase: str, data: TrainingData, teacher: Teacher) -> None:
        if phase != self.relabel_phase or not data.propagation or not self.is_uncertain.any():
            return
        probabilities, graph = data.propagation.probabilities, data.propagation.refined_graph
        if self.relabel:
            mask = self.is_uncertain
            logits = run_inference(teacher.get_eval_network(), data.inputs[mask]).logits
            probabilities = relabel_nodes(graph, probabilities, mask, logits.softmax(1))
            rounds = min(data.propagation.refinement.rounds, 3)
            probabilities = diffuse_and_sharpen(graph, probabilities, data.labels, rounds)
        confidence, predictions = probabilities.max(1)
        is_confident = confidence > MIN_RELABELED_CONFIDENCE
        self.targets.copy_(predictions.where(is_confident, -1).where(data.labels < 0, data.labels))
        self.is_hard.copy_(self.is_uncertain & is_confident)

    def refresh(self) -> None:
        if self.hard_pool_fraction and self.is_hard.any():
            indices = (self.targets >= 0).nonzero()[:, 0]
            count = max(int(self.hard_pool_fraction * len(indices)), MIN_HARD_EXAMPLES)
            hardest = self.hardness[indices].topk(min(count, len(indices))).indices
            self.is_hard.zero_()[indices[hardest]] = True

    def shares(self, data: TrainingData) -> Sequence[IndexGroup]:
        indices = (self.targets >= 0).nonzero()[:, 0]
        hard = IndexGroup(self.is_hard.nonzero()[:, 0], self.hard_batch_fraction)
        return [hard, *self._group_rare_classes(data, indices), IndexGroup(indices)]

    def _group_rare_classes(self, data: TrainingData, indices: Tensor) -> list[IndexGroup]:
        """Give classes with very few pseudo-labels the same fraction as in the labeled batch."""
        targets = self.targets[indices]
        labels = data.labels[data.labeled_indices].to(indices.device)
        label_fractions = labels.bincount(minlength=data.class_count) / len(labels)
        is_rare = targets.bincount(minlength=data.class_count) / len(targets) < label_fractions / 4
        balanced_labels = data.labels[data.class_balanced_indices].to(indices.device)
        fraction = min(float(is_rare[balanced_labels].float().mean()), 0.25)
        return [IndexGroup(indices[is_rare[targets]], fraction)] if fraction else []

    def get_pseudo_labels(self) -> dict[str, Tensor]:
        return {"graph": self.propagated_labels, "pseudo_label": self.targets}

    def forward(self, step: Step) -> Tensor:
        indices = step.batch.unlabeled_indices
        logits, targets = step.logits[step.batch.unlabeled].float(), self.targets[indices]
        if self.hard_pool_fraction:
            hardness = compute_hardness(logits.detach(), targets)
            self.hardness[indices] = self.hardness[indices].lerp(hardness, 0.7)
        return F.cross_entropy(logits, targets, label_smoothing=self.label_smoothing)


def compute_hardness(logits: Tensor, targets: Tensor) -> Tensor:
    """Return scores (N,) that are highest where the target's margin is near zero.

    A large positive margin gives no gradient, and a large negative one suggests a wrong label.
    """
    columns = targets[:, None]
    margins = logits.gather(1, columns)[:, 0] - logits.scatter(1, columns, -torch.inf).amax(1)
    return (2 * (1.5 - margins)).sigmoid() * (2 * (margins + 1)).sigmoid()
