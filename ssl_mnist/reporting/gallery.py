"""Contact sheets: rows of captioned thumbnails of the input images."""

import importlib.util
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.image_array import to_rgb_image

TILE_SIZE, COLUMN_WIDTH, HEADING_WIDTH = 84, 100, 190  # pixels
TITLE_HEIGHT, LINE_HEIGHT, MARGIN = 34, 15, 10  # pixels
ROW_HEIGHT = TILE_SIZE + 2 * LINE_HEIGHT + MARGIN


class Tile(NamedTuple):
    image: Image.Image
    captions: Sequence[str]  # one per line


class GalleryRow(NamedTuple):
    heading: str
    tiles: Sequence[Tile]


def make_tiles(
    images: ImageCollection, indices: Sequence[int], captions: Sequence[str]
) -> list[Tile]:
    """Make thumbnails in the original colors, each captioned with its file name too.

    An image that has become unreadable gets a placeholder, so that it cannot abort a finished job.

    Args:
        images: The collection to read from.
        indices: Indices into `images`.
        captions: The first caption line for each index.
    """
    tiles = []
    for index, caption in zip(indices, captions, strict=True):
        thumbnail, name = _make_thumbnail(images, index), images.names[index]
        tiles.append(Tile(thumbnail, [caption, name if _can_draw(name) else f"image {index + 1}"]))
    return tiles


def _make_thumbnail(images: ImageCollection, index: int) -> Image.Image:
    try:
        image = to_rgb_image(images.read_images([index])[0])
    except UserError:
        placeholder, center = Image.new("RGB", (TILE_SIZE, TILE_SIZE), "lightgray"), TILE_SIZE / 2
        ImageDraw.Draw(placeholder).text(
            (center, center), "unreadable", "black", _load_font(), "mm"
        )
        return placeholder
    is_small = max(image.size) < TILE_SIZE // 2
    resampling = Image.Resampling.NEAREST if is_small else Image.Resampling.BICUBIC
    return ImageOps.contain(image, (TILE_SIZE, TILE_SIZE), resampling)


def wrap_tiles(tiles: Sequence[Tile], columns: int = 10) -> list[GalleryRow]:
    """Split tiles into rows of at most `columns`, without headings."""
    return [GalleryRow("", row) for row in batched(tiles, columns, strict=False)]


def draw_gallery(title: str, rows: Sequence[GalleryRow]) -> Image.Image:
    """Draw the rows below `title`, each with its heading on the left."""
    font = _load_font()
    headings = [_truncate_text(row.heading, HEADING_WIDTH) for row in rows]
    heading_widths = (int(font.getlength(heading)) + MARGIN for heading in headings if heading)
    left = MARGIN + max(heading_widths, default=0)
    width = left + COLUMN_WIDTH * max((len(row.tiles) for row in rows), default=0)
    width = max(width, 2 * MARGIN + int(font.getlength(title)))
    sheet = Image.new("RGB", (width, TITLE_HEIGHT + ROW_HEIGHT * len(rows)), "white")
    canvas = ImageDraw.Draw(sheet)
    canvas.text((MARGIN, MARGIN), title, "black", font)
    for row_index, row in enumerate(rows):
        top = TITLE_HEIGHT + ROW_HEIGHT * row_index
        canvas.text((MARGIN, top + TILE_SIZE // 2 - 7), headings[row_index], "black", font)
        for column_index, tile in enumerate(row.tiles):
            x = left + COLUMN_WIDTH * column_index
            sheet.paste(tile.image, (x, top))
            for line, caption in enumerate(tile.captions):
                y, color = top + TILE_SIZE + 2 + LINE_HEIGHT * line, "dimgray" if line else "black"
                canvas.text((x, y), _truncate_text(caption, COLUMN_WIDTH - 6), color, font)
    return sheet


def get_drawable_names(classes: Sequence[str]) -> list[str]:
    """Return the class names, with `#N` (from 1) for each that the font cannot render."""
    return [name if _can_draw(name) else f"#{number}" for number, name in enumerate(classes, 1)]


def format_legend(classes: Sequence[str]) -> list[str]:
    """Return one line that maps each `#N` to its class name, or no line if there is no `#N`."""
    pairs = zip(get_drawable_names(classes), classes, strict=True)
    entries = [f"{substitute} is {name}" for substitute, name in pairs if substitute != name]
    return [f"In the figures, {', '.join(entries)}."] if entries else []


def _truncate_text(text: str, width: int) -> str:
    """Fit `text` into `width` pixels by eliding its middle, since names differ at their ends."""
    text = " ".join(text.split())
    truncated, length = text, min(len(text), width // 3)
    while _load_font().getlength(truncated) > width:
        length -= 1
        truncated = f"{text[: length // 3]}…{text[length // 3 - length :]}"
    return truncated


def _can_draw(text: str) -> bool:
    return all(map(_has_glyph, text))


@cache
def _has_glyph(character: str) -> bool:
    """Right-to-left scripts count as missing: they need shaping, which some Pillow builds lack."""
    if unicodedata.bidirectional(character) in ("R", "AL") or not character.isprintable():
        return False
    return bytes(_load_font().getmask(character)) != bytes(_load_font().getmask("\uffff"))


@cache
def _load_font() -> ImageFont.FreeTypeFont:
    package = importlib.util.find_spec("matplotlib")  # locates its font without the slow import
    assert package is not None and package.origin is not None
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", 11)
