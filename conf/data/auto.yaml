# Your own images, of whichever kind does best on held-out labels.
defaults:
  - glyphs
  - _self_

name: auto
candidate_kinds: [glyphs, images, photos]
