# Catalog images are upright and centered, and either side may face the camera.
name: clothes
transforms:
  warp:
    _target_: ssl_mnist.data.augmentations.RandomWarp
    degrees: 4
    log_scale: 0.06
    shift: 0.04
    elastic: 0.01
    mirror: true
  gain:
    _target_: ssl_mnist.data.augmentations.RandomGain
    log_gain: 0.4
  cutout:
    _target_: ssl_mnist.data.augmentations.RandomCutout
    size: 0.35
distractors: {}
