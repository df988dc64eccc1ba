name: gaussian
_target_: ssl_mnist.models.variational.GaussianModule
network: null # or your own, as module.Class
widths: [256]
bottleneck: 8 # the latent size
activation: relu
batch_norm: false
reconstruction_loss: bce
reconstruction_scale: 0.002
