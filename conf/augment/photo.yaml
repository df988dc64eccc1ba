# Crops vary in framing and light, and a mark may be dark on bright or bright on dark.
name: photo
transforms:
  warp:
    _target_: ssl_mnist.data.augmentations.RandomWarp
    degrees: 8
    log_scale: 0.2
    shear: 0.1
    shift: 0.1
    elastic: 0.012
    padding: border
  overlay:
    _target_: ssl_mnist.data.augmentations.RandomOverlay
    strength: 0.5
  gain:
    _target_: ssl_mnist.data.augmentations.RandomGain
    log_gain: 0.4
    around: 0.5
    invert: true
distractors: {}
