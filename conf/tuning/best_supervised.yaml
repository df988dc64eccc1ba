# @package _global_
method:
  batch: {labeled: 256} # the supervised baseline of best_self_training
  phases:
    early: {until: 0.12}
