# For a model that takes embeddings, to which no image transform applies.
name: vectors
transforms:
  dropout:
    _target_: ssl_mnist.data.augmentations.RandomDropout
    probability: 0.1
distractors: {}
