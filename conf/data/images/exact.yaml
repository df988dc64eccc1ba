# @package data
# Brightness or color is itself the class, so nothing changes them.
defaults:
  - /data/_files@_here_
  - _self_
  - override /augment@_global_.augment: exact

name: images/exact
kind: images
channels: 3
size: 32
normalization: exact
