# @package _global_
method:
  terms:
    pseudo_label: {hard_batch_fraction: 0.6, hard_pool_fraction: 0.06}
