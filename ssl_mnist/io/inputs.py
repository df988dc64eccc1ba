"""Open input paths of any supported format as image collections."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ssl_mnist.base.errors import UserError, format_error
from ssl_mnist.io import arrays
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.image_files import get_image_suffixes
from ssl_mnist.io.in_memory import require_batch
from ssl_mnist.io.label_file import LabelColumns
from ssl_mnist.io.label_merging import AnnotatedImages, annotate_images
from ssl_mnist.io.metadata import apply_metadata
from ssl_mnist.io.pixel_table import read_pixel_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
SUPPORTED_INPUTS = "an image directory, an image, or an .npz, .npy, CSV or IDX file"
UNSUPPORTED_FORMATS = {  # description and remedy: suffixes
    "a camera raw file. Convert it to JPEG or TIFF": ".arw .cr2 .cr3 .dng .nef",
    "a document or a vector graphic. Export it as PNG": ".pdf .svg .eps .ps",
    "a DICOM file. Convert it to PNG": ".dcm",
    "a video. Save its frames as images": ".avi .mov .mp4 .mpg",
    "an archive. Extract it, and pass the directory": ".7z .rar .tar .tgz .zip",
    "pickled, and loading it could run code. Use numpy.savez": ".pickle .pkl .pt .pth",
    "a workbook. Pass it as the label file or, if it contains pixels, as CSV": ".ods .xls .xlsx",
}

type Paths = Path | Sequence[Path]


class Splits(NamedTuple):
    """A dataset's splits. `val` and `test` are None if they are absent or have no labels."""

    train: ImageCollection
    val: ImageCollection | None
    test: ImageCollection | None


class _Input(NamedTuple):
    images: ImageCollection  # the images that a label file can refer to
    splits: Sequence[str]  # of each image: train, val or test
    held_out: dict[str, ImageCollection]  # an .npz's other splits, which are indexed separately
    declared_splits: Mapping[int, str] = {}  # by image index, from a metadata file's split column


def open_collection(paths: Paths) -> ImageCollection:
    """Return all images in `paths`.

    An `.npz` with splits contributes only its training split. An image that a metadata file's
    split column holds out is returned unlabeled.
    """
    inputs = [AnnotatedImages(item.images, item.declared_splits) for item in _open_all(paths)]
    return ImageCollection.concatenate_collections([item.hide_held_out_labels() for item in inputs])


def open_inputs(paths: Paths) -> tuple[ImageCollection, list[str]]:
    """Return the images in `paths`, and an error message for each path that fails to open.

    Metadata files are not read, because prediction does not depend on labels.
    """
    paths, collections, failures = _list_paths(paths), [], []
    for path in paths:
        try:
            if _is_image(path):
                collections.append(ImageCollection.from_files([path]))
            else:
                collections.append(_open_input(path, len(paths) > 1, use_metadata=False).images)
        except (UserError, OSError) as error:
            failures.append(format_error(error))
    return ImageCollection.concatenate_collections(collections), failures


def open_splits(
    paths: Paths, label_files: Paths | None = None, columns: LabelColumns | None = None
) -> Splits:
    """Open `paths` as a dataset. Images that belong to no split are training images.

    Args:
        paths: One or more inputs.
        label_files: Applied across the splits; a later one overrides an earlier one. A split
            column overrides the splits of the directories.
        columns: The headings to read in `label_files` or, without any, in the metadata files.

    Raises:
        UserError: If an input or a label file is missing or malformed.
    """
    label_files = _list_paths(label_files or [])
    inputs = _open_all(paths, None if label_files else columns)
    images = ImageCollection.concatenate_collections([item.images for item in inputs])
    splits = [split for item in inputs for split in item.splits]
    if "train" not in splits:  # a lone `test/` directory is the whole input
        splits = ["train"] * len(images)
    declared = [item.declared_splits.get(i) for item in inputs for i in range(len(item.images))]
    splits = [override or split for override, split in zip(declared, splits, strict=True)]
    if label_files:
        images, overrides = annotate_images(images, label_files, columns)
        splits = [overrides.get(index, split) for index, split in enumerate(splits)]
    notes, held_out = list(images.notes), []  # only the training split carries notes
    for name in ("val", "test"):
        parts = [item.held_out[name] for item in inputs if name in item.held_out]
        parts += [_select_split(images, splits, name)] if name in splits else []
        split = replace(ImageCollection.concatenate_collections(parts), notes=())
        if split and not any(split.labels):
            notes.append(f"The {name} split is not used: its {len(split):,} images have no labels.")
        held_out.append(split if any(split.labels) else None)
    return Splits(replace(_select_split(images, splits, "train"), notes=notes), *held_out)


def _select_split(images: ImageCollection, splits: Sequence[str], name: str) -> ImageCollection:
    indices = [index for index, split in enumerate(splits) if split == name]
    return images if len(indices) == len(images) else images.take_subset(indices)


def _list_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def _open_all(paths: Paths, columns: LabelColumns | None = None) -> list[_Input]:
    if not (paths := _list_paths(paths)):
        raise UserError(f"The list of input paths is empty; expected {SUPPORTED_INPUTS}.")
    return [_open_input(path, len(paths) > 1, columns) for path in paths]


def _open_input(
    path: Path, qualify_names: bool, columns: LabelColumns | None = None, use_metadata: bool = True
) -> _Input:
    """Open one input. With `qualify_names`, each image name starts with `path`."""
    if not path.exists():
        raise UserError(f"{path} does not exist; expected {SUPPORTED_INPUTS}.")
    if _is_image(path):
        image = ImageCollection.from_files([path])
        return _Input(image if qualify_names else replace(image, names=[path.name]), ["train"], {})
    if path.is_dir():
        images, splits = ImageCollection.from_directory(path)
        images, declared = apply_metadata(images, path, columns) if use_metadata else (images, {})
        images = _add_prefix(images, f"{path}/") if qualify_names else images
        return _Input(images, splits, {}, declared)
    by_split = {}
    for split, array in _read_arrays(path).items():
        images = ImageCollection.from_array(array.images, array.labels, path)
        images = replace(images, notes=array.notes)
        by_split[split] = _add_prefix(images, f"{path}:") if qualify_names else images
    if not (images := by_split.pop(next(iter(by_split)))):  # the training split, if present
        raise UserError(f"{path} is empty: it contains no images.")
    return _Input(images, ["train"] * len(images), by_split)


def _add_prefix(images: ImageCollection, prefix: str) -> ImageCollection:
    return replace(images, names=[prefix + name for name in images.names])


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in get_image_suffixes() and not path.is_dir()


def _read_arrays(path: Path) -> dict[str, arrays.LabeledArray]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".npz":
        return arrays.read_npz(path)
    if suffix == ".npy":
        require_batch(images := arrays.read_npy(path), path)
        return {"train": arrays.LabeledArray(images)}
    if suffix in TABLE_SUFFIXES:
        return {"train": read_pixel_table(path)}
    if arrays.is_idx(path):
        return {"train": arrays.LabeledArray(arrays.read_idx(path))}
    for description, suffixes in UNSUPPORTED_FORMATS.items():
        if suffix in suffixes.split():
            raise UserError(f"{path} is {description}.")
    raise UserError(f"{path} has an unsupported format; expected {SUPPORTED_INPUTS}.")
