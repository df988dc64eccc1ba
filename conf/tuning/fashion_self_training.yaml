# @package _global_
# Chosen on fashion_dev. The classes of tops overlap, so propagation is at most about 83% accurate.
method:
  batch: {labeled: 32, unlabeled: 104}
  propagation:
    pixel_graph: true
    min_accuracy: 0.0 # even so, it is more accurate than the labels alone
  terms:
    pseudo_label:
      relabel: false # it costs four points
      hard_pool_fraction: 0 # at small margins, too many of these labels are wrong
    reconstruction: {steps: null}
  weights: {classification: 0.5}
  phases:
    relabeled:
      weights: {pseudo_label: 0.5}
