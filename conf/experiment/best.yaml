# @package _global_
# The lowest error. It takes over ten times as long as the default.
defaults:
  - override /model: dual

preset: best
full_steps: 8000
model: {widths: [64, 96, 128], depth: 5, hidden: 1024, reconstruction_steps: 200}
augment:
  transforms:
    warp: {degrees: 12, log_scale: 0.15, shear: 0.22, shift: 0.066, elastic: 0.021}
optimizer: {weight_decay: 0.1}
