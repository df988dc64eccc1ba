name: report
transforms:
  warp: # as Keras's ImageDataGenerator does it: bilinear, with the border repeated
    _target_: ssl_mnist.data.augmentations.RandomWarp
    degrees: 8
    shift: 0.08
    padding: border
distractors: {}
