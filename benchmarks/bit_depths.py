"""Test accuracy on the same EuroSAT pixels, saved as TIFF files of several sample types.

Only the paths and the label count are set, so each run selects its own kind of data.
"""

import numpy as np
import tifffile
from harness import CACHE_DIRECTORY, get_accuracies, limit_cases, print_percentages, train_seeds
from PIL import Image
from real_data import LABEL_COUNTS, SPLITS, get_split_path

NO_DATA, NO_DATA_PIXELS = -9999, 4
GDAL_NODATA_TAG = (42113, "s", 0, str(NO_DATA))


def widen_samples(pixels, bits):
    """Return 8-bit `pixels` as `bits`-bit values in uint16."""
    return np.round(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


def convert_to_reflectance(pixels):
    """Return 8-bit `pixels` as float32 in [0, 0.4], with a few no-data pixels."""
    reflectance = pixels * np.float32(0.4 / 255)
    reflectance[0, :NO_DATA_PIXELS] = NO_DATA
    return reflectance


CONVERSIONS = {
    "color_float_no_data": convert_to_reflectance,
    "color_8": lambda pixels: pixels,
    "color_10_in_16": lambda pixels: widen_samples(pixels, 10),
    "color_12_in_16": lambda pixels: widen_samples(pixels, 12),
    "color_16": lambda pixels: widen_samples(pixels, 16),
}


def write_split(case, split):
    """Write a split in the sample type of `case`, and return its directory."""
    root = CACHE_DIRECTORY / "bit_depths" / case / split
    for source in get_split_path("eurosat", split).glob("*/*"):
        pixels = CONVERSIONS[case](np.asarray(Image.open(source).convert("RGB")))
        path = root / source.parent.name / f"{source.stem}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        tags = [GDAL_NODATA_TAG] if pixels.dtype == np.float32 else []
        tifffile.imwrite(path, pixels, photometric="rgb", extratags=tags)
    return root


if __name__ == "__main__":
    for case in limit_cases(CONVERSIONS):
        train_path, test_path = (write_split(case, split) for split in SPLITS)
        paths = f"data.path={train_path}", f"data.test_path={test_path}"
        runs = train_seeds(*paths, f"labels={LABEL_COUNTS['eurosat']}")
        print_percentages(case, get_accuracies(runs))
