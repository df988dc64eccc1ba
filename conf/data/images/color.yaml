# @package data
# For classes that differ in shape and hue: brightness and contrast are standardized.
defaults:
  - /data/_files@_here_
  - _self_
  - override /augment@_global_.augment: color
  - override /model@_global_.model: conv_wide

name: images/color
kind: images
channels: 3
size: 32
normalization: color
teacher_threshold: 0.8 # with dozens of classes, a lower one causes class collapse
