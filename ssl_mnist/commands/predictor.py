"""The rows of `predict`: the classifier's output, overridden by a threshold and by labels."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.commands.batch_prediction import iterate_predictions
from ssl_mnist.commands.known_labels import KnownLabels
from ssl_mnist.commands.prediction_file import COLUMNS, NOVELTY_COLUMNS, PredictionFile
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.csv_writing import encode_csv, format_csv, sanitize_cell
from ssl_mnist.reporting.review import Prediction, draw_class_review, draw_novelty_review

TIMESTAMP_RESOLUTION = 2  # seconds, on FAT, the coarsest common file system


class TargetThreshold(NamedTuple):
    """A decision rule that assigns one class by its own probability."""

    class_index: int
    min_probability: float

    def assign_classes(self, probabilities: Tensor) -> Tensor:
        """Return the target where it reaches the threshold, else the best other class, (N,)."""
        others = probabilities.index_fill(1, torch.tensor(self.class_index), -1).argmax(1)
        is_target = probabilities[:, self.class_index].double() >= self.min_probability
        return others.masked_fill(is_target, self.class_index)


class Predictor:
    """Classifies the inputs in one pass, and collects the predictions and the read errors.

    Attributes:
        predictions: One for each readable image.
        accepted_indices: The images that a label or `target` decides, whatever their confidence.
        failures: A message for each unreadable image.
    """

    def __init__(
        self,
        classifier: Classifier,
        images: ImageCollection,
        known: KnownLabels,
        target: TargetThreshold | None = None,
        with_probabilities: bool = False,
    ) -> None:
        self.classifier, self.images, self.target = classifier, images, target
        self.classes, self.labels = known.classes, known.from_run | known.from_files
        self.with_probabilities, self.start_time = with_probabilities, time.time()
        self.columns = list(COLUMNS if classifier.is_trained else NOVELTY_COLUMNS)
        self.columns += [f"p_{name}" for name in self.classes if with_probabilities]
        self.predictions: list[Prediction] = []
        self.failures: list[str] = []

    @property
    def accepted_indices(self) -> set[int]:
        target = self.target.class_index if self.target else None
        return {*self.labels, *(x.image_index for x in self.predictions if x.label == target)}

    def predict_rows(self) -> list[list[str]]:
        """Classify all images, and return their CSV rows."""
        return [row for rows in self._iterate_rows() for row in rows]

    def stream_csv(self, stream: BinaryIO) -> None:
        """Write the rows batch by batch. On a terminal, they replace the progress bar."""
        header = [self.columns]
        for rows in self._iterate_rows(show_progress=not stream.isatty()):
            sanitized_rows = [list(map(sanitize_cell, row)) for row in [*header, *rows]]
            stream.write(format_csv(sanitized_rows).encode())
            stream.flush()
            header = []

    def save_csv(self, file: PredictionFile) -> None:
        """Write all rows and the review image."""
        table = encode_csv([self.columns, *self.predict_rows()])
        if self.classifier.is_trained:
            review = draw_class_review(self.images, self.predictions, self.classes)
        else:
            review = draw_novelty_review(self.images, self.predictions)
        file.write(table, review)

    def drop_unreadable_images(self) -> None:
        """Move the files that became unreadable after classification to `failures`."""
        self.predictions = [item for item in self.predictions if self._check_file(item.image_index)]

    def _check_file(self, index: int) -> bool:
        """Return whether an image is still readable. Only a file that changed is decoded."""
        if (path := self.images.get_path(index)) is None:
            return True
        with suppress(OSError):
            status = path.stat()
            if max(status.st_mtime, status.st_ctime) < self.start_time - TIMESTAMP_RESOLUTION:
                return True
        try:
            self.images.read_images([index])
        except UserError as error:
            self.failures.append(str(error))
            return False
        return True

    def _iterate_rows(self, show_progress: bool = True) -> Iterator[list[list[str]]]:
        """Yield the CSV rows of each batch."""
        batches = iterate_predictions(self.classifier, self.images, self.failures, show_progress)
        for indices, outputs in batches:
            labels, probabilities = self._assign_classes(indices, outputs.probabilities)
            confidences = probabilities.gather(1, labels[:, None])[:, 0]
            columns = labels.tolist(), confidences.tolist(), outputs.ood_scores.tolist()
            batch = list(map(Prediction, indices, *columns, strict=True))
            self.predictions += batch
            printed = probabilities if self.with_probabilities else probabilities[:, :0]
            yield list(map(self._format_row, batch, printed.tolist(), strict=True))

    def _assign_classes(self, indices: list[int], probabilities: Tensor) -> tuple[Tensor, Tensor]:
        """Return the classes (N,), and the probabilities, which are one-hot for labeled images."""
        labels = (
            self.target.assign_classes(probabilities) if self.target else probabilities.argmax(1)
        )
        if not self.labels:
            return labels, probabilities
        known = torch.tensor([self.labels.get(index, -1) for index in indices])
        labels = known.where(known >= 0, labels)
        probabilities = F.pad(probabilities, (0, len(self.classes) - probabilities.shape[1]))
        one_hot = F.one_hot(labels, len(self.classes))
        return labels, probabilities.where(known[:, None] < 0, one_hot)

    def _format_row(self, prediction: Prediction, probabilities: list[float]) -> list[str]:
        index, label, confidence, novelty = prediction
        name, ood_cells = self.images.names[index], [f"{novelty:.3f}", f"{prediction.is_unusual:d}"]
        if not self.classifier.is_trained:
            return [name, *ood_cells]
        source = "label" if index in self.labels else "model"
        cells = [name, self.classes[label], f"{confidence:.4f}", *ood_cells, source]
        return cells + [f"{probability:.6g}" for probability in probabilities]
