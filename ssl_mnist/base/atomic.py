"""Atomic file writes: a reader sees either the previous content or the new content."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

MAX_RENAME_ATTEMPTS = 10


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """Write a temporary file in the directory of `path`, and rename it to `path`.

    Args:
        path: The target. Symbolic links are followed, missing directories are created, and an
            existing file's permissions are preserved.
        content: The new content.
        durable: Whether to fsync before renaming. A file that can be regenerated does not need it.

    Raises:
        OSError: If the write fails. It names `path`, never the temporary file.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name has a fixed length, since the target's may already be at the file system's limit.
    temporary_path = path.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary_path)
        _rename_with_retries(temporary_path, path)
    except OSError as error:
        if error.filename in (None, str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def _rename_with_retries(source: Path, target: Path) -> None:
    """Retry on `PermissionError`, which Windows raises while another process reads `target`."""
    for _ in range(MAX_RENAME_ATTEMPTS - 1):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.05)
    source.replace(target)
