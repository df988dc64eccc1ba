"""Imbalanced classes and 8×8 images, through the estimator: uneven.py [FUNCTION…]."""

import warnings
from itertools import product

import numpy as np
from harness import SEEDS, add_smoke_overrides, limit_cases, print_percentages, run_benchmarks
from real_data import LabeledImages, load_mnist, sample_labels
from sklearn.datasets import load_digits
from sklearn.metrics import balanced_accuracy_score
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

import ssl_mnist


def compare_methods(name, train, test, methods=("self_training", "supervised"), count_per_class=10):
    """Print the balanced test accuracy of each method, with `count_per_class` labels per class."""
    overrides = add_smoke_overrides("estimate.folds=0")
    for method in methods:
        accuracies = []
        for seed in SEEDS:
            model = ssl_mnist.SemiSupervisedClassifier(
                method=method, data="glyphs", random_state=seed, overrides=overrides
            )
            model.fit(train.images, sample_labels(train.labels, count_per_class, seed))
            accuracies.append(balanced_accuracy_score(test.labels, model.predict(test.images)))
        print_percentages(f"{name}, {method}", accuracies)


def measure_majority_class():
    """Measure the accuracy on MNIST when one class is 80% of the pool."""
    train, test = load_mnist()
    compare_methods("80% threes", train.limit_classes([100] * 3 + [3600] + [100] * 6), test)


def measure_long_tail():
    """Measure the accuracy on MNIST when class sizes decrease geometrically, by a factor of 10."""
    train, test = load_mnist()
    counts = np.geomspace(5900, 590, 10).astype(int)
    compare_methods("classes 10:1", train.limit_classes(counts), test)


def compare_small_digits():
    """Compare with scikit-learn's methods, which have the advantage of tuning on the test set."""
    images, labels = load_digits(return_X_y=True)
    train, test = (LabeledImages(images[start::2] / 16, labels[start::2]) for start in (0, 1))
    compare_methods("8×8 digits", train, test, methods=["self_training"], count_per_class=5)
    alphas = 0.2, 0.8, 0.99
    grids = {
        "LabelSpreading": [
            *(
                LabelSpreading(gamma=gamma, alpha=alpha, max_iter=500)
                for gamma, alpha in product((1, 2, 4, 8, 16), alphas)
            ),
            *(
                LabelSpreading("knn", n_neighbors=neighbor_count, alpha=alpha, max_iter=500)
                for neighbor_count, alpha in product((5, 7, 10), alphas)
            ),
        ],
        "SelfTrainingClassifier": [
            SelfTrainingClassifier(
                SVC(C=10, gamma=gamma, probability=True, random_state=0), threshold=threshold
            )
            for gamma, threshold in product((0.05, 0.15, 0.4), (0.3, 0.5, 0.7))
        ],
    }
    splits = [sample_labels(train.labels, 5, seed) for seed in SEEDS]
    for name, grid in grids.items():
        with warnings.catch_warnings(action="ignore"):  # some settings do not converge
            scores = [
                [model.fit(train.images, targets).score(*test) for targets in splits]
                for model in limit_cases(grid)
            ]
        print_percentages(name, max(scores, key=sum))


if __name__ == "__main__":
    run_benchmarks(measure_majority_class, measure_long_tail, compare_small_digits)
