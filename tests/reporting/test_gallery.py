import numpy as np
from PIL import Image

from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.reporting.gallery import (
    draw_gallery,
    format_legend,
    get_drawable_names,
    make_tiles,
    wrap_tiles,
)


def test_class_name_without_glyphs_is_replaced_by_its_number():
    classes = ["café", "猫", "кот", "قطة"]
    assert get_drawable_names(classes) == ["café", "#2", "кот", "#4"]
    assert format_legend(classes) == ["In the figures, #2 is 猫, #4 is قطة."]


def test_tiles_preserve_color_and_show_the_file_name():
    images = ImageCollection.from_array(np.full((2, 9, 9, 3), (200, 30, 60), np.uint8))
    tiles = make_tiles(images, [1], ["99%"])
    assert tiles[0].captions == ["99%", "1"]
    pixels = np.array(draw_gallery("Title", wrap_tiles(tiles)))
    assert (pixels == (200, 30, 60)).all(2).sum() == 84 * 84


def test_unreadable_image_gets_a_placeholder(tmp_path):
    Image.new("RGB", (9, 9), "red").save(tmp_path / "valid.png")
    (tmp_path / "corrupt.png").write_text("no image")
    paths = [tmp_path / name for name in ("valid.png", "corrupt.png", "deleted.png")]
    tiles = make_tiles(ImageCollection.from_files(paths), [0, 1, 2], [""] * 3)
    assert [tile.captions[1] for tile in tiles] == list(map(str, paths))
    assert [tile.image.getpixel((0, 0)) for tile in tiles] == [(255, 0, 0), *[(211, 211, 211)] * 2]
