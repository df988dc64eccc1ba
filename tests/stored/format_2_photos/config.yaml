labels: 100
unlabeled: all
seed: 0
steps: 60
full_steps: 600
threads: 1
checkpoint_seconds: 5
preset: null
optimizer:
  _target_: torch.optim.AdamW
  _partial_: true
  lr: 0.003
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
  weight_decay: 0.05
  fused: true
schedule:
  warmup: 0.017
  decay: 0.6
  decoder_speed: 1
backbone:
  model: test_vit
  folder: /tmp/example/weights
start_from_mean: true
measures: {}
callbacks: {}
estimate:
  folds: 3
  length: 0.3
trainer:
  accelerator: cpu
  precision: 32-true
  devices: 1
  strategy: auto
  log_every_n_steps: 50
  enable_progress_bar: false
  enable_model_summary: false
augment:
  name: vectors
  transforms:
    dropout:
      _target_: ssl_mnist.data.augment.RandomDropout
      probability: 0.1
  distractors: {}
features:
  _target_: ssl_mnist.features.backbone.Backbone
  model: test_vit
  folder: /tmp/example/weights
  side: 32
  depths:
  - 0.25
  - 0.42
  - 0.58
  - 0.75
  - 1.0
  projection:
    components: 32
    whitening: 0.12
    part_weights:
    - 1
    - 0
    - 1
    - 0
    - 1
    - 0
    - 1
    - 1
    - 0
    - 2
model:
  name: probe
  _target_: ssl_mnist.models.probe.ProbeModule
  network: null
  size: 32
  gain: 16
data:
  source: files
  path: /tmp/example/digits.npz
  label_file: null
  test_path: null
  test_label_file: null
  val_path: null
  val_label_file: null
  labels: all
  folds: 3
  channels: 3
  size: 32
  graph:
    deskew: false
    signed: false
    neighbors: 6
    refinements:
    - discriminant: 4
      graph_weight: 0
      second_graph: true
    expected_accuracy: 0.6
  name: photos
  kind: photos
  choose_from:
  - photos
  normalization: exact
method:
  name: self_training
  _target_: ssl_mnist.methods.method.Method
  pseudo_labels: graph
  teacher_decay: 0.97
  batch:
    labeled: 32
    unlabeled: 256
  terms:
    classification:
      _target_: ssl_mnist.methods.terms.classification.Classification
      label_smoothing: 0.0
    pseudo_label: null
    reconstruction:
      _target_: ssl_mnist.methods.terms.reconstruction.Reconstruction
      scale: 1
      steps: null
      images: 32
      clean_target: false
    beliefs:
      _target_: ssl_mnist.methods.terms.soft_graph_labels.SoftGraphLabels
      neighbors: 6
      refinements:
      - discriminant: 4
        graph_weight: 0
        second_graph: true
  weights:
    classification: 0.1
    pseudo_label: 1.0
    reconstruction:
      start: 0.1
      end: 1.0
    beliefs: 1.0
  phases:
    core:
      until: 0.25
      augment: {}
    voted:
      until: 1.0
  fallback:
    name: teacher
    _target_: ssl_mnist.methods.method.Method
    pseudo_labels: teacher
    teacher_decay: 0.97
    batch:
      labeled: 32
      unlabeled: 104
    terms:
      classification:
        _target_: ssl_mnist.methods.terms.classification.Classification
        label_smoothing: 0.1
      pseudo_label:
        _target_: ssl_mnist.methods.terms.teacher_labels.TeacherLabels
        threshold: 0.6
        label_smoothing: 0.1
      reconstruction:
        _target_: ssl_mnist.methods.terms.reconstruction.Reconstruction
        scale: 1
        steps: null
        images: 32
        clean_target: false
    weights:
      classification: 1.0
      pseudo_label: 1.0
      reconstruction:
        start: 0.1
        end: 1.0
    phases:
      labels:
        until: 0.25
        batch:
          labeled: 104
          unlabeled: 32
        weights:
          pseudo_label: 0.0
      taught:
        until: 1.0
format_version: 2
overrides:
- ++trainer.enable_progress_bar=false
- threads=1
- ++trainer.precision=32-true
- data=photos
- data.path='/tmp/example/digits.npz'
- labels=100
- steps=60
- backbone.model=test_vit
- backbone.folder='/tmp/example/weights'
- features.side=32
- features.projection.components=32
chosen:
- data=photos
