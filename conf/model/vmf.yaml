defaults:
  - gaussian
  - _self_

name: vmf
_target_: ssl_mnist.models.variational.VonMisesFisherModule
kappa: 50 # or learned, for each image
