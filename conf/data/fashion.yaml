defaults:
  - override /augment@_global_.augment: clothes
  - override /model@_global_.model: dual

name: fashion
source: FashionMNIST
holdout: 0
channels: 1
size: 28
normalization: resize
labels: 100
folds: 0
graph: # see mnist.yaml
  deskew: false
  signed: true
  power: 0.25 # texture distinguishes the tops better than their outlines do
  neighbors: 6
  refinements: [{rounds: 4, balanced: true}] # without balancing, sharpening causes class collapse
  expected_accuracy: 0.8
