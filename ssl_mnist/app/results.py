"""What the audit shows about the trained model. It is recomputed whenever an input changes."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.app.inventory import Inventory
from ssl_mnist.app.model_predictions import TASK, ModelPredictions, RunOutputs, classify_images
from ssl_mnist.app.worker import TaskProgress, Worker
from ssl_mnist.commands.audit import Audit
from ssl_mnist.commands.count import AuditedPool, Counts
from ssl_mnist.commands.evaluation import Evaluation
from ssl_mnist.data.dataset import ImageSet, sort_class_names
from ssl_mnist.uncertainty.risk_control import Certificate


@dataclass(frozen=True)
class ResultInputs:
    run_directory: Path
    inventory: Inventory
    labels: Sequence[str]  # of each image, like `audit_labels`
    audit_labels: Sequence[str]
    held_out_indices: Set[int]  # of the label file's validation and test rows
    renamed_classes: Mapping[str, str]  # since training
    max_error: float


class AuditResults(NamedTuple):
    evaluation: Evaluation
    certificate: Certificate
    counts: Counts
    backlog_count: int  # see `Inventory.count_audit_backlog`


class Results(NamedTuple):
    inputs: ResultInputs
    predictions: ModelPredictions
    unlabeled_by_class: dict[str, list[int]]
    audit: AuditResults | None  # None without an audit label that can be scored


class ResultsWorker(Worker):
    """Classifies the images with the latest run, and scores the predictions on the audit."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: ResultInputs | None = None
        self._results: Results | None = None
        self._classified: tuple[Path, Inventory] | None = None
        self._outputs: RunOutputs | None = None
        self._is_leaked: dict[int, bool] = {}  # whether an audited image copies a training image

    @property
    def results(self) -> Results | None:
        """The latest results of the current run. The labels may have changed since."""
        results, inputs = self._results, self.inputs
        is_same_run = results and inputs and results.inputs.run_directory == inputs.run_directory
        return results if is_same_run else None

    @property
    def is_current(self) -> bool:
        return (results := self._results) is not None and results.inputs is self.inputs

    def submit_inputs(self, inputs: ResultInputs | None) -> None:
        """Replace the inputs, which are None without a run."""
        if inputs != self.inputs:
            self.inputs = inputs
            self.request_update()

    def retry_update(self) -> None:
        self._classified = None
        super().retry_update()

    def update(self) -> None:
        if (inputs := self.inputs) is None:
            return
        if (key := (inputs.run_directory, inputs.inventory)) != self._classified:
            self._classified, self._outputs, self._is_leaked = key, None, {}
            self.progress = TaskProgress(TASK)
            for outputs in self.iterate_results(classify_images, key[0], key[1].collection):
                self._outputs = outputs
        if self._outputs is None:
            return
        predictions = ModelPredictions(self._outputs, inputs.renamed_classes)
        pairs = enumerate(zip(inputs.labels, inputs.audit_labels, strict=True))
        answered = [index for index, pair in pairs if any(pair)]
        groups = predictions.group_by_class([*answered, *inputs.held_out_indices])
        self._results = Results(inputs, predictions, groups, self._score_audit(inputs, predictions))

    def _score_audit(
        self, inputs: ResultInputs, predictions: ModelPredictions
    ) -> AuditResults | None:
        outputs, known = predictions.outputs, predictions.classes
        training_labels = list(inputs.labels)
        for index, name in outputs.labels.items():
            training_labels[index] = inputs.labels[index] or inputs.renamed_classes.get(name, name)
        classes = known + sort_class_names({*training_labels, *inputs.audit_labels} - {"", *known})
        class_indices = {name: index for index, name in enumerate(classes)}
        trained, audited = (
            torch.tensor([class_indices.get(name, -1) for name in names])
            for names in (training_labels, inputs.audit_labels)
        )
        is_readable, is_training = outputs.confidences >= 0, trained >= 0
        is_audited = (audited >= 0) & is_readable
        labels = audited.where(is_audited, trained)
        is_training[is_audited] |= self._find_leaked_images(inputs, outputs, is_audited)
        if not (is_scored := is_audited & ~is_training).any():
            return None

        # Only the largest probability matters. A merge must not add to it, as `predict` does not.
        one_hot = F.one_hot(predictions.class_indices[is_scored], len(known))
        probabilities = one_hot * outputs.confidences[is_scored, None]
        excluded_count = int((is_audited & is_training).sum())
        audit = Audit(
            probabilities, outputs.ood_scores[is_scored], labels[is_scored], classes, excluded_count
        )
        columns = trained.where(trained >= 0, predictions.class_indices), labels, is_training
        predicted, labels, is_training = (column[is_readable] for column in columns)
        counts = AuditedPool([], predicted, labels, is_training, classes, []).count_classes()
        backlog_count = inputs.inventory.count_audit_backlog(inputs.labels, inputs.audit_labels)
        certificate = audit.certify_error_rate(inputs.max_error)
        return AuditResults(Evaluation.from_audit(audit), certificate, counts, backlog_count)

    def _find_leaked_images(
        self, inputs: ResultInputs, outputs: RunOutputs, is_audited: Tensor
    ) -> Tensor:
        """Return a mask over the audited images. Each is decoded only once."""
        indices = is_audited.nonzero()[:, 0].tolist()
        if unchecked := [index for index in indices if index not in self._is_leaked]:
            images = inputs.inventory.collection.take_subset(unchecked).with_scale(outputs.scale)
            matches = outputs.labeled_images.find_matches(ImageSet.from_collection(images))
            self._is_leaked.update(zip(unchecked, matches.tolist(), strict=True))
        return torch.tensor([self._is_leaked[index] for index in indices], dtype=torch.bool)
