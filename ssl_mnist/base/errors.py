"""The exception for invalid user input, and its presentation on the command line."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """An invalid input or setting. The message names the parameter, its value and what is valid."""


def format_error(error: UserError | OSError) -> str:
    """Return the message to show the user. For an `OSError`, add the path and what to check."""
    if isinstance(error, UserError):
        return str(error)
    return (
        f"Cannot use {error.filename or 'a file'}: {error.strerror or error}. "
        "Check the path, its permissions and the free disk space, or choose another path."
    )


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Exit without a traceback: status 1 on `UserError` or `OSError`, and 130 on Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names outside its encoding
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {format_error(error)}")
    except KeyboardInterrupt:
        sys.exit(130)
