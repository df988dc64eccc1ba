"""The CSV file of `predict --output`, which is replaced only if it is provably unedited."""

import codecs
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import Image

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.outputs import SIGNATURE, encode_png, require_replaceable
from ssl_mnist.commands.output_paths import require_writable
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.csv_reading import normalize_heading
from ssl_mnist.io.directories import REVIEW_SUFFIX
from ssl_mnist.io.label_file import Annotations, LabelColumns, LabelFile
from ssl_mnist.io.label_merging import read_annotations

COLUMNS = ("file", "label", "confidence", "novelty", "unusual", "source")
NOVELTY_COLUMNS = ("file", "novelty", "unusual")  # for a run trained without labels
_HEADERS = (COLUMNS[:5], NOVELTY_COLUMNS)  # the first five columns, in every release


class PredictionFile:
    """`F.csv`, with its review image `F.review.png` and the hidden file `.F.csv.sha256`.

    Both of the latter store the SHA-256 digest of the CSV file, so that either can be deleted.
    A CSV file of an earlier release has only the review image. The hidden `.F.csv.original` is a
    copy of the CSV file as it was written, which identifies the rows that the user has edited.
    """

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise UserError(f"--output {path} is not a regular file. Pass a file name.")
        self.path = path
        self.review_path = path.with_suffix(REVIEW_SUFFIX)
        self.digest_path = path.with_name(f".{path.name}.sha256")
        self.original_path = _get_original_path(path)

    @property
    def is_edited(self) -> bool:
        """Whether the file holds predictions and differs from its stored copy."""
        return (
            _has_original(self.path) and self.path.read_bytes() != self.original_path.read_bytes()
        )

    def require_replaceable(self) -> None:
        """Raise `UserError` unless the files are writable, and absent or unedited output."""
        require_writable(self.path)
        require_writable(self.original_path)
        for path in self.review_path, self.digest_path:
            require_writable(path)
            require_replaceable(path)
        if not (self.path.exists() and (table := self.path.read_bytes())):
            return
        header = table.removeprefix(codecs.BOM_UTF8).partition(b"\n")[0].decode(errors="replace")
        if tuple(header.split(",")[:5]) not in _HEADERS:
            cause = "exists and contains no predictions"
        elif not (digests := self._read_digests()):
            cause = f"exists and may have been edited: {self.digest_path.name} is missing"
        elif hashlib.sha256(table).hexdigest() not in digests:
            cause = "was edited after it was written"
        else:
            return
        raise UserError(f"--output {self.path} {cause}. Pass another path, or delete the file.")

    def write(self, table: bytes, review: Image.Image) -> None:
        """Write the files. If this is interrupted, one stored digest still matches the CSV."""
        self.require_replaceable()  # it may have been edited during prediction
        digest = hashlib.sha256(table).hexdigest()
        digests = [digest]
        if self.path.exists():  # valid until the CSV is replaced, which may fail
            digests.append(hashlib.sha256(self.path.read_bytes()).hexdigest())
        write_atomically(self.digest_path, "\n".join([SIGNATURE, *digests, ""]).encode())
        write_atomically(self.path, table)
        write_atomically(self.original_path, table)
        write_atomically(self.review_path, encode_png(review, table=digest))

    def _read_digests(self) -> list[str]:
        digests = []
        with suppress(OSError):
            digests += self.digest_path.read_text(errors="replace").splitlines()[1:]
        with suppress(OSError), Image.open(self.review_path) as review:
            digests += filter(None, [review.info.get("table")])
        return digests


def read_user_labels(
    images: ImageCollection, path: Path, columns: LabelColumns | None = None
) -> Annotations:
    """Read a label file, skipping absent images and, in `predict`'s output, unedited predictions.

    Raises:
        UserError: The file is missing or malformed, or none of its labeled rows matches an image.
    """
    if not _has_original(path):
        return read_annotations(images, path, columns, strict=False)

    def read_column(file: Path, heading: str) -> Annotations:
        return read_annotations(images, file, LabelColumns("file", heading), strict=False)

    annotations, original_path = read_column(path, "label"), _get_original_path(path)
    written, sources = (read_column(original_path, name).labels for name in ("label", "source"))
    labels = {
        index: label
        for index, label in annotations.labels.items()
        if label != written.get(index) or sources.get(index) == "label"
    }
    return annotations._replace(labels=labels)


def format_prediction_warnings(label_files: Iterable[Path]) -> list[str]:
    """Warn of each file of `predict` that is used as ground truth."""
    return [
        f"warning: {path} was written by predict. Unless every row was checked, the model is "
        "compared with its own predictions."
        for path in filter(_has_original, label_files)
    ]


def _get_original_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.original")


def _has_original(path: Path) -> bool:
    """Return whether `path` has a stored copy, and was not replaced by an unrelated file."""
    if not (path.is_file() and _get_original_path(path).is_file()):
        return False
    with suppress(UserError):
        layout = LabelFile.read(path, LabelColumns("file", "label")).table.layout
        return "confidence" in map(normalize_heading, layout.header)
    return False
