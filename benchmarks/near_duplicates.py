"""Usage: near_duplicates.py INPUT…

For each 8-bit image directory or array, print a table row of docs/image-formats.md: the number of
images that match another image, and the percentage of re-saved JPEG copies that match their own.
"""

import io
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.preprocessing.near_duplicates import compute_signatures, match_signatures

MAX_QUERIES = 10_000
COPY_COUNT = 200
QUALITIES = (95, 85, 75, 50)


def compress_image(image: np.ndarray, quality: int) -> Image.Image:
    Image.fromarray(image.squeeze()).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)


def measure_input(path: Path) -> list[float]:
    images = open_collection(path)
    signatures, digests = compute_signatures(images), torch.tensor(images.compute_digests())
    queries, references = torch.cat(list(match_signatures(signatures[:MAX_QUERIES], signatures)), 1)
    cells = [len(images), len(queries[digests[queries] != digests[references]].unique())]
    indices = np.random.default_rng(0).permutation(len(images))[:COPY_COUNT]
    for quality in QUALITIES:
        copies = [compress_image(image, quality) for image in images.read_images(indices)]
        copy_signatures = compute_signatures(ImageCollection.from_python(copies))
        pairs = torch.cat(list(match_signatures(copy_signatures, signatures[indices])), 1)
        cells.append(100 * int((pairs[0] == pairs[1]).sum()) / len(indices))
    return cells


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print("", name, *(f"{cell:,g}" for cell in measure_input(Path(name))), "", sep=" | ")
