"""Building objects from config nodes. A constructor's error is reported as an invalid setting."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from ssl_mnist.base.errors import UserError
from ssl_mnist.config.plugins import import_target
from ssl_mnist.config.registry import map_targets


def instantiate_node(group: str, node: Any, **arguments: Any) -> Any:
    """Instantiate each `_target_` in `node`, which error messages locate under `group`."""
    with validate_group(group):
        return instantiate(map_targets(node, import_target), _convert_="all", **arguments)


@contextmanager
def validate_group(group: str, *error_types: type[Exception]) -> Iterator[None]:
    """Raise the usual constructor errors, and `error_types`, as a UserError that names `group`."""
    error_types = (InstantiationException, TypeError, ValueError, RuntimeError, *error_types)
    try:
        yield
    except error_types as error:
        cause: BaseException = error
        while isinstance(cause, InstantiationException) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, UserError):
            raise cause from None
        raise UserError(
            f"A setting under {group} is invalid: {str(cause).splitlines()[0]}"
        ) from None
