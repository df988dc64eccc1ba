# @package _global_
# The Keras vMF-VAE as published: 784-256-4, κ = 20, Keras's Adam, 50 epochs in batches of 100.
defaults:
  - override /augment: none
  - override /model: vmf
  - override /method: unsupervised

preset: vmf_keras
steps: 30000
model: {widths: [256], bottleneck: 4, kappa: 20}
method:
  teacher_decay: 0 # the last weights are the ones scored
  batch: {unlabeled: 100}
optimizer: {lr: 1e-3, eps: 1e-7, weight_decay: 0}
schedule: {warmup: 0, decay: 0}
initialize_decoder_bias: false
trainer: {precision: 32-true, log_every_n_steps: 100}
