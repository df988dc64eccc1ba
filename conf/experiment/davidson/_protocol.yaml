# @package _global_
# Davidson et al. (2018): an MLP of 256 and 128 on dynamically binarized images.
defaults:
  - override /augment: binarize
  - override /method: unsupervised

steps: 26000
model:
  widths: [256, 128]
method:
  batch: {unlabeled: 256}
optimizer: {lr: 4e-3, betas: [0.9, 0.99], weight_decay: 0.02}
schedule: {warmup: 0.04, decay: 0.8}
trainer: {log_every_n_steps: 100}
measures:
  likelihood:
    _target_: ssl_mnist.inference.measures.measure_likelihood
    _partial_: true
    samples: 500
  neighbors:
    _target_: ssl_mnist.inference.measures.measure_knn_accuracy
    _partial_: true
    labels: [100, 600, 1000]
    neighbors: 5
    seeds: 10
