"""Which differences between two configs make them different experiments."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssl_mnist.config.schema import Config

HARDWARE_KEYS = ("threads", "trainer.accelerator", "trainer.precision")  # affect only rounding
_BOOKKEEPING_KEYS = (  # do not affect the result
    *("checkpoint_seconds", "overrides", "selected_overrides", "format_version", "logger"),
    *("trainer.enable_progress_bar", "trainer.max_time", "backbone.folder", "features.directory"),
    *(
        f"{key}.members.{name}.directory"
        for key in ("features", "frozen_features")
        for name in ("backbone", "clip")
    ),
)


def flatten_config(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each leaf of a nested mapping with its dotted key."""
    if isinstance(node, Mapping):
        for name, child in node.items():
            yield from flatten_config(child, f"{key}.{name}" if key else str(name))
    else:
        yield key, node


def is_bookkeeping(key: str) -> bool:
    """Return whether the setting with this dotted key has no effect on a run's result."""
    return any(f"{key}.".startswith(f"{prefix}.") for prefix in _BOOKKEEPING_KEYS)


def find_differences(first: Config, second: Config, with_hardware: bool = False) -> list[str]:
    """Return the dotted keys at which two configs describe different experiments."""
    left, right = (dict(flatten_config(config.to_dict())) for config in (first, second))
    keys = [key for key in left | right if left.get(key) != right.get(key)]
    ignored_keys = () if with_hardware else HARDWARE_KEYS
    return [key for key in keys if key not in ignored_keys and not is_bookkeeping(key)]
