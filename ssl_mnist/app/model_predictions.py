"""The trained model's predictions for all images, under the classes' current names."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.app.predictions import Prediction
from ssl_mnist.app.worker import TaskProgress
from ssl_mnist.commands.batch_prediction import iterate_predictions
from ssl_mnist.commands.classes import normalize_classes
from ssl_mnist.data.leakage import LabeledImageIndex
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.intensity_scale import IntensityScale
from ssl_mnist.runs import Run

TASK = "Classifying the images"


class RunOutputs(NamedTuple):
    """What a run predicts for N images. An unreadable image has the confidence −1."""

    classes: list[str]
    class_indices: Tensor  # (N,)
    confidences: Tensor  # (N,)
    ood_scores: Tensor  # (N,)
    labels: dict[int, str]  # of the images that the run was trained on, and their exact copies
    labeled_images: LabeledImageIndex
    scale: IntensityScale | None


def classify_images(
    directory: Path, images: ImageCollection
) -> Iterator[TaskProgress | RunOutputs]:
    """Yield the progress, and then the outputs of the run in `directory`."""
    checkpoint = Run(directory).read_checkpoint()
    classifier, count = checkpoint.classifier.require_trained(), len(images)
    class_indices = torch.zeros(count, dtype=torch.long)
    confidences, ood_scores = torch.full((count,), -1.0), torch.zeros(count)
    images = images.with_scale(classifier.scale)
    for indices, batch in iterate_predictions(classifier, images, [], show_progress=False):
        confidences[indices], class_indices[indices] = batch.probabilities.float().cpu().max(1)
        ood_scores[indices] = batch.ood_scores.float().cpu()
        yield TaskProgress(TASK, (indices[-1] + 1) / count)
    classes, labeled_images = classifier.classes, checkpoint.provenance.labeled_images
    outputs = class_indices, confidences, ood_scores, labeled_images.find_labels(images)
    yield RunOutputs(normalize_classes(classes), *outputs, labeled_images, classifier.scale)


class ModelPredictions:
    """A run's outputs, with its classes renamed and merged as the labels have been since.

    Attributes:
        classes: The current names of the run's classes.
        class_indices: (N,) indices into `classes`.
    """

    def __init__(self, outputs: RunOutputs, renamed_classes: Mapping[str, str]) -> None:
        names = [renamed_classes.get(name, name) for name in outputs.classes]
        self.outputs, self.classes = outputs, list(dict.fromkeys(names))
        remapping = torch.tensor([self.classes.index(name) for name in names])
        self.class_indices = remapping[outputs.class_indices]

    def get_prediction(self, index: int) -> Prediction | None:
        """Return an image's predicted class, unless it is unreadable or has just been added."""
        if index >= len(self.class_indices) or self.outputs.confidences[index] < 0:
            return None
        name = self.classes[self.class_indices[index]]
        return Prediction(name, float(self.outputs.confidences[index]))

    def group_by_class(self, excluded: Sequence[int]) -> dict[str, list[int]]:
        """Return the images of each predicted class, least confident first."""
        confidences = self.outputs.confidences.index_fill(0, torch.tensor(excluded).long(), -1)
        order = confidences.argsort(stable=True)[int((confidences < 0).sum()) :]
        predicted = self.class_indices[order]
        return {name: order[predicted == i].tolist() for i, name in enumerate(self.classes)}
