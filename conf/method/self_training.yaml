# Train on the confident propagated labels, relabel the rest with the teacher, and train on all.
defaults:
  - _self_
  - teacher@fallback # for data on which label propagation is below min_accuracy

name: self_training
pseudo_labels: graph
teacher_decay: 0.97
batch: {labeled: 8, unlabeled: 128}
propagation:
  neighbors: ${data.graph.neighbors}
  refinements: ${data.graph.refinements}
  expected_accuracy: ${data.graph.expected_accuracy}
  min_accuracy: 0.85 # cross-validated; below it, the fallback trains instead
  pixel_graph: false # average with Poisson learning on a graph of the pixels
  ensemble: false # stack regressions, class names and label propagation, in place of the above
terms:
  classification:
    _target_: ssl_mnist.methods.terms.classification.Classification
    label_smoothing: 0.2
  pseudo_label:
    _target_: ssl_mnist.methods.terms.graph_labels.GraphLabels
    low_confidence_fraction: 0.2 # of each class, excluded until relabeling
    relabel_phase: relabeled # the phase that starts with the teacher relabeling them
    relabel: true # false keeps their propagated labels
    hard_batch_fraction: 0.25 # of each later batch, sampled from the hard examples
    hard_pool_fraction: 0.04 # of all images, those with the smallest margin; 0 takes the relabeled ones
    label_smoothing: 0.2
  reconstruction:
    _target_: ssl_mnist.methods.terms.reconstruction.Reconstruction
    scale: ${oc.select:model.reconstruction_scale,1}
    steps: ${oc.select:model.reconstruction_steps,null}
    images: ${oc.select:model.reconstruction_images,32}
    clean_target: false
weights:
  classification: 0.1
  pseudo_label: 1.0
  reconstruction: {start: 0.1, end: 1.0}
phases:
  confident:
    until: 0.25
    augment: ${augment.distractors}
  relabeled:
    until: 1.0
