"""Label propagation over a k-nearest-neighbor graph. `LabelPropagator` is the entry point.

Throughout, `embeddings` are unit vectors (N, D), `labels` is (N,) with −1 for an unlabeled sample,
and `probabilities` is (N, classes). Results are on the device of the inputs.
"""
