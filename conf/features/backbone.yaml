# A frozen pretrained network, at a low resolution: for tiles, cells and textures.
_target_: ssl_mnist.embeddings.pretrained.PretrainedEncoder
model: ${backbone.model}
directory: ${backbone.folder}
quantize: ${backbone.quantize}
image_size: 84 # pixels
depths: [0.25, 0.42, 0.58, 0.75, 1.0] # fractions of its blocks; the middle ones encode texture
projection:
  components: 192
  whitening: 0.12
  part_weights: [1, 0, 1, 0, 1, 0, 1, 1, 0, 2] # at each depth: the mean token, the class token
