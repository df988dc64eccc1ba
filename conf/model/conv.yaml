name: conv
_target_: ssl_mnist.models.conv.ConvModule
network: null # or your own, as module.Class
widths: [32, 32, 64] # multiples of 32 fill the processor's bf16 vectors
depth: 3 # convolutions; those beyond three go at 6×6
bottleneck: 128
activation: relu
batch_norm: true
reconstruction_loss: mse # or bce
reconstruction_scale: 0.02 # on the sum over pixels; with less, short runs decode poorly
reconstruction_steps: 500 # longer self-training shrinks that scale, or it would cost accuracy
