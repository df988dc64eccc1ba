defaults:
  - _hydra
  - _self_
  - augment: strong
  - features: histograms
  - model: conv
  - data: mnist
  - method: self_training
  - head: null
  - callbacks: []
  - logger: null
  - optional tuning: ${data}_${method}
  - optional tuning/length: ${data}_${model}
  - experiment: null
  - optional tuning@_global_: ${experiment}_${method}
  - override hydra/job_logging: none
  - override hydra/help: ssl_mnist

labels: ${data.labels} # a count from one per class up, or all
unlabeled: all # or a count
seed: 0 # determines the label split, the weights and every batch
steps: auto # full_steps from 50,000 images up; below, it shrinks with their fourth root
full_steps: 3000
threads: auto # torch's choice
resume: null # a run directory to resume
checkpoint_seconds: 5
preset: null # the experiment's name, which each preset sets

optimizer:
  _target_: torch.optim.AdamW
  _partial_: true
  lr: 3e-3
  betas: [0.9, 0.999]
  eps: 1e-8
  weight_decay: 0.05
  fused: true
schedule:
  warmup: 0.017 # fractions of the steps
  decay: 0.6
  decoder_lr_multiplier: 1 # multiplies the decoder's learning rate
backbone: # behind data=photos
  model: vit_small_patch14_dinov2.lvd142m # any of timm's; fetched once from the Hugging Face hub
  folder: null # or a directory with the encoders' safetensors files
  image_size: 168 # in features=combined
  quantize: true # int8 on a CPU, if onnxruntime is installed
clip: # the text-aligned encoder beside it: CLIP ViT-B/32 by LAION, under the MIT license
  model: vit_base_patch32_clip_224.laion2b # its image tower, by the name in timm; null for none
  architecture: ViT-B-32 # the whole model, by the name in open_clip
  repository: laion/CLIP-ViT-B-32-laion2B-s34B-b79K
  size: 512 # of the space that images and texts share
initialize_decoder_bias: true # the decoder's first output is the mean image
measures: {} # further functions of the final classifier and the data, for the summary
callbacks: {}
estimate: # of accuracy, without label propagation: cross-validation by short runs
  folds: ${data.folds} # 0 for none
  length: 0.3 # of the run's steps

trainer: # and any other argument of Lightning's Trainer
  accelerator: auto # cuda, mps or cpu
  precision: auto # bf16-mixed where the hardware has it, else 32-true
  devices: 1
  strategy: auto
  log_every_n_steps: 50
  enable_progress_bar: true
  enable_model_summary: false
