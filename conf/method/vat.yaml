defaults:
  - supervised
  - _self_

name: vat
batch: {labeled: 32, unlabeled: 104}
terms:
  consistency:
    _target_: ssl_mnist.methods.terms.vat.VirtualAdversarial
    epsilon: 2.0
    xi: 0.5 # the paper has 1e-6, which bf16 would round away
weights:
  consistency: 1.0
