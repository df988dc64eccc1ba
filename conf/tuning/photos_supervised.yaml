# @package _global_
full_steps: 600
method:
  batch: {labeled: 288} # the supervised baseline of photos_self_training
  terms:
    classification: {label_smoothing: 0.0}
# So large an eps makes the steps proportional to the gradient. Equal steps on every component
# would fit a few labels by their noise, and cost up to 30 points.
optimizer: {lr: 3e-2, eps: 1.0}
