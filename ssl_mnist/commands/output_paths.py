"""The check that makes a subcommand fail before its work if it cannot write the result."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from ssl_mnist.base.errors import UserError


def require_writable(path: Path, option: str = "--output") -> None:
    """Check that the file `path` and its missing parents can be written, without creating them.

    Args:
        path: The file that will be created or replaced.
        option: The command-line option to name in the error.

    Raises:
        UserError: The file is read-only, its name is invalid, or no file can be created in its
            directory.
    """
    remedy = f"Pass a writable path as {option}."
    target = path.resolve()
    directory = next(parent for parent in (*target.parents, target) if parent.exists())
    try:
        with suppress(FileNotFoundError):
            target.stat()  # fails if a parent is a file or a name is too long
        # Permission bits do not show every cause, such as a read-only network share.
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. {remedy}") from error
    if target.exists() and not os.access(target, os.W_OK):
        raise UserError(f"Cannot write {path}: the file is read-only. {remedy}")
