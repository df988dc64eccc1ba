name: binarize
transforms:
  binarize:
    _target_: ssl_mnist.data.augmentations.RandomBinarize
distractors: {}
