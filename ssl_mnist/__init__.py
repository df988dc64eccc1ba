"""Learn to classify small images from very few labels."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssl_mnist.estimator import SemiSupervisedClassifier as SemiSupervisedClassifier
    from ssl_mnist.estimator import load as load
    from ssl_mnist.methods.term import Step as Step
    from ssl_mnist.methods.term import Term as Term
    from ssl_mnist.networks.base import Network as Network
    from ssl_mnist.pipeline.run import build as build
    from ssl_mnist.vmf import UniformSphere as UniformSphere
    from ssl_mnist.vmf import VonMisesFisher as VonMisesFisher

_MODULES = {
    "SemiSupervisedClassifier": "estimator",
    "load": "estimator",
    "build": "pipeline.run",
    "Term": "methods.term",
    "Step": "methods.term",
    "Network": "networks.base",
    "UniformSphere": "vmf",
    "VonMisesFisher": "vmf",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command loads only the libraries that it needs."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
