# A linear classifier on the run's embeddings. It has no decoder.
name: probe
_target_: ssl_mnist.models.probe.ProbeModule
network: null # or your own, as module.Class
size: null # that of the embeddings
gain: 16
