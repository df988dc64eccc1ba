import pytest
from PIL import Image

from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.data.leakage import LabeledImageIndex
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection


@pytest.fixture
def dataset(write_images, tmp_path):
    return write_images(tmp_path, {0: "a/x.png", 400: "b/y.png", 800: "unlabeled/z.png"})


def build_index(directory):
    return LabeledImageIndex.from_images(ImageSet.from_collection(open_collection(directory)))


def test_training_files_are_recognized_without_decoding(dataset, monkeypatch):
    index = build_index(dataset)
    monkeypatch.delattr(ImageCollection, "compute_digests")
    assert index.find_labels(open_collection(dataset)) == {0: "a", 1: "b"}


def test_label_applies_to_a_lossless_copy_but_not_to_a_lossy_one(dataset):
    index, paths = build_index(dataset), [dataset / "copy.jpg", dataset / "copy.bmp"]
    for path in paths:
        Image.open(dataset / "b/y.png").save(path)
    assert index.find_labels(ImageCollection.from_files(paths)) == {1: "b"}


def test_identical_images_with_conflicting_labels_have_none(dataset, write_images):
    index = build_index(write_images(dataset, {0: "b/x.png"}))
    assert index.find_labels(open_collection(dataset)) == {2: "b"}
