"""The base class of the app's background tasks, so that no request waits for a computation."""

import multiprocessing
import pickle
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from tqdm import tqdm

from ssl_mnist.app.supervisor import lower_priority
from ssl_mnist.base.errors import UserError, format_error
from ssl_mnist.base.startup import initialize_process

type MessageSource = Callable[..., Iterator[Any]]


class TaskProgress(NamedTuple):
    task: str
    fraction: float | None = None


class Failures(NamedTuple):
    messages: list[str]


class Worker:
    """Calls `update` in a thread. Requests that arrive meanwhile are coalesced into one more call.

    The thread replaces attributes and never mutates them, so that readers need no lock.

    Attributes:
        progress: That of the running update, if it reports any.
        failures: The error messages of the latest update.
    """

    def __init__(self) -> None:
        self.progress: TaskProgress | None = None
        self.failures: list[str] = []
        self._is_requested, self._is_closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._process: BaseProcess | None = None

    def update(self) -> None:
        """Compute the results from the current inputs."""
        raise NotImplementedError

    def request_update(self) -> None:
        """Wake the thread."""
        self._is_requested.set()

    def retry_update(self) -> None:
        """Clear the failures, and repeat the update that had them."""
        self.failures = []
        self.request_update()

    def start(self) -> None:
        """Start the thread, which first serves any earlier request."""
        self._thread.start()

    def close(self) -> None:
        """Kill the subprocess, and wait for the thread."""
        self._is_closed.set()
        self._is_requested.set()
        if self._process:
            self._process.kill()
        self._thread.join(5)  # torch aborts if the interpreter exits during an operation

    def iterate_results(self, function: MessageSource, *arguments: object) -> Iterator[Any]:
        """Run a generator in a subprocess. Record its progress and failures, and yield the rest."""
        self.failures = []
        for message in self._iterate_messages(function, arguments):
            if isinstance(message, TaskProgress):
                self.progress = message
            elif isinstance(message, Failures):
                self.failures = [*self.failures, *message.messages]
            else:
                yield message

    def _iterate_messages(self, function: MessageSource, arguments: tuple) -> Iterator[Any]:
        context = multiprocessing.get_context("spawn")
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(
            target=_send_messages, args=(sender, function, arguments), daemon=True
        )
        with sender:
            process.start()
        self._process = process
        with receiver, suppress(EOFError, OSError):
            while not self._is_closed.is_set():
                yield pickle.loads(receiver.recv_bytes())
        process.join()
        if code := process.exitcode:
            yield Failures([f"A background process exited with code {code}. See the terminal."])

    def _run_loop(self) -> None:
        while self._is_requested.wait() and not self._is_closed.is_set():
            self._is_requested.clear()
            try:
                self.update()
            except (UserError, OSError) as error:
                self.failures = format_error(error).splitlines()
            except Exception as error:  # labeling continues without this worker's results
                traceback.print_exc()
                self.failures = [f"{type(self).__name__} failed: {error!r}"]
            self.progress = None


def _send_messages(pipe: Connection, function: MessageSource, arguments: tuple) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server kills this process
    tqdm.set_lock(threading.RLock())  # a kill would leak tqdm's default multiprocessing lock
    lower_priority()
    initialize_process("torch")
    with suppress(BrokenPipeError):  # the server has exited
        try:
            for message in function(*arguments):
                # `send` would move tensors to shared memory, which needs this process to be alive.
                pipe.send_bytes(pickle.dumps(message))
        except (UserError, OSError) as error:
            pipe.send_bytes(pickle.dumps(Failures(format_error(error).splitlines())))
