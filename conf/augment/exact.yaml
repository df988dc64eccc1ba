# Only the framing varies.
defaults:
  - photo
  - _self_

name: exact
transforms: {overlay: null, gain: null}
