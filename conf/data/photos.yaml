# Your own photographs, tiles or cells, with color and detail kept, on pretrained encoders.
# With no normalization here, the encoder preprocesses the images.
defaults:
  - _files
  - _self_
  - override /augment@_global_.augment: vectors
  - override /features@_global_.features: combined
  - override /model@_global_.model: probe

name: photos
kind: photos
candidate_kinds: [photos]
graph:
  neighbors: 6
