# Your own ink on paper: handwriting, symbols, the cells of a form.
defaults:
  - _files
  - _self_
  - override /model@_global_.model: dual

name: glyphs
kind: glyphs
channels: 1
size: 28
normalization: paper
graph:
  deskew: true
  signed: true
  refinements: [{rounds: 20}, {discriminant: 3, second_graph: true, rounds: 1}]
  expected_accuracy: 0.95
