# The combined loss: classification plus a reconstruction whose weight ramps from 0.1 to 1.
defaults:
  - supervised
  - _self_

name: reconstruction
batch: {labeled: 72, unlabeled: 64}
terms:
  reconstruction:
    _target_: ssl_mnist.methods.terms.reconstruction.Reconstruction
    scale: ${oc.select:model.reconstruction_scale,1}
    images: 64 # the last of each batch, which are the unlabeled ones
    clean_target: false
weights:
  reconstruction: {start: 0.1, end: 1.0}
