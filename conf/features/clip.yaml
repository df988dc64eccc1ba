# A frozen text-aligned network, which also embeds the class names.
_target_: ssl_mnist.embeddings.clip.ClipEncoder
model: ${clip.model}
architecture: ${clip.architecture}
repository: ${clip.repository}
joint_size: ${clip.size}
directory: ${backbone.folder}
quantize: ${backbone.quantize}
image_size: 224
normalization: center_crop
keeps_output: true
depths: [0.25, 0.42, 0.58, 0.75, 1.0]
projection:
  components: 192
  whitening: 0.12
  part_weights: [1, 0, 1, 0, 1, 0, 1, 1, 0, 0, 2] # as in backbone.yaml, and then the joint space
