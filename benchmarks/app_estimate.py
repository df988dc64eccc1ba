"""The app's accuracy estimate after its own choice of labels: app_estimate.py [DATASET…].

It is compared with the accuracy of the app's predictions on the test images. These are nodes of
the graph, like any unlabeled image, but are never queried.
"""

import sys
from itertools import takewhile

import numpy as np
from harness import SEEDS, limit_cases, select_size
from labeling_loop import embed_like_app, simulate_app
from real_data import SPLITS, get_split_path

from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection

DATASETS = [
    *("bangla", "letters46", "meter", "sudoku", "gtsrb", "eurosat", "malaria", "flowers"),
    *("pets", "blood_cells", "plankton", "solar_cells", "cifar100"),
]
LABEL_COUNTS = select_size((40, 80, 120), (20,))
UPDATE_INTERVAL = 10  # labels between two updates of the predictions


def measure_dataset(name):
    """Print the error in percentage points, and return whether each interval held the accuracy."""
    train, test = (open_collection(get_split_path(name, split)) for split in SPLITS)
    collection = ImageCollection.concatenate_collections([train, test])
    graph, test_indices = embed_like_app(collection)[1], range(len(train), len(collection))
    errors, is_covered = [], []
    for seed in SEEDS:
        steps = simulate_app(graph, collection.labels, seed, set(test_indices), UPDATE_INTERVAL)
        for predictions in takewhile(lambda x: x.label_count <= LABEL_COUNTS[-1], steps):
            if predictions.label_count in LABEL_COUNTS and (estimate := predictions.estimate):
                predicted = predictions.predicted_names
                accuracy = np.mean([predicted[i] == collection.labels[i] for i in test_indices])
                errors.append(100 * (estimate.accuracy - accuracy))
                is_covered.append(estimate.interval[0] <= accuracy <= estimate.interval[1])
    summary = f"error {np.abs(errors).mean():.1f}, bias {np.mean(errors):+.1f}"
    print(f"{name}: {summary}, covered {sum(is_covered)} of {len(errors)}", flush=True)
    return is_covered


if __name__ == "__main__":
    outcomes = [x for name in sys.argv[1:] or limit_cases(DATASETS) for x in measure_dataset(name)]
    print(f"All: covered {np.mean(outcomes):.0%} of {len(outcomes)}")
