# Both pretrained encoders. One that cannot be downloaded is left out, and so is one set to null.
defaults:
  - backbone@members.backbone
  - clip@members.clip
  - _self_

members:
  backbone:
    image_size: ${backbone.image_size}
    keeps_output: true
