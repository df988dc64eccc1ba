defaults:
  - supervised
  - _self_

name: mean_teacher
batch: {labeled: 32, unlabeled: 104}
terms:
  consistency:
    _target_: ssl_mnist.methods.terms.mean_teacher.MeanTeacher
    augment: ${augment.transforms}
weights:
  consistency: {start: 0.0, end: 100.0, ends: 0.4}
