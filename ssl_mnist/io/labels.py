"""Normalize label values of any type to class names, with "" for an unlabeled image."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.csv_writing import escape_invalid_bytes

MISSING_VALUES = {"nan", "#n/a", "<na>", "unlabeled", "unlabelled", "no_label"}  # <NA>: pandas
SPREADSHEET_ERROR = re.compile(  # #REF!, #DIV/0!, #NAME?, their translations, and LibreOffice's
    r"#[¡¿]?[^\W\d][\w/ ]+[!?]|#(NV|N/[DB]|Н/Д|GETTING_DATA)|Err:5\d\d"
)
# An exponent requires a sign, because 4e00 is a class name: a Chinese character's code point.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d*|,00?)?([eE][-+]\d\d?)?")
_TO_ASCII_DIGITS = str.maketrans("０１２３４５６７８９－−", "0123456789--")
_MINUS_ONE_FORMATS = ("(1)", "1-")  # accounting formats; class names if other labels are text


def normalize_labels(values: Any, source: object = "y") -> list[str]:
    """Convert label values to class names.

    Args:
        values: Array-like of shape (N,) or (N, 1), or one-hot of shape (N, class_count).
        source: The parameter or file that error messages name.

    Returns:
        N class names, with "" for a missing value, a spreadsheet error or -1.

    Raises:
        UserError: If `values` has another shape, or a row is not one-hot.

    >>> normalize_labels([1.0, "2.0", "007", -1, None, float("nan")])
    ['1', '2', '007', '', '', '']
    """
    texts = [_to_text(value) for value in _flatten_labels(values, source)]
    names = {text: "" if _is_missing(text) else text for text in set(texts)}
    numbers = {name: parse_integer(name) for name in {*names.values()} - {"", *_MINUS_ONE_FORMATS}}
    if all(number is not None or name.isdecimal() for name, number in numbers.items()):
        names |= dict.fromkeys(_MINUS_ONE_FORMATS, "")
        names |= {name: str(number) for name, number in numbers.items() if number is not None}
    return [names[text] for text in texts]


def parse_labels(image_count: int, values: Any, source: object) -> list[str]:
    """Normalize `values` and require one per image. If it is None, all images are unlabeled."""
    names = [""] * image_count if values is None else normalize_labels(values, source)
    if len(names) != image_count:
        raise UserError(f"{source} has {len(names):,} labels for {image_count:,} images.")
    return names


def parse_integer(text: str) -> int | None:
    """Parse `1`, `1.0` or `1e+00`. Return None for other text, including zero-padded `007`."""
    text = text.translate(_TO_ASCII_DIGITS)
    if not _NUMBER.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "."))  # exact beyond a float's 15 digits
    return int(number) if number == int(number) else None


def _flatten_labels(values: Any, source: object) -> list[object]:
    # dtype=object keeps a number among strings a number.
    array = np.asanyarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] > 1:
        return _decode_one_hot(array, getattr(values, "columns", range(array.shape[1])), source)
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise UserError(f"{source} has labels of shape {array.shape}; expected one per image.")
    labels: list[object] = array.ravel().tolist()  # a masked value becomes None
    if array.dtype.kind == "u":  # -1 wraps around to the maximum
        max_value = np.iinfo(array.dtype).max
        if max_value - 1 not in labels:
            return [None if label == max_value else label for label in labels]
    return labels


def _decode_one_hot(array: np.ndarray, classes: Any, source: object) -> list[object]:
    is_one = array == 1
    is_valid = is_one | (array == 0) | (array == -1) | (array != array)  # NaN != NaN
    if (is_invalid_row := ~is_valid.all(1) | (is_one.sum(1) > 1)).any():
        raise UserError(
            f"{source} has labels of shape {array.shape}, and row {is_invalid_row.argmax()} is not "
            "one-hot; expected one label per image."
        )
    return [classes[row.argmax()] if row.any() else None for row in is_one]


def _to_text(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    text = "" if value is None else escape_invalid_bytes(str(value))
    return unicodedata.normalize("NFC", text).rstrip("\0").strip()


def _is_missing(text: str) -> bool:
    is_error = SPREADSHEET_ERROR.fullmatch(text) is not None
    return is_error or text.casefold() in MISSING_VALUES or parse_integer(text) == -1
