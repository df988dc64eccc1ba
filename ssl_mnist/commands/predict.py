"""`ssl-mnist predict`: classify any number of images in batches of a few hundred."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ssl_mnist.base.errors import UserError
from ssl_mnist.commands.classes import find_target_class
from ssl_mnist.commands.known_labels import KnownLabels, find_known_labels
from ssl_mnist.commands.prediction_file import PredictionFile, read_user_labels
from ssl_mnist.commands.predictor import Predictor, TargetThreshold
from ssl_mnist.commands.sort_directory import (
    create_sort_directory,
    require_class_directories,
    require_sort_directory,
)
from ssl_mnist.commands.sorting import sort_images
from ssl_mnist.io.collection import make_read_error
from ssl_mnist.io.inputs import open_inputs
from ssl_mnist.io.label_file import Annotations, LabelColumns
from ssl_mnist.reporting.gallery import format_legend
from ssl_mnist.runs import Checkpoint


def run_predict(
    checkpoint: Checkpoint,
    input_paths: Sequence[Path],
    output: Path | None,
    sort_into: Path | None,
    min_confidence: float,
    label_files: Sequence[Path] = (),
    columns: LabelColumns | None = None,
    with_probabilities: bool = False,
    target_class: str | None = None,
    min_probability: float | None = None,
) -> None:
    """Classify images, write the predictions as CSV, and optionally sort the images by class.

    Args:
        checkpoint: The run to predict with. Its labeled images get their labels.
        input_paths: Directories, image files or array files.
        output: The CSV file, which gets a review image beside it; None for standard output. If the
            user has edited it, it is kept, and `sort_into` applies the edits.
        sort_into: The directory that receives a copy of each image, if any.
        min_confidence: Images below this confidence are sorted into `unsure/`.
        label_files: Labels that override the run. A later file overrides an earlier one.
        columns: The headings to read in `label_files`.
        with_probabilities: Add a column for the probability of each class.
        target_class: The class that `min_probability` applies to.
        min_probability: An image gets `target_class` if and only if its probability reaches this.

    Raises:
        UserError: `output` or `sort_into` must not or cannot be written, which is checked first; or
            some images are unreadable, in which case the others are processed first.
    """
    classifier, target = checkpoint.classifier, None
    if sort_into or label_files or with_probabilities or target_class is not None:
        classifier.require_trained()
    if target_class is not None and min_probability is not None:
        target = TargetThreshold(
            find_target_class(classifier.classes, target_class), min_probability
        )
    file = PredictionFile(output) if output else None
    edited_paths = [file.path] if file and sort_into and file.is_edited else []
    if file and not edited_paths:
        file.require_replaceable()
    if sort_into:
        data_paths = [*input_paths, *map(Path, checkpoint.provenance.config.data.paths)]
        require_sort_directory(sort_into, data_paths)

    images, failures = open_inputs(input_paths)
    if not images:
        raise make_read_error(failures)
    images = images.with_scale(classifier.scale)
    paths = [*edited_paths, *label_files]
    annotations = Annotations.merge_all(read_user_labels(images, path, columns) for path in paths)
    for note in *images.notes, *annotations.notes:
        print(note, file=sys.stderr)
    known = KnownLabels({}, {}, classifier.classes)
    if classifier.is_trained:
        known = find_known_labels(checkpoint, images, annotations.labels)
    if sort_into:
        require_class_directories(sort_into, known.classes)
        create_sort_directory(sort_into)  # before the CSV is written, which may be inside it

    predictor = Predictor(classifier, images, known, target, with_probabilities)
    if file is None:
        predictor.stream_csv(sys.stdout.buffer)
    elif edited_paths:
        predictor.predict_rows()
        print(
            f"{file.path} was edited and is kept. Its edits are sorted as labels.", file=sys.stderr
        )
    else:
        predictor.save_csv(file)
        message = f"Wrote {output} and {file.review_path}"
        print(message, *format_legend(known.classes), sep="\n", file=sys.stderr)
    if output or sort_into:  # both read the inputs a second time
        predictor.drop_unreadable_images()
    failures += predictor.failures
    if sort_into:
        arguments = known.classes, predictor.predictions, min_confidence, predictor.accepted_indices
        result = sort_images(sort_into, images, *arguments)
        print(result.summary, file=sys.stderr)
        failures += result.failures
    if failures:
        raise UserError("\n".join(failures))
