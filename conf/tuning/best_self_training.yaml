# @package _global_
method:
  batch: {unlabeled: 248} # each encoder sees half
  phases:
    confident: {until: 0.12}
