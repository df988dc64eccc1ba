# Reconstruction alone, of all images.
name: unsupervised
teacher_decay: 0.97
batch: {labeled: 0, unlabeled: 136}
terms:
  reconstruction:
    _target_: ssl_mnist.methods.terms.reconstruction.Reconstruction
    scale: 1.0
    clean_target: false
    with_labeled: true
weights:
  reconstruction: 1.0
phases:
  training:
    until: 1.0
