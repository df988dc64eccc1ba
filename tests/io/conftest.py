import pytest
from PIL import Image


@pytest.fixture
def write_directory(tmp_path):
    """Return a function that writes a small image under each name and returns the directory."""

    def write_images(*names, directory="images"):
        for gray_level, name in enumerate(names):
            (path := tmp_path / directory / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), gray_level).save(path)
        return tmp_path / directory

    return write_images
