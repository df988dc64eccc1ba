"""The only module that uses other libraries' internals.

Each function gives its reason and the release that makes it unnecessary. `ssl-mnist --help`
imports this module, so it imports third-party libraries only inside functions.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def skip_argparse_help_check() -> Iterator[None]:
    """Disable argparse's validation of help strings within the context.

    Hydra 1.3.8 passes a lazy object as the help of `--shell-completion`, which the check added in
    Python 3.14 rejects. `hydra.main` builds its parser internally, and argparse has no option to
    skip the check. Remove with Hydra 1.4.
    """
    check_help = argparse.ArgumentParser._check_help  # type: ignore[attr-defined]
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        argparse.ArgumentParser._check_help = check_help  # type: ignore[attr-defined]


@contextmanager
def isolate_global_hydra() -> Iterator[None]:
    """Unset the caller's Hydra instance within the context, and restore it afterward.

    `hydra.initialize_config_dir` raises inside another Hydra application, because Hydra keeps one
    instance per process. Remove when Hydra can compose without `GlobalHydra`; 1.3.8 cannot, and no
    release that can is known.
    """
    from hydra.core.global_hydra import GlobalHydra

    caller_hydra = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = caller_hydra


def disable_nvml_check() -> None:
    """Unset the variable that Lightning sets at import for forked workers, which are never used.

    With a CUDA build of torch and no driver, it makes every optimizer step search for the driver
    again. Remove with the first Lightning release after 2.6 that does not set it.
    """
    os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)


def release_triton_defaults() -> None:
    """Free the default arguments of Triton's bindings. Call this only at interpreter exit.

    torch imports Triton where it is installed. Triton 3.9's `create_async_tma_*` methods hold
    nanobind instances as default arguments. After `gc.freeze()` their class is never collected, so
    nanobind prints a leak report to stderr. Deleting the methods frees the instances, whereas
    `gc.unfreeze()` adds about 2 s to the exit. Remove with the first Triton release after 3.9 that
    has no such default or disables nanobind's leak warnings.
    """
    if gluon_ir := sys.modules.get("triton._C.libtriton.gluon_ir"):
        for name in dir(gluon_ir.GluonOpBuilder):
            if name.startswith("create_async_tma_"):
                delattr(gluon_ir.GluonOpBuilder, name)
