"""The review image that `predict` writes beside its CSV file."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from PIL import Image

from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.reporting import gallery

MAX_COLUMNS, MAX_ROWS, MAX_NOVELTY_TILES = 12, 100, 60


class Prediction(NamedTuple):
    """The classifier's output for one image of a collection."""

    image_index: int
    label: int
    confidence: float
    novelty: float  # the out-of-distribution score, scaled so that its threshold is 1

    @property
    def is_unusual(self) -> bool:
        return self.novelty > 1


def draw_class_review(
    images: ImageCollection, predictions: Sequence[Prediction], classes: Sequence[str]
) -> Image.Image:
    """Draw a row of images per predicted class, in order of decreasing confidence."""
    ordered = sorted(predictions, key=lambda item: (item.label, -item.confidence))
    groups = [list(group) for _, group in groupby(ordered, lambda item: item.label)]
    names, rows = gallery.get_drawable_names(classes), []
    for group in groups[:MAX_ROWS]:
        sample = [group[rank] for rank in _select_ranks(len(group))]
        captions = [f"{item.confidence:.1%}{' unusual' * item.is_unusual}" for item in sample]
        tiles = gallery.make_tiles(images, [item.image_index for item in sample], captions)
        rows.append(gallery.GalleryRow(f"{names[group[0].label]} ({len(group):,})", tiles))
    scope = "Predicted" if len(rows) == len(groups) else f"The first {len(rows)} predicted"
    return gallery.draw_gallery(f"{scope} classes, each by decreasing confidence", rows)


def draw_novelty_review(images: ImageCollection, predictions: Sequence[Prediction]) -> Image.Image:
    """Draw the images with the highest novelty, for a run that was trained without labels."""
    sample = sorted(predictions, key=lambda item: -item.novelty)[:MAX_NOVELTY_TILES]
    captions = [f"{item.novelty:.2f}" for item in sample]
    tiles = gallery.make_tiles(images, [item.image_index for item in sample], captions)
    return gallery.draw_gallery("Images with the highest novelty", gallery.wrap_tiles(tiles))


def _select_ranks(count: int) -> list[int]:
    """Select ranks in [0, count), densest at the low-confidence end, where the errors are."""
    size = min(count, MAX_COLUMNS)
    skipped, last = count - size, max(size - 1, 1)
    return [column + round(skipped * (1 - (1 - column / last) ** 6)) for column in range(size)]
