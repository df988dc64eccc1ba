# The convolutional autoencoder of Duclos's report, which gives no channel counts; these are ours.
name: mirror
_target_: ssl_mnist.models.conv.MirrorModule
network: null # or your own, as module.Class
widths: [32, 32, 32]
activation: relu
batch_norm: false
reconstruction_loss: mse
reconstruction_scale: 0.0064
