"""The trained classifier: prediction, the ONNX graph, and sampling from a VAE."""
