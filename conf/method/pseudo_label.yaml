defaults:
  - supervised
  - _self_

name: pseudo_label
batch: {labeled: 32, unlabeled: 104}
terms:
  pseudo_label:
    _target_: ssl_mnist.methods.terms.pseudo_label.PseudoLabel
weights:
  pseudo_label: {start: 0.0, end: 1.0, begins: 0.1, ends: 0.6}
