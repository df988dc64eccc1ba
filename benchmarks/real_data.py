"""The data sets of docs/results.md, from the directory in the environment variable `REAL_DATA`."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import CACHE_DIRECTORY, IS_SMOKE, select_size, train_seeds

from ssl_mnist.data.sources import load_official_dataset
from ssl_mnist.io.image_array import to_rgb_image
from ssl_mnist.io.inputs import open_collection

LABEL_COUNTS = {  # 10 per class, or 5 above ten classes; 4 for cifar100, and 20 for solar_cells
    **{"eurosat": 100, "malaria": 20, "flowers": 50, "gtsrb": 215, "pets": 185},
    **{"blood_cells": 80, "plankton": 170, "solar_cells": 40, "cifar100": 400},
    **{"letters46": 230, "sudoku": 100, "meter": 100, "bangla": 100},
} | select_size({}, dict.fromkeys(["eurosat", "meter", "bangla"], 30))
SPLITS = "train", "test"
SMOKE_IMAGES_PER_CLASS = {"train": 6, "test": 2}
LABELS_PER_CLASS = select_size(10, 3)


class LabeledImages(NamedTuple):
    """Arrays of images (N, H, W) or (N, H, W, C), and of integer labels (N,)."""

    images: np.ndarray
    labels: np.ndarray

    def take_subset(self, indices):
        """Return the samples at `indices`, which is an index array or a slice."""
        return LabeledImages(self.images[indices], self.labels[indices])

    def limit_classes(self, counts):
        """Return the first `counts[c]` samples of each class c, sorted by class."""
        by_class = [np.flatnonzero(self.labels == c)[:count] for c, count in enumerate(counts)]
        return self.take_subset(np.concatenate(by_class))

    def save_npz(self, name):
        """Write NAME.npz to the cache directory, and return its path."""
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        np.savez(CACHE_DIRECTORY / name, images=self.images, labels=self.labels)
        return CACHE_DIRECTORY / f"{name}.npz"


def get_split_path(name, split):
    """Return the directory or .npz file of a split, or in smoke mode that of a small subset."""
    root = Path(os.environ["REAL_DATA"])
    path = root / name / split if (root / name).is_dir() else root / f"{name}_{split}.npz"
    if not IS_SMOKE:
        return path
    subset_path, count = CACHE_DIRECTORY / f"{name}_{split}", SMOKE_IMAGES_PER_CLASS[split]
    if path.is_file():
        dataset = LabeledImages(**np.load(path))
        counts = [count] * (dataset.labels.max() + 1)
        return dataset.limit_classes(counts).save_npz(subset_path.name)
    for class_directory in path.iterdir():
        (subset_path / class_directory.name).mkdir(parents=True, exist_ok=True)
        for file in sorted(class_directory.iterdir())[:count]:
            shutil.copyfile(file, subset_path / class_directory.name / file.name)
    return subset_path


def train_on_dataset(name, *overrides):
    """Return the cached runs, one per seed, on a data set of `LABEL_COUNTS`."""
    train_path, test_path = (get_split_path(name, split) for split in SPLITS)
    paths = f"data.path={train_path}", f"data.test_path={test_path}"
    return train_seeds(*paths, f"labels={LABEL_COUNTS[name]}", *overrides)


def read_labels(path):
    """Return the class name of each image at `path`, as an array of strings."""
    return np.array(open_collection(path).labels)


def embed_for_probe(name, split, indices):
    """Return the probe's embeddings (N, D) of a split's images at `indices`, cached on disk."""
    import probe

    collection, path = (
        open_collection(get_split_path(name, split)),
        CACHE_DIRECTORY / f"probe_{name}_{split}.npy",
    )
    embeddings = np.load(path) if path.exists() else np.zeros((len(collection), 384), np.float32)
    if missing := [index for index in indices if not embeddings[index].any()]:
        embeddings[missing] = probe.embed_images(map(to_rgb_image, collection.read_images(missing)))
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        np.save(path, embeddings)
    return embeddings[list(indices)]


def load_npz_dataset(name):
    """Return the training and test `LabeledImages` of a data set that is stored as .npz files."""
    return [LabeledImages(**np.load(get_split_path(name, split))) for split in SPLITS]


def load_mnist(source="MNIST"):
    """Return the training and test `LabeledImages` of MNIST or FashionMNIST."""
    subset = slice(select_size(None, 600))
    return [
        LabeledImages(split.images[subset, 0].numpy(), split.labels[subset].numpy())
        for split in load_official_dataset(source, 0)[:2]
    ]


def sample_labels(labels, count_per_class, seed):
    """Return `labels` with all but `count_per_class` random labels of each class set to −1."""
    order, sampled = np.random.default_rng(seed).permutation(len(labels)), np.full(len(labels), -1)
    for label in np.unique(labels[labels >= 0]):
        sampled[order[labels[order] == label][:count_per_class]] = label
    return sampled
