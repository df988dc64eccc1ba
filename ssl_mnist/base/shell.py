"""Formatting of commands and paths for the user's shell."""

import os
import re
import shlex
from pathlib import Path


def format_command(*arguments: object) -> str:
    """Join `arguments` into a command line, quoted for this operating system's shell."""
    quote = _quote_for_windows if os.name == "nt" else shlex.quote
    return " ".join(quote(str(argument)) for argument in arguments)


def _quote_for_windows(argument: str) -> str:
    """Quote for both cmd and PowerShell. PowerShell splits an argument at an unquoted comma."""
    if re.fullmatch(r"[\w.:=+/\\-]+", argument):
        return argument
    escaped = re.sub(r'(\\*)("|$)', lambda match: 2 * match[1] + (match[2] and '\\"'), argument)
    return f'"{escaped}"'


def shorten_path(path: Path) -> Path:
    """Return `path` relative to the working directory if it is inside it, otherwise unchanged."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
