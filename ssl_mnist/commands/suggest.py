"""`ssl-mnist suggest`: select the images to label next, and add them to a label file."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ssl_mnist.active_learning.strategies import select_representative, select_uncertain
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.seeding import use_seed
from ssl_mnist.commands.batch_prediction import predict_pool
from ssl_mnist.commands.classes import find_target_class
from ssl_mnist.commands.output_paths import require_writable
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.io.collection import ImageCollection, make_read_error
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.io.intensity_scale import estimate_intensity_scale
from ssl_mnist.io.label_file import LabelColumns, LabelFile, write_labels
from ssl_mnist.io.label_merging import apply_label_file
from ssl_mnist.runs import Checkpoint

MAX_CANDIDATES = 20_000  # a random subset of this size covers every cluster large enough to label


def run_suggest(
    input_path: Path,
    output: Path,
    count: int,
    at_random: bool,
    kind: str,
    seed: int,
    columns: LabelColumns,
    checkpoint: Checkpoint | None = None,
    target_class: str | None = None,
) -> None:
    """Append a row with an empty label to `output` for each selected image.

    Args:
        input_path: The images to select from.
        output: The label file. Images that it lists are excluded. On an error it is unchanged.
        count: Number of images to select.
        at_random: Sample uniformly instead of applying an acquisition function.
        kind: The data kind that determines the encoder if there is no `checkpoint`.
        seed: Seed of the selection.
        columns: The headings to read in `output`.
        checkpoint: A run whose uncertainty guides the selection, and whose labeled images are
            excluded. Without one, representative images are selected.
        target_class: Select the images to which `checkpoint` gives the highest probability of this
            class instead.

    Raises:
        UserError: Fewer than `count` images are unlabeled, or `output` is not a writable label
            file.
    """
    require_writable(output)
    label_file, collection = LabelFile.read(output, columns), open_collection(input_path)
    label_file.require_editable()
    scale = checkpoint.classifier.scale if checkpoint else estimate_intensity_scale(collection)
    collection = collection.with_scale(scale)
    merged = apply_label_file(collection, label_file)
    notes = list(merged.notes)
    label_pairs = zip(collection.labels, merged.labels, strict=True)
    excluded = torch.tensor([any(pair) for pair in label_pairs])
    if excluded.all():  # the input's labels are not classes, or are a simulation's ground truth
        merged = apply_label_file(replace(collection, labels=[""] * len(collection)), label_file)
        excluded[:] = False
    images = ImageSet.from_collection(merged, [])
    excluded[list(label_file.match_labels(collection))] = True
    if checkpoint:
        excluded |= checkpoint.provenance.labeled_images.find_matches(images)
    if count > (limit := int((~excluded).sum())):
        raise UserError(f"--count {count} exceeds the {limit:,} unlabeled images in {input_path}.")
    with use_seed(seed):
        indices = (~excluded).nonzero()[torch.randperm(limit), 0]
        if checkpoint and target_class is not None:
            candidates = collection.take_subset(indices.tolist())
            selected, reasons = _select_likely(
                checkpoint.classifier, candidates, target_class, count
            )
            indices, notes = indices[selected], notes + reasons
        elif not at_random and count < limit:
            indices = torch.cat([indices[:MAX_CANDIDATES], excluded.nonzero()[:MAX_CANDIDATES, 0]])
            subset = images.take_subset(indices)
            selected, reasons = _select_samples(subset, excluded[indices], count, checkpoint, kind)
            indices, notes = indices[selected], notes + reasons
    # The file may have been saved during the selection.
    listed = LabelFile.read(output, columns).match_labels(collection)
    new_rows = {index: "" for index in indices[:count].tolist() if index not in listed}
    write_labels(output, collection, new_rows, columns)
    print(*notes, f"Added {count} rows to {output}. Fill in their label column.", sep="\n")


def _select_likely(
    classifier: Classifier, images: ImageCollection, target_class: str, count: int
) -> tuple[Tensor, list[str]]:
    """Return the indices with the highest probability of a class, and notes on skipped files."""
    target = find_target_class(classifier.require_trained().classes, target_class)
    indices, probabilities, failures = predict_pool(classifier, images)
    if len(indices) < count:
        raise make_read_error(failures)
    return indices[probabilities[:, target].topk(count).indices], _describe_failures(failures)


def _select_samples(
    images: ImageSet, is_excluded: Tensor, count: int, checkpoint: Checkpoint | None, kind: str
) -> tuple[Tensor, list[str]]:
    """Return the selected indices, and notes on the encoder and on skipped files."""
    if checkpoint:
        classifier, notes = checkpoint.classifier.require_trained(), []
        indices, inputs, failures = classifier.prepare_readable(images.images, show_progress=True)
    else:
        from ssl_mnist.pipeline.model_selection import select_encoder  # Hydra is slow to import

        encoder, propagator, selection = select_encoder(images, kind)
        indices, inputs, failures = encoder.embed_readable(images.images, show_progress=True)
        notes = selection.messages
    is_excluded, labels = is_excluded[indices], images.labels[indices]
    if (~is_excluded).sum() < count:
        raise make_read_error(failures)
    if checkpoint:
        selected = select_uncertain(classifier, inputs, count, is_excluded)
    else:
        graph = propagator.build_graph(inputs)
        selected = select_representative(graph, inputs, labels, count, is_excluded)
    return torch.tensor(indices)[selected], notes + _describe_failures(failures)


def _describe_failures(failures: list[str]) -> list[str]:
    return [f"Skipped these images:\n{make_read_error(failures)}"] if failures else []
