"""The Trainer, its callbacks and the TensorBoard logger."""
