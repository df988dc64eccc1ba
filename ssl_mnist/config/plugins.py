"""Importing a class by name, and the allowlist of names that a stored run may use.

A run directory is untrusted input. It may name only the registry's entries, torch's optimizers,
torchvision's transforms, and what is defined in a module that `SSL_MNIST_PLUGINS` lists.
"""

import importlib.util
import os
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ssl_mnist.base.errors import UserError
from ssl_mnist.config.comparison import flatten_config
from ssl_mnist.config.registry import IMPORT_PATHS, map_targets

PLUGINS_VARIABLE = "SSL_MNIST_PLUGINS"
_TRUSTED_PACKAGES = ("torch.optim", "torchvision.transforms.v2")


def import_target(name: str) -> Any:
    """Import a registry name, or a path in an installed package or in the working directory."""
    path = IMPORT_PATHS.get(name, name)
    try:
        if importlib.util.find_spec(path.partition(".")[0]) is None:
            sys.path.append(str(Path.cwd()))  # left in place for the processes that DDP spawns
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot import {name}: {error}. Expected module.Class, with the module installed or "
            "in the working directory."
        ) from None


def import_stored_target(name: str) -> Any:
    """Import a name that a stored run contains, or raise a UserError if it is not allowed."""
    import torch

    plugins = os.environ.get(PLUGINS_VARIABLE, "").replace(",", " ").split()
    if name in IMPORT_PATHS:
        return import_target(name)
    if _is_within(name, plugins):
        target = import_target(name)
        if _is_within(f"{getattr(target, '__module__', '')}.", plugins):  # not a re-export
            return target
    if _is_within(name, _TRUSTED_PACKAGES):
        target = import_target(name)
        if isinstance(target, type) and issubclass(target, torch.nn.Module | torch.optim.Optimizer):
            return target
    modules = ",".join([*plugins, name.rpartition(".")[0]])
    raise UserError(
        f"This run names {name}, which is not an allowed _target_ and could run any code. "
        f"If you trust the run and that module, set {PLUGINS_VARIABLE}={modules}"
    )


def require_safe(node: Any) -> None:
    """Refuse a stored config node through which Hydra could call code outside the allowlist."""
    for key, value in flatten_config(node):
        if "${" in str(value):
            raise UserError(f"This run has {key}={value}, but interpolations are not allowed.")
    map_targets(node, import_stored_target)


def _is_within(name: str, modules: Sequence[str]) -> bool:
    return any(name.startswith(f"{module}.") for module in modules)
