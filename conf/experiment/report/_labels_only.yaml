# @package _global_
# What the rows share. Duclos's report gives no optimizer, batch size or length; these are ours.
defaults:
  - override /method: supervised

steps: 1500
optimizer: {lr: 1e-2, weight_decay: 0.05}
method:
  batch: {labeled: 64}
  terms:
    classification: {label_smoothing: 0.0}
