"""`ssl-mnist count`: the number of images in each class, corrected by a random audit."""

import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from posixpath import dirname
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.commands.batch_prediction import predict_pool
from ssl_mnist.commands.known_labels import find_known_labels
from ssl_mnist.commands.prediction_file import format_prediction_warnings
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.io.collection import ImageCollection, make_read_error
from ssl_mnist.io.csv_writing import escape_invalid_bytes
from ssl_mnist.io.inputs import open_inputs
from ssl_mnist.io.label_file import Annotations, LabelColumns
from ssl_mnist.io.label_merging import format_blank_notes, read_annotations
from ssl_mnist.runs import Checkpoint
from ssl_mnist.uncertainty.prevalence import ClassCount, estimate_counts

type Counts = dict[str, ClassCount]  # by class name


class AuditedPool(NamedTuple):
    """The predictions and the known labels of the readable images. Each tensor is (N,)."""

    names: list[str]
    predictions: Tensor  # as `predict` without a label file gives them
    labels: Tensor  # −1 for an unlabeled image
    is_training: Tensor  # labeled, but not as part of the random sample
    classes: list[str]  # the run's, and then those that only the audit has
    failures: list[str]  # a message for each unreadable image

    @classmethod
    def from_run(
        cls, checkpoint: Checkpoint, images: ImageCollection, audit_labels: Mapping[int, str]
    ) -> Self:
        """Classify `images`, of which a random sample has `audit_labels`, by image index.

        Raises:
            UserError: `audit_labels` has no label besides those that the run was trained on.
        """
        classifier = checkpoint.classifier.require_trained()
        images = images.with_scale(classifier.scale)
        from_run, from_files, classes = find_known_labels(checkpoint, images, audit_labels)
        run_labels = _to_tensor(from_run, len(images))
        labels, is_training = _to_tensor(from_run | from_files, len(images)), run_labels >= 0
        if from_files:  # re-encoded copies, and the images of a run that stores no classes
            audit = ImageSet.from_collection(images.take_subset(from_files))
            is_training[list(from_files)] |= checkpoint.provenance.labeled_images.find_matches(
                audit
            )
        if is_training[labels >= 0].all():
            raise UserError(
                "--label-file labels no image besides those that the run was trained on. Label a "
                "random sample, which `ssl-mnist suggest --random --run RUN` selects."
            )
        indices, probabilities, failures = predict_pool(classifier, images)
        predictions = run_labels[indices].where(run_labels[indices] >= 0, probabilities.argmax(1))
        names = [images.names[index] for index in indices.tolist()]
        return cls(names, predictions, labels[indices], is_training[indices], classes, failures)

    @property
    def audit_size(self) -> int:
        return int(((self.labels >= 0) & ~self.is_training).sum())

    def count_classes(self, indices: Sequence[int] | slice = slice(None)) -> Counts:
        """Estimate the class sizes among the images at `indices`. Training labels are exact."""
        predictions, labels = self.predictions[indices], self.labels[indices]
        is_training, class_count = self.is_training[indices], len(self.classes)
        estimates = estimate_counts(predictions[~is_training], labels[~is_training], class_count)
        predicted_counts = predictions.bincount(minlength=class_count).tolist()
        known_counts = labels[is_training].bincount(minlength=class_count).tolist()
        rows = zip(self.classes, predicted_counts, known_counts, estimates, strict=True)
        return {
            name: ClassCount(predicted, known + estimated, (known + low, known + high))
            for name, predicted, known, (_, estimated, (low, high)) in rows
        }

    def count_by_directory(self) -> dict[str, Counts]:
        """Estimate the class sizes in each directory, from the audited images in it."""
        indices_by_directory = defaultdict(list)
        for index, name in enumerate(self.names):
            indices_by_directory[escape_invalid_bytes(dirname(name)) or "."].append(index)
        return {name: self.count_classes(x) for name, x in sorted(indices_by_directory.items())}


def run_count(
    checkpoint: Checkpoint,
    input_path: Path,
    label_files: Sequence[Path],
    columns: LabelColumns,
    by_directory: bool,
    as_json: bool,
) -> None:
    """Print each class's predicted and estimated number of images, with a 95% interval.

    Args:
        checkpoint: The run to predict with.
        input_path: The images to count.
        label_files: The labels of a uniform random sample of them.
        columns: The headings to read in `label_files`.
        by_directory: Also count each directory that directly contains images.
        as_json: Print JSON instead of tables.

    Raises:
        UserError: There are no audit labels; or some images are unreadable, in which case the
            others are counted first.
    """
    images, failures = open_inputs([input_path])
    if failures:
        raise make_read_error(failures)
    audit = Annotations.merge_all(read_annotations(images, path, columns) for path in label_files)
    notes = [*images.notes, *audit.notes, *format_blank_notes(images, audit, "--label-file")]
    for note in *notes, *format_prediction_warnings(label_files):
        print(note, file=sys.stderr)
    pool = AuditedPool.from_run(checkpoint, images, audit.labels)
    totals, directories = pool.count_classes(), pool.count_by_directory() if by_directory else {}
    if as_json:
        details = {"directories": {name: _to_record(x) for name, x in directories.items()}}
        print(json.dumps(_to_record(totals) | (details if by_directory else {}), indent=2))
    else:
        tables = [f"{name}/\n{_format_table(counts)}" for name, counts in directories.items()]
        print(*tables, "All directories\n" * by_directory + _format_table(totals), sep="\n\n")
    print(
        f"The estimates require that the {pool.audit_size:,} audited images are a uniform random "
        f"sample of {input_path}, as from `ssl-mnist suggest --random --run RUN`.",
        file=sys.stderr,
    )
    if pool.failures:
        raise make_read_error(pool.failures)


def _to_tensor(labels: Mapping[int, int], image_count: int) -> Tensor:
    return torch.tensor([labels.get(index, -1) for index in range(image_count)])


def _to_record(counts: Counts) -> dict[str, Any]:
    return {"classes": {name: count._asdict() for name, count in counts.items()}}


def _format_table(counts: Counts) -> str:
    width = max(map(len, ["class", *counts]))
    lines = [f"{'class':<{width}}  predicted  estimated  {'95% interval':>20}"]
    for name, (predicted, estimated, (low, high)) in counts.items():
        interval = f"{low:,} to {high:,}"
        lines.append(f"{name:<{width}}  {predicted:>9,}  {estimated:>9,.0f}  {interval:>20}")
    return "\n".join(lines)
