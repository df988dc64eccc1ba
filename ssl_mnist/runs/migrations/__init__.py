"""Upgrading stored runs in memory, one format at a time. No other code knows an old format."""

from collections.abc import Callable
from typing import Any

from ssl_mnist.base.errors import UserError
from ssl_mnist.config import FORMAT_VERSION
from ssl_mnist.runs.migrations import format_1, format_2

type Stored = dict[str, Any]


def migrate_config(config: Stored) -> Stored:
    """Return the content of config.yaml in the current format."""
    return _apply_steps(config, format_1.convert_config, format_2.convert_config)


def migrate_summary(summary: Stored) -> Stored:
    """Return the content of summary.json with the current keys. `format_version` is kept."""
    return _apply_steps(summary, format_1.convert_summary, format_2.convert_summary)


def migrate_checkpoint(state: Stored) -> Stored:
    """Return a checkpoint in the current format."""
    return _apply_steps(state, format_1.convert_checkpoint, format_2.convert_checkpoint)


def _apply_steps(stored: Stored, *steps: Callable[[Stored], Stored]) -> Stored:
    version = stored.get("format_version", 1)  # which a config of format 1 does not record
    if version > FORMAT_VERSION:
        raise UserError(f"format_version={version} is above {FORMAT_VERSION}. Upgrade ssl-mnist.")
    for step in steps[version - 1 :]:
        stored = step(stored)
    return stored
