"""`model=probe`: a linear classifier on frozen embeddings, with no decoder."""

from ssl_mnist.models.classifier import ClassifierModule
from ssl_mnist.networks.probe import LinearProbe


class ProbeModule(ClassifierModule):
    network_class = LinearProbe
