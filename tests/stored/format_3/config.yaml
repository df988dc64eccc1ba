format_version: 3
labels: 50
unlabeled: all
seed: 0
steps: 60
full_steps: 3000
threads: 1
checkpoint_seconds: 5.0
preset: null
data:
  name: glyphs
  source: files
  kind: glyphs
  path: /tmp/example/digits_12_bit.npz
  label_file: null
  label_column: null
  file_column: null
  test_path: null
  test_label_file: null
  val_path: null
  val_label_file: null
  bands: null
  normalization: paper
  channels: 1
  size: 28
  graph:
    neighbors: 15
    deskew: true
    signed: true
    refinements:
    - rounds: 20
    - discriminant: 3
      second_graph: true
      rounds: 1
    expected_accuracy: 0.95
  labels: all
  folds: 3
features:
  _target_: GradientHistograms
  deskew: true
  signed: true
  power: 0.5
  projection:
    components: 16
    whitening: 0.2
model:
  name: dense
  _target_: DenseModule
  network: null
  reconstruction_loss: mse
  widths: []
  bottleneck: 8
  activation: relu
  batch_norm: true
  tied: false
  reconstruction_scale: 0.0064
method:
  name: self_training
  terms:
    classification:
      _target_: Classification
      label_smoothing: 0.2
    pseudo_label:
      _target_: GraphLabels
      low_confidence_fraction: 0.2
      relabel_phase: relabeled
      relabel: true
      hard_batch_fraction: 0.25
      hard_pool_fraction: 0.04
      label_smoothing: 0.2
    reconstruction:
      _target_: Reconstruction
      scale: 0.0064
      steps: null
      images: 32
      clean_target: false
  weights:
    classification: 0.1
    pseudo_label: 1.0
    reconstruction:
      start: 0.1
      end: 1.0
  batch:
    labeled: 8
    unlabeled: 128
  phases:
    confident:
      until: 0.25
      augment:
        strokes:
          _target_: RandomStrokes
          stroke_count: 2
          probability: 0.6
    relabeled:
      until: 1.0
  teacher_decay: 0.97
  pseudo_labels: graph
  propagation:
    neighbors: 15
    refinements:
    - rounds: 20
    - discriminant: 3
      second_graph: true
      rounds: 1
    expected_accuracy: 0.95
    min_accuracy: 0.85
    pixel_graph: false
    ensemble: false
  fallback:
    name: teacher
    terms:
      classification:
        _target_: Classification
        label_smoothing: 0.1
      pseudo_label:
        _target_: TeacherLabels
        threshold: 0.6
        label_smoothing: 0.1
      reconstruction:
        _target_: Reconstruction
        scale: 0.0064
        steps: null
        images: 32
        clean_target: false
    weights:
      classification: 1.0
      pseudo_label: 1.0
      reconstruction:
        start: 0.1
        end: 1.0
    batch:
      labeled: 32
      unlabeled: 104
    phases:
      supervised:
        until: 0.25
        weights:
          pseudo_label: 0.0
        batch:
          labeled: 104
          unlabeled: 32
      pseudo_labeled:
        until: 1.0
    teacher_decay: 0.97
    pseudo_labels: teacher
augment:
  name: strong
  transforms:
    warp:
      _target_: RandomWarp
      degrees: 9.7
      log_scale: 0.1
      shear: 0.15
      shift: 0.044
      elastic: 0.017
    gain:
      _target_: RandomGain
      log_gain: 0.29
  distractors:
    strokes:
      _target_: RandomStrokes
      stroke_count: 2
      probability: 0.6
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
  decoder_lr_multiplier: 1.0
initialize_decoder_bias: true
estimate:
  folds: 0
  length: 0.3
trainer:
  accelerator: cpu
  precision: 32-true
  devices: 1
  strategy: auto
  enable_progress_bar: true
  enable_model_summary: false
  log_every_n_steps: 50
callbacks: {}
measures: {}
overrides:
- data=glyphs
- data.path='digits_12_bit.npz'
- labels=50
- steps=60
- threads=1
- ++trainer.precision=32-true
- model=dense
- model.bottleneck=8
- features.projection.components=16
- estimate.folds=0
selected_overrides: []
backbone:
  model: vit_small_patch14_dinov2.lvd142m
  folder: null
