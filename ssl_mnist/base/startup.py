"""Process-wide tuning. Only entry points call it: a library must not alter its caller's process."""

import atexit
import ctypes
import gc
import importlib
import platform
import sys

from ssl_mnist.base.workarounds import release_triton_defaults


def initialize_process(module: str) -> None:
    """Import `module`, which loads torch, and tune the garbage collector and the allocator."""
    if module not in sys.modules:
        # The imports create about a million permanent objects. Unless they are frozen, the garbage
        # collector spends about a second on them at start-up, and one or two more at exit.
        atexit.register(release_triton_defaults)
        gc.disable()
        importlib.import_module(module)
        gc.freeze()
        gc.enable()
    configure_allocator()


def configure_allocator() -> None:
    """Make glibc retain freed memory, so that activations are not page-faulted in at every step.

    Those page faults take up to a third of a float32 training step.
    """
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # parameter numbers of mallopt(3)
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 256 << 20)
