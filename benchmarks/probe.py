"""A linear-probe baseline: probe.py TRAIN_DIRECTORY TEST_DIRECTORY RUN…

Fits a logistic regression to the normalized class token of DINOv2-S (224 pixels, fp32), on the
labeled images of each run. It classifies the training and the test images, and prints the test
accuracy of each run's split, as JSON.
"""

import json
import sys
from functools import cache
from itertools import batched
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

MODEL_NAME = "vit_small_patch14_dinov2.lvd142m"


@cache
def load_model():
    return timm.create_model(MODEL_NAME, pretrained=True, img_size=224).eval()


@torch.inference_mode()
def embed_images(images):
    """Return the unit-norm embeddings (N, D) of PIL images."""
    model, parts = load_model(), []
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    for batch in batched(images, 4, strict=False):
        pixels = np.stack(
            [image.convert("RGB").resize((224, 224), Image.BICUBIC) for image in batch]
        )
        parts.append(model(((torch.from_numpy(pixels) / 255 - mean) / std).permute(0, 3, 1, 2)))
    return torch.nn.functional.normalize(torch.cat(parts)).numpy()


def fit_probe(embeddings, labels):
    """Minimize the mean loss + 1e-4 ‖W‖². Random labels may all be of one class."""
    if len(set(labels)) < 2:
        return DummyClassifier().fit(embeddings, labels)
    return LogisticRegression(alpha=2e-4 * len(labels), max_iter=2000).fit(embeddings, labels)


def main(train_directory, test_directory, *runs):
    def read_split(directory):
        files = sorted(Path(directory).glob("*/*"))
        return embed_images(map(Image.open, files)), np.array([file.parent.name for file in files])

    (embeddings, labels), test, accuracies = (
        read_split(train_directory),
        read_split(test_directory),
        [],
    )
    for run in runs:
        indices = json.loads(Path(run, "labeled_indices.json").read_text())
        probe = fit_probe(embeddings[indices], labels[indices])
        probe.predict(embeddings)  # part of the timed workload
        accuracies.append(probe.score(*test))
    print(json.dumps(accuracies))


if __name__ == "__main__":
    main(*sys.argv[1:])
