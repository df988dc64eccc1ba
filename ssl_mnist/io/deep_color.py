"""Decoding of 16-bit color PNG, PPM and JPEG 2000 files, whose low byte Pillow drops."""

import re
from typing import BinaryIO

import numpy as np
from PIL import Image

HEADER_SIZE = 4096
_PPM_HEADER = re.compile(rb"P6(?:(?:\s|#[^\n]*\n)+\d+){2}(?:\s|#[^\n]*\n)+65535\s")
# The markers SOC and SIZ, 38 bytes of geometry, and the first component's bit depth minus 1.
_JPEG_2000_HEADER = re.compile(rb"\xff\x4f\xff\x51.{38}\x0f", re.DOTALL)


def is_16_bit_color(image: Image.Image, header: bytes) -> bool:
    """Return whether the opened `image` has several 16-bit bands, given the file's first bytes."""
    if image.mode not in ("LA", "RGB", "RGBA"):
        return False
    if image.format == "JPEG2000":
        return bool(_JPEG_2000_HEADER.search(header))
    return header[24] == 16 if image.format == "PNG" else bool(_PPM_HEADER.match(header))


def decode_16_bit_color(file: BinaryIO, image: Image.Image) -> np.ndarray:
    """Return the samples of a file for which `is_16_bit_color` is true, as uint16 (H, W, C)."""
    import imagecodecs

    file.seek(0)
    content = file.read()
    if header := _PPM_HEADER.match(content):
        values = np.frombuffer(content, ">u2", 3 * image.height * image.width, header.end())
        return values.reshape(image.height, image.width, 3)
    return (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode)(content)
