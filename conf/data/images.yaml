# Your own small crops, learned from scratch. Model selection chooses among the files in images/.
defaults:
  - images/gray
  - _self_

name: images
candidate_kinds: [images]
