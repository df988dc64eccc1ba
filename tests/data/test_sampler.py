import torch

from ssl_mnist.base.seeding import Stream
from ssl_mnist.data.sampler import IndexGroup, TrainLoader
from ssl_mnist.data.tensors import SampleSet


def build_loader(rank=0, world_size=1):
    indices = torch.arange(24)
    data = SampleSet(images=torch.zeros(24, 1, 28, 28, dtype=torch.uint8), labels=indices)
    loader = TrainLoader(data, 9, 0, Stream.LABELED_ORDER, rank, world_size)
    loader.set_groups([IndexGroup(indices)], 4)
    return loader


def test_batch_depends_only_on_its_step():
    assert torch.equal(list(build_loader())[7].indices, build_loader().get_batch(7).indices)


def test_ranks_partition_an_epoch():
    batches = [build_loader(rank, 2).get_batch(step) for rank in (0, 1) for step in range(3)]
    assert sorted(torch.cat([batch.indices for batch in batches]).tolist()) == list(range(24))
