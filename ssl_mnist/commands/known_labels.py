"""The labels that take precedence over predictions: a run's own, and those of label files."""

from collections.abc import Mapping
from typing import NamedTuple

from ssl_mnist.commands.classes import normalize_classes
from ssl_mnist.data.dataset import sort_class_names
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.runs import Checkpoint


class KnownLabels(NamedTuple):
    """The known classes of a collection's images, as indices into `classes` by image index."""

    from_run: dict[int, int]
    from_files: dict[int, int]
    classes: list[str]  # the run's, and then those that only the label files have


def find_known_labels(
    checkpoint: Checkpoint, images: ImageCollection, file_labels: Mapping[int, str]
) -> KnownLabels:
    """Find the run's labeled images by content, and encode their labels and `file_labels`.

    Args:
        checkpoint: A run that was trained with labels.
        images: The inputs. Their own labels, such as directory names, are not used.
        file_labels: Class names by image index. Blank ones have no effect.
    """
    classes = checkpoint.classifier.classes
    indices = {name: index for index, name in enumerate(normalize_classes(classes))}
    indices |= {name: index for index, name in enumerate(classes)}
    new_classes = sort_class_names(set(file_labels.values()) - {"", *indices})
    indices |= {name: index for index, name in enumerate(new_classes, len(classes))}
    run_labels = checkpoint.provenance.labeled_images.find_labels(images)
    return KnownLabels(
        {index: indices[name] for index, name in run_labels.items()},
        {index: indices[name] for index, name in file_labels.items() if name},
        [*classes, *new_classes],
    )
