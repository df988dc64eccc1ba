import torch
from hypothesis import given
from hypothesis import strategies as st

from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.data.sources import Source
from ssl_mnist.data.splits import sample_labeled_indices, split_source

CLASS_SIZES = st.lists(st.integers(1, 20), min_size=2, max_size=6)
SEEDS = st.integers(0, 2**40)


def make_labels(class_sizes):
    return torch.arange(len(class_sizes)).repeat_interleave(torch.tensor(class_sizes))


@given(CLASS_SIZES, SEEDS, st.data())
def test_labeled_sample_is_balanced_and_nested(sizes, seed, data):
    labels, label_count = make_labels(sizes), data.draw(st.integers(len(sizes), sum(sizes)))
    indices = sample_labeled_indices(labels, label_count, seed)
    counts = labels[indices].bincount()
    assert len(indices.unique()) == label_count
    for count, size in zip(counts, sizes, strict=True):
        assert count == size or count >= counts.max() - 1
    assert torch.isin(sample_labeled_indices(labels, len(sizes), seed), indices).all()


@given(CLASS_SIZES, SEEDS, st.data())
def test_split_partitions_images_into_labeled_set_and_pool(sizes, seed, data):
    labels = make_labels(sizes)
    labeled_indices = sample_labeled_indices(labels, len(sizes), seed)
    max_pool_size = len(labels) - len(sizes)
    pool_size = data.draw(st.just("all") | st.integers(0, max_pool_size))
    images = torch.arange(len(labels), dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 1, 4, 4)
    split = split_source(
        Source(ImageSet(images, labels, list("abcdef"))), len(sizes), pool_size, seed
    )
    indices, visible_labels = split.train.images[:, 0, 0, 0].long(), split.train.labels
    assert torch.equal(indices, split.source_indices) and len(indices.unique()) == len(indices)
    assert sorted(indices[split.train.labeled_indices].tolist()) == sorted(labeled_indices.tolist())
    assert (visible_labels < 0).sum() == (max_pool_size if pool_size == "all" else pool_size)
    assert torch.equal(torch.maximum(visible_labels, split.hidden_labels), labels[indices])
    assert (torch.minimum(visible_labels, split.hidden_labels) == -1).all()


def test_random_sampling_follows_the_class_frequencies():
    labels = (torch.arange(10_000) % 10 == 0).long()
    indices = sample_labeled_indices(labels, 1000, seed=0, is_balanced=False)
    assert len(indices.unique()) == 1000 and 70 < labels[indices].sum() < 130
