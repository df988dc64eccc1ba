"""The labeling app: a server on the loopback interface, and the page in `static/`."""

from ssl_mnist.app.server import serve

__all__ = ["serve"]
