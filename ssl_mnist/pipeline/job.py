"""One job of the training command: the pipeline, with a directory lock and console output."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from ssl_mnist.base.errors import UserError
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.config.schema import Config
from ssl_mnist.pipeline.console import describe_result
from ssl_mnist.pipeline.run import run_pipeline
from ssl_mnist.runs import Run
from ssl_mnist.training.callbacks.checkpoints import has_sigterm_handler

_REMEDY = "Choose another hydra.run.dir, or omit it."


def run_job(overrides: ConfigOverrides, config: Config, run: Run, start_time: float) -> None:
    """Train into `run`. If it holds this same run unfinished, as after a requeue, resume it."""
    with _lock_directory(run), _convert_sigterm_to_interrupt(), _report_write_errors(run):
        result = run_pipeline(overrides, config, run, notify=_print_lines, start_time=start_time)
    _print_lines(describe_result(run, result))


@contextmanager
def _lock_directory(run: Run) -> Iterator[None]:
    """Lock a directory that is empty or holds an unfinished run, and refuse any other."""
    if names := run.list_foreign_files():
        raise UserError(f"{run.directory} holds other files, such as {names[0]}. {_REMEDY}")
    try:
        with FileLock(run.lock_path, blocking=False):
            if run.is_finished:
                raise UserError(f"{run.directory} holds a finished run. {_REMEDY}")
            run.error_path.unlink(missing_ok=True)
            try:
                yield
            except UserError:
                if not run.checkpoint_path.exists():
                    run.discard_files()
                raise
    except Timeout:
        raise UserError(f"Another process is training in {run.directory}. {_REMEDY}") from None
    except UserError, OSError, KeyboardInterrupt:
        if not run.is_started:
            with suppress(OSError):
                run.lock_path.unlink()  # after its release, as Windows requires
        raise


@contextmanager
def _convert_sigterm_to_interrupt() -> Iterator[None]:
    previous_handler = signal.getsignal(signal.SIGTERM)
    if not has_sigterm_handler():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


@contextmanager
def _report_write_errors(run: Run) -> Iterator[None]:
    """Report a failure of TensorBoard's writer thread once, as the main thread raises it again."""
    hook = threading.excepthook
    threading.excepthook = lambda args: isinstance(args.exc_value, OSError) or hook(args)
    try:
        yield
    except OSError as error:
        error.filename = error.filename or (str(run.directory) if error.errno else None)
        raise
    finally:
        threading.excepthook = hook


def _print_lines(lines: list[str]) -> None:
    for line in lines:
        print(line, flush=True)
