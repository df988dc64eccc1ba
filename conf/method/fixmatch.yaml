defaults:
  - supervised
  - _self_

name: fixmatch
batch: {labeled: 17, unlabeled: 119} # the paper's 1 to 7
terms:
  classification:
    label_smoothing: 0.0 # smoothed outputs would never reach the threshold
  pseudo_label:
    _target_: ssl_mnist.methods.terms.fixmatch.FixMatch
    threshold: 0.85 # tuned on mnist_dev, as is the weight; the paper has 0.95 and 1
    weak:
      shift:
        _target_: ssl_mnist.data.augmentations.RandomWarp
        shift: 0.04
weights:
  pseudo_label: 3.0
