name: strong
transforms: # applied in order; add any torchvision v2 transform, or drop one with =null
  warp:
    _target_: ssl_mnist.data.augmentations.RandomWarp
    degrees: 9.7
    log_scale: 0.1
    shear: 0.15
    shift: 0.044
    elastic: 0.017
  gain:
    _target_: ssl_mnist.data.augmentations.RandomGain
    log_gain: 0.29
distractors: # applied first, in the phases that ask for them
  strokes:
    _target_: ssl_mnist.data.augmentations.RandomStrokes
    stroke_count: 2
    probability: 0.6
