# The same at its full resolution, which takes seven times as long: for photographs of things.
defaults:
  - backbone
  - _self_

image_size: 224
depths: [1.0]
projection:
  components: 128
  part_weights: [1, 2]
