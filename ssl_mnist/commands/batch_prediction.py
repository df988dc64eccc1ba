"""Classify a collection batch by batch, so that memory does not grow with its pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.base.progress import ProgressBar
from ssl_mnist.inference.classifier import Classifier, Predictions
from ssl_mnist.io.collection import ImageCollection, make_read_error


class PoolPredictions(NamedTuple):
    indices: Tensor  # (N,), of the readable images
    probabilities: Tensor  # (N, classes)
    failures: list[str]  # a message for each of the others


def iterate_predictions(
    classifier: Classifier, images: ImageCollection, failures: list[str], show_progress: bool = True
) -> Iterator[tuple[list[int], Predictions]]:
    """Yield each batch's image indices and predictions, and append read errors to `failures`.

    Raises:
        UserError: No image is readable.
    """
    is_empty = True
    with ProgressBar("predicting", len(images), "image", show_progress, delay=0.5) as bar:
        for chunk in classifier.iterate_predictions(images):
            failures += chunk.failures
            bar.update(len(chunk.indices) + len(chunk.failures))
            if chunk.predictions:
                is_empty = False
                yield chunk.indices, chunk.predictions
    if is_empty:
        raise make_read_error(failures)


def predict_pool(classifier: Classifier, images: ImageCollection) -> PoolPredictions:
    """Classify all readable images."""
    indices, probabilities, failures = [], [], list[str]()
    for batch_indices, predictions in iterate_predictions(classifier, images, failures):
        indices += batch_indices
        probabilities.append(predictions.probabilities)
    return PoolPredictions(torch.tensor(indices), torch.cat(probabilities), failures)
