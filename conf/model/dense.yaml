name: dense
_target_: ssl_mnist.models.dense.DenseModule
network: null # or your own, as module.Class
widths: [] # the layers between the pixels and the bottleneck
bottleneck: 64
activation: relu
batch_norm: true
tied: false # the decoder reuses the encoder's weights
reconstruction_loss: mse # or bce
reconstruction_scale: 0.0064
