"""Isolates the tests, the doctests and their subprocesses from the user's caches and the hub."""

import os
import tempfile

import torch

CACHE_DIRECTORY = tempfile.TemporaryDirectory()
os.environ.update(
    SSL_MNIST_CACHE=CACHE_DIRECTORY.name,
    HF_HOME=CACHE_DIRECTORY.name,
    HF_HUB_CACHE=CACHE_DIRECTORY.name,
    HF_HUB_OFFLINE="1",
    OMP_NUM_THREADS="1",
)
for variable in "SSL_MNIST_BACKBONE", "SSL_MNIST_PLUGINS":
    os.environ.pop(variable, None)
torch.set_num_threads(1)
