"""Other libraries' graph methods on this project's label splits: graph_peers.py METHOD DATA.npz.

DATA.npz holds `images` and `labels`, of which the last `test_count` are the test set, and
`labeled_indices` (splits, labels per split). Prints JSON with the test accuracy of each split, and
the seconds until the first is known. These methods are transductive: unlike in ssl-mnist, the test
images are nodes of the graph.

Each `build_*` function takes features (N, D), and returns a function that maps the labeled indices
and their labels to predictions (N,).
"""

import contextlib
import json
import sys
import time

import numpy as np


def build_poisson_mbo(features):
    """Use the settings of GraphLearning's example, and the uniform class prior that it requires."""
    import graphlearning

    weights = graphlearning.weightmatrix.knn(features, 10)
    return graphlearning.ssl.poisson_mbo(weights, np.full(10, 0.1)).fit_predict


def build_label_spreading(features):
    """Use the graph of the `knn` kernel, built once, with the best of six settings tried."""
    from sklearn.neighbors import kneighbors_graph
    from sklearn.semi_supervised import LabelSpreading

    graph = kneighbors_graph(features, 20, include_self=True)

    def propagate_labels(indices, labels):
        targets = np.full(len(features), -1)
        targets[indices] = labels
        model = LabelSpreading(lambda *_: graph.copy(), alpha=0.99, max_iter=100)
        return model.fit(features, targets).transduction_

    return propagate_labels


def build_label_spreading_pca(features):
    """Use `build_label_spreading` on 50 principal components."""
    from sklearn.decomposition import PCA

    return build_label_spreading(PCA(50, random_state=0).fit_transform(features))


METHODS = {
    "poisson_mbo": build_poisson_mbo,
    "label_spreading": build_label_spreading,
    "label_spreading_pca": build_label_spreading_pca,
}


def main(method, path):
    start, arrays, accuracies, elapsed_seconds = time.perf_counter(), np.load(path), [], []
    labels, test_count = arrays["labels"], int(arrays["test_count"])
    with contextlib.redirect_stdout(sys.stderr):
        classify = METHODS[method](arrays["images"].reshape(-1, 784) / np.float32(255))
        for indices in arrays["labeled_indices"]:
            accuracies.append((classify(indices, labels[indices]) == labels)[-test_count:].mean())
            elapsed_seconds.append(time.perf_counter() - start)
    print(json.dumps({"accuracies": accuracies, "seconds": elapsed_seconds[0]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
