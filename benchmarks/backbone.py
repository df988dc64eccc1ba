"""Throughput of `predict` on files with a backbone, against timm's fp32 forward pass on tensors.

Requires an idle machine. The embedding cache is empty, and neither time includes loading weights.
"""

import csv
import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import torch
from harness import limit_cases, select_size
from real_data import get_split_path, read_labels, train_on_dataset

from ssl_mnist.base.hardware import choose_precision
from ssl_mnist.base.startup import configure_allocator
from ssl_mnist.commands.predict import run_predict
from ssl_mnist.runs import Run


def measure_timm_throughput(encoder):
    """Return the median images per second of the encoder's unmodified timm model."""
    network, size = encoder.to_exportable().exported_backbone.model, encoder.image_size
    images, rates = torch.rand(8 * 224**2 // size**2, 3, size, size), []
    for _ in range(select_size(6, 1)):
        start = time.perf_counter()
        with torch.inference_mode():
            network(images)
        rates.append(len(images) / (time.perf_counter() - start))
    return statistics.median_high(rates)


def measure_predict_throughput(checkpoint, path):
    """Return the images per second and the accuracy of `predict` on `path`."""
    encoder = checkpoint.classifier.encoder
    encoder.extract_features(torch.rand(1, *encoder.image_format.shape))  # loads the weights
    with (
        tempfile.TemporaryDirectory() as directory,
        patch.dict(os.environ, SSL_MNIST_CACHE=directory),
    ):
        output_path, start = Path(directory, "predictions.csv"), time.perf_counter()
        run_predict(checkpoint, [path], output_path, sort_into=None, min_confidence=0.9)
        seconds = time.perf_counter() - start
        with output_path.open(encoding="utf-8-sig") as file:
            predictions = [row["label"] for row in csv.DictReader(file)]
    return len(predictions) / seconds, (read_labels(path) == predictions).mean()


def main():
    configure_allocator()
    for name in limit_cases(["eurosat", "flowers"]):
        checkpoint = Run(train_on_dataset(name)[0].directory).read_checkpoint()
        encoder, path = checkpoint.classifier.encoder, get_split_path(name, "test")
        for precision in dict.fromkeys(["32-true", choose_precision("cpu")]):
            encoder.accelerator, encoder.precision = "cpu", precision
            timm_rate = measure_timm_throughput(encoder)
            rate, accuracy = measure_predict_throughput(checkpoint, path)
            print(
                f"{name}, {encoder.image_size} pixels, {precision}: {accuracy:.2%} "
                f"at {rate:.1f} images/s, timm {timm_rate:.1f} images/s: {rate / timm_rate:.2f}×",
                flush=True,
            )


if __name__ == "__main__":
    main()
