# @package _global_
# The network, κ and loss of vmf_keras, trained to the same test loss as quickly as we can.
defaults:
  - override /augment: none
  - override /model: vmf
  - override /method: unsupervised

preset: vmf_fast
steps: 4000
model: {widths: [256], bottleneck: 4, kappa: 20}
method:
  batch: {unlabeled: 256}
optimizer: {lr: 3e-3, betas: [0.9, 0.99], weight_decay: 0}
schedule: {warmup: 0.04, decay: 0.9, decoder_lr_multiplier: 10}
