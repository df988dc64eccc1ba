# For many classes that differ in small details. A step takes 1.6 times as long.
defaults:
  - conv
  - _self_

name: conv_wide
widths: [32, 64, 128]
depth: 4
reconstruction_steps: 100
