"""Zero-shot classifiers, from the class names and a text-aligned encoder."""

import re
from collections.abc import Callable, Sequence

from torch import Tensor

from ssl_mnist.propagation.linear import LinearClassifier

LOGIT_SCALE = 100.0  # CLIP's own, at which its cosines are roughly calibrated
MAX_P_VALUE = 0.01  # of the names' accuracy on the labels, if they were unrelated to the images


def format_prompt(class_name: str) -> str:
    """Return the sentence that stands for a class.

    >>> format_prompt("03_AnnualCrop"), format_prompt("great-white_shark")
    ('a photo of a 03 annual crop.', 'a photo of a great white shark.')
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-_]", " ", class_name).lower().split()
    return f"a photo of a {' '.join(words)}."


def build_name_classifier(
    compute_text_weights: Callable[[Sequence[str]], Tensor], classes: Sequence[str]
) -> LinearClassifier:
    """Return the zero-shot classifier, given the method of a text-aligned `Encoder`."""
    weight = LOGIT_SCALE * compute_text_weights([format_prompt(name) for name in classes])
    return LinearClassifier(weight, weight.new_zeros(len(classes)))


def is_informative(logits: Tensor, labels: Tensor) -> bool:
    """Return whether logits (H, classes) agree with all labels, or with more than by chance."""
    from scipy.special import bdtrc

    predictions, class_count = logits.argmax(1), logits.shape[1]
    counts = predictions.bincount(minlength=class_count) * labels.bincount(minlength=class_count)
    chance, correct_count = float(counts.sum()) / len(labels) ** 2, (predictions == labels).sum()
    p_value = bdtrc(int(correct_count) - 1, len(labels), chance)
    return bool(correct_count == len(labels) or p_value < MAX_P_VALUE)
