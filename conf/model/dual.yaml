# The convolutional encoder, and beside it a dense one that reads the graph's fixed features.
defaults:
  - conv
  - _self_

name: dual
_target_: ssl_mnist.models.conv.DualModule
reconstruction_images: 16 # of each batch of self_training, to save time
hidden: 512 # the dense encoder's width
deskew: ${data.graph.deskew}
bottleneck: 256 # half from each encoder
