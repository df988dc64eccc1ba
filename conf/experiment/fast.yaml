# @package _global_
# The encoder of fixed features learns in a few hundred steps.
defaults:
  - override /model: dual

preset: fast
full_steps: 350
model: {reconstruction_steps: 30}
method: {teacher_decay: 0.9}
augment:
  transforms: {warp: null} # so short a run sees most images only once
optimizer: {lr: 8e-3, betas: [0.8, 0.98], weight_decay: 0.4}
schedule: {warmup: 0.05, decay: 0.8}
