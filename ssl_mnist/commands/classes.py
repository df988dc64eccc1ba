"""Match the class names of a run with those of label files and command-line options."""

from collections.abc import Sequence

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.labels import normalize_labels
from ssl_mnist.io.names import format_list


def normalize_classes(classes: Sequence[str]) -> list[str]:
    """Spell a run's classes as labels are read, so that a class `1.0` matches the label `1`."""
    return [new or old for new, old in zip(normalize_labels(list(classes)), classes, strict=True)]


def find_target_class(classes: Sequence[str], name: str) -> int:
    """Return the index of `--target-class` in a run's `classes`, or raise `UserError`."""
    if name in classes:
        return classes.index(name)
    *normalized_classes, normalized_name = normalize_classes([*classes, name])
    if normalized_name not in normalized_classes:
        expected = format_list(classes, 20)
        raise UserError(f"--target-class {name} is not a class of the run; expected {expected}.")
    return normalized_classes.index(normalized_name)
