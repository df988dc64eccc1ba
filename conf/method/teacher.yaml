# Self-training without label propagation: after a supervised phase, the teacher labels each batch.
name: teacher
pseudo_labels: teacher
teacher_decay: 0.97
batch: {labeled: 32, unlabeled: 104}
terms:
  classification:
    _target_: ssl_mnist.methods.terms.classification.Classification
    label_smoothing: 0.1
  pseudo_label:
    _target_: ssl_mnist.methods.terms.teacher_labels.TeacherLabels
    threshold: ${oc.select:data.teacher_threshold,0.6}
    label_smoothing: 0.1
  reconstruction:
    _target_: ssl_mnist.methods.terms.reconstruction.Reconstruction
    scale: ${oc.select:model.reconstruction_scale,1}
    steps: ${oc.select:model.reconstruction_steps,null}
    images: 32
    clean_target: false
weights:
  classification: 1.0
  pseudo_label: 1.0
  reconstruction: {start: 0.1, end: 1.0}
phases:
  supervised:
    until: 0.25
    batch: {labeled: 104, unlabeled: 32}
    weights: {pseudo_label: 0.0}
  pseudo_labeled:
    until: 1.0
