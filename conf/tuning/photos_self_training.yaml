# @package _global_
# The probe starts as the ensemble, and is trained on its soft labels under dropout.
full_steps: 200
optimizer: {lr: 3e-4}
method:
  batch: {labeled: 0, unlabeled: 288}
  propagation: {ensemble: true}
  terms:
    pseudo_label: null
    soft_pseudo_label:
      _target_: ssl_mnist.methods.terms.soft_graph_labels.SoftGraphLabels
  weights: {classification: 0.0, soft_pseudo_label: 1.0}
