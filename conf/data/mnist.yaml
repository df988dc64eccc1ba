defaults:
  - override /model@_global_.model: dual

name: mnist
source: MNIST
holdout: 0 # training images that replace the test set
channels: 1
size: 28
normalization: paper # for the images that the trained model is later given
labels: 100
label_sampling: balanced # how labels=N samples: round the classes, or random
folds: 0 # see estimate in train.yaml
graph: # what the neighbor graph may assume of these images
  deskew: true # slant and size do not change a class
  signed: true # bright on dark differs from dark on bright
  neighbors: 15
  refinements: [{rounds: 20}] # what follows Poisson learning; cross-validation selects among several
  expected_accuracy: 0.95 # the prior on label propagation's cross-validated accuracy
