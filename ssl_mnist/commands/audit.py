"""A run's predictions on labeled images that it was not trained on, and what they certify."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.commands.classes import find_target_class, normalize_classes
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.data.sources import load_source, open_evaluation_set, open_test_set
from ssl_mnist.io.label_file import LabelColumns
from ssl_mnist.runs import Checkpoint
from ssl_mnist.uncertainty.risk_control import Certificate, certify_error_rate, certify_miss_rate


class Audit(NamedTuple):
    """The classifier's own predictions, which no label overrides, beside the true labels."""

    probabilities: Tensor  # (N, the run's classes)
    ood_scores: Tensor  # (N,)
    labels: Tensor  # (N,) indices into `classes`
    classes: list[str]  # the run's, and then those without a training label
    excluded_count: int = 0  # images whose labels were used in training
    notes: Sequence[str] = ()  # on how the labels were read

    @classmethod
    def from_run(
        cls,
        checkpoint: Checkpoint,
        data: Path | None,
        label_files: Sequence[Path] = (),
        columns: LabelColumns | None = None,
    ) -> Self:
        """Classify labeled images, except those whose labels the run was trained on.

        Args:
            checkpoint: The run to evaluate.
            data: Labeled images, or None for the run's test set.
            label_files: Labels of `data`. A later file overrides an earlier one.
            columns: The headings to read in `label_files`.

        Raises:
            UserError: No labeled image is of the run's classes, or its test set has changed.
        """
        classifier, provenance = checkpoint.classifier.require_trained(), checkpoint.provenance
        dataset, excluded_count = _load_dataset(checkpoint, data, label_files, columns), 0
        dataset = dataset.with_scale(classifier.scale)
        if data is not None or provenance.config.data.source == "files":
            remaining, excluded_count = provenance.labeled_images.exclude_matches(dataset)
            if remaining is None:
                raise UserError(
                    f"All {excluded_count:,} images to evaluate are labeled training images, or "
                    "copies of them. Label others: `ssl-mnist suggest --random` selects a random "
                    "sample."
                )
            dataset = remaining
        result = classifier.predict_images(dataset.images, show_progress=True)
        outputs = result.probabilities, result.ood_scores
        notes = dataset.collection.notes if data else ()
        return cls(*outputs, dataset.labels, dataset.classes, excluded_count, notes)

    def certify_error_rate(self, max_error: float) -> Certificate:
        """Certify a value of `predict --least-confidence`, which never accepts an unusual image."""
        confidences, predictions = self.probabilities.max(1)
        confidences = confidences.masked_fill(self.ood_scores > 1, -1)
        return certify_error_rate(confidences, predictions == self.labels, max_error)

    def certify_miss_rate(self, target_class: str, max_miss_rate: float) -> Certificate:
        """Certify a value of `predict --min-probability` for one of the run's classes."""
        target = find_target_class(self.classes[: self.probabilities.shape[1]], target_class)
        return certify_miss_rate(
            self.probabilities[:, target], self.labels == target, max_miss_rate
        )


def _load_dataset(
    checkpoint: Checkpoint,
    data: Path | None,
    label_files: Sequence[Path],
    columns: LabelColumns | None,
) -> ImageSet:
    classes = normalize_classes(checkpoint.classifier.classes)
    if data is None:
        if label_files:
            raise UserError(f"--label-file {label_files[0]} requires DATA: evaluate RUN DATA.")
        return _load_test_set(checkpoint, classes)
    paths, split = list(map(str, label_files)), "train" if label_files else "test"
    collection = open_evaluation_set(str(data), paths, columns or LabelColumns(), split)
    dataset = ImageSet.from_collection(collection, classes)
    if dataset.labels[dataset.labels >= 0].min() >= len(classes):
        source, expected = ", ".join(paths) or data, ", ".join(classes[:20])
        raise UserError(f"No label of {source} is a class of the run: {expected}.")
    return dataset


def _load_test_set(checkpoint: Checkpoint, classes: list[str]) -> ImageSet:
    provenance = checkpoint.provenance
    config, test_set = provenance.config.data, None
    if config.source != "files":
        test_set = load_source(config).test
    elif (config.test_path or "test" in provenance.fingerprints) and (
        images := open_test_set(config)
    ):
        test_set = ImageSet.from_collection(images, classes)
    if test_set is None:
        raise UserError("The run has no test set. Pass labeled images: evaluate RUN DATA.")
    if provenance.fingerprints.get("test") not in (None, test_set.compute_fingerprint()):
        raise UserError("The run's test set has changed. To evaluate on it, pass it as DATA.")
    return test_set
