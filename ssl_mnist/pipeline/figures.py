"""The figures of a finished run."""

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ssl_mnist.base.images import ImageFormat, to_float
from ssl_mnist.base.seeding import draw_sample
from ssl_mnist.data.dataset import ImageSet, preprocess_readable
from ssl_mnist.data.statistics import THUMBNAIL_FORMAT
from ssl_mnist.inference.forward import Outputs, reconstruct_images, run_inference
from ssl_mnist.pipeline.result import TrainingResult
from ssl_mnist.reporting.figures import draw_confusion_matrix, draw_mosaic, draw_reconstructions
from ssl_mnist.reporting.gallery import draw_gallery, get_drawable_names, make_tiles, wrap_tiles
from ssl_mnist.training.tensorboard import RunLogger
from ssl_mnist.uncertainty.proportion import compute_confusion_matrix

MAX_TILES = 40


def draw_figures(result: TrainingResult, outputs: Outputs | None) -> dict[str, Image.Image]:
    """Return the figures by name. `outputs` are the classifier's on the test set."""
    (classifier, _, ood_indices, issues, _), (module, datamodule) = (
        result.assessment,
        result.training,
    )
    network, train, test = classifier.network, result.split.train, result.split.test
    samples = datamodule.test or datamodule.data
    subset = train.take_subset(_sample_indices(train.labels, 96))
    inputs = _preprocess_or_blank(subset, classifier.image_format)
    if inputs.shape[2] > 64:
        inputs = F.interpolate(inputs, 64, mode="bilinear", antialias=True)
    figures = {"inputs": draw_mosaic(to_float(inputs), 16)}
    if network.decoder is not None:
        images = samples.inputs[_sample_indices(samples.labels, 48)]
        logits = reconstruct_images(network, run_inference(network, images).encodings)
        figures["reconstructions"] = draw_reconstructions(to_float(images), logits.sigmoid())
    if classifier.is_trained and test and outputs:
        confidence, predictions = outputs.logits.softmax(1).max(1)
        counts = compute_confusion_matrix(predictions, test.labels, len(test.classes))
        figures["confusion_matrix"] = draw_confusion_matrix(counts, test.classes)
        errors = (predictions != test.labels).nonzero()[:, 0]
        worst = errors[confidence[errors].argsort(descending=True)[:MAX_TILES]].tolist()
        title = f"The {len(worst)} most confident of {len(errors)} errors: true → predicted"
        pairs = [(index, int(predictions[index])) for index in worst]
        figures["worst_mistakes"] = _draw_changes(title if worst else "No errors", test, pairs)
    if ood_indices is not None and len(ood_indices):
        indices = ood_indices[_sample_indices(ood_indices, MAX_TILES).sort().values].tolist()
        title = f"{len(indices)} of the {len(ood_indices):,} out-of-distribution images"
        tiles = make_tiles(train.collection, indices, [""] * len(indices))
        figures["unreached"] = draw_gallery(title, wrap_tiles(tiles))
    if pairs := [(issue.sample_index, issue.suggested_label) for issue in issues[:MAX_TILES]]:
        figures["suspect_labels"] = _draw_changes("Label issues: label → suggestion", train, pairs)
    return figures | module.pictures(network, samples)


def log_projector(logger: RunLogger, result: TrainingResult, step: int) -> None:
    """Log the latents of 1,000 test images or, if there are none, training images."""
    datamodule, images = result.training.datamodule, result.split.test or result.split.train
    samples, indices = datamodule.test or datamodule.data, _sample_indices(images.labels, 1000)
    sprites = inputs = samples.inputs[indices]
    if samples.images is None:
        sprites = _preprocess_or_blank(images.take_subset(indices), THUMBNAIL_FORMAT)
    names = [[*images.classes, "?"][label] for label in images.labels[indices].tolist()]
    latents = run_inference(result.assessment.classifier.network, inputs).latents
    logger.log_latents(latents, to_float(sprites), names, step)


def _preprocess_or_blank(images: ImageSet, image_format: ImageFormat) -> Tensor:
    """Preprocess the images again. A file that was deleted during training is black."""
    indices, values, _ = preprocess_readable(images.images, image_format)
    result = torch.zeros(len(images.labels), *image_format.shape, dtype=torch.uint8)
    return result.index_put_((torch.tensor(indices),), values) if indices else result


def _sample_indices(rows: Tensor, count: int) -> Tensor:
    return draw_sample(torch.arange(len(rows)), count)


def _draw_changes(title: str, images: ImageSet, pairs: list[tuple[int, int]]) -> Image.Image:
    """Draw each (image index, other class) pair, captioned with its label and that class."""
    names = get_drawable_names(images.classes)
    captions = [f"{names[images.labels[index]]} → {names[other]}" for index, other in pairs]
    tiles = make_tiles(images.collection, [index for index, _ in pairs], captions)
    return draw_gallery(title, wrap_tiles(tiles))
