# The baseline of the other methods: the same network, augmentation, batch size and averaging.
name: supervised
teacher_decay: 0.97 # of the EMA that is evaluated and saved
batch: {labeled: 136, unlabeled: 0}
terms:
  classification:
    _target_: ssl_mnist.methods.terms.classification.Classification
    label_smoothing: 0.2
weights:
  classification: 1.0
phases:
  early:
    until: 0.25
    augment: ${augment.distractors}
  late:
    until: 1.0
