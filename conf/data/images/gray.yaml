# @package data
# For classes that differ in shape: brightness and contrast are standardized.
defaults:
  - /data/_files@_here_
  - _self_
  - override /augment@_global_.augment: photo

name: images/gray
kind: images
channels: 1
size: 28
normalization: contrast
