# Color crops vary in framing, focus and light. Nothing is inverted, since hue may be the class.
defaults:
  - photo
  - _self_

name: color
transforms:
  overlay: null
  gain: {invert: false}
  sharpness:
    _target_: ssl_mnist.data.augmentations.RandomSharpness
    sigma: 1.0
  color:
    _target_: ssl_mnist.data.augmentations.RandomColor
    log_saturation: 0.5
    cast: 0.06
