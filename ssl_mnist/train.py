"""`python -m ssl_mnist.train`: the Hydra application that trains one run or a sweep."""

import argparse
import contextlib
import os
import secrets
import sys
import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig

from ssl_mnist.base.errors import UserError, exit_on_user_error, format_error
from ssl_mnist.base.shell import format_command, shorten_path
from ssl_mnist.base.startup import initialize_process
from ssl_mnist.base.workarounds import skip_argparse_help_check
from ssl_mnist.config.composition import ConfigOverrides, convert_hydra_errors, prepare_overrides
from ssl_mnist.config.plugins import require_safe
from ssl_mnist.config.resolvers import CONFIG_DIRECTORY
from ssl_mnist.runs import Run, find_runs


class FailedJobError(Exception):
    """Carries the sweep's directory, where each failed job has error.txt, and a message."""


def run_hydra_job(composed: DictConfig) -> None:
    """Run one job. In a sweep, a failed job writes error.txt, and the others continue."""
    hydra_config = HydraConfig.get()
    run = Run(hydra_config.runtime.output_dir)
    try:
        _train_run(composed, hydra_config, run)
    except Exception as error:
        if hydra_config.mode != RunMode.MULTIRUN:
            with exit_on_user_error():  # here, or Hydra would print a line of its own
                raise
        if not isinstance(error, UserError | OSError):
            traceback.print_exc()
        reason = format_error(error) if isinstance(error, UserError | OSError) else repr(error)
        message = f"job {hydra_config.job.num} ({' '.join(hydra_config.overrides.task)}): {reason}"
        with contextlib.suppress(OSError):
            run.error_path.write_text(message, "utf-8")
        raise FailedJobError(hydra_config.sweep.dir, message) from None
    finally:
        with contextlib.suppress(OSError):
            run.directory.rmdir()  # Hydra created it; remove it if it is still empty


def _train_run(composed: DictConfig, hydra_config: Any, run: Run) -> None:
    start_time, is_sweep = time.time(), hydra_config.mode == RunMode.MULTIRUN
    sources = hydra_config.runtime.config_sources
    directories = [source.path for source in sources if source.provider == "command-line"]
    overrides = ConfigOverrides(list(hydra_config.overrides.task), directories)
    config = overrides.resolve_config(composed)
    # Imported after the settings are validated, since torch and Lightning take seconds to load.
    initialize_process("ssl_mnist.pipeline.job")
    from ssl_mnist.pipeline import job, resuming, sweeps

    if composed.resume is not None:
        config = resuming.read_resumed_config(run := Run(composed.resume), overrides, config)
    if is_sweep:
        run = sweeps.find_job_run(Path(hydra_config.sweep.dir), run, overrides, config)
        if run.is_finished:
            return print(f"Already finished: {shorten_path(run.directory)}", flush=True)
    try:
        job.run_job(overrides, config, run, start_time)
    except KeyboardInterrupt, OSError:
        if run.is_started and not is_sweep:
            _print_resume_command(f"resume={shorten_path(run.directory)}")
        raise


def main(arguments: Sequence[str]) -> None:
    """Run the training command with these arguments."""
    values = [x for x in arguments if x.startswith("~") or ("=" in x and not x.startswith("-"))]
    typed_options, start_time = [x for x in arguments if x not in values], time.time()
    is_sweep = "-m" in typed_options or "--multirun" in typed_options
    if is_sweep and "hydra.sweep.dir" not in ConfigOverrides(values).keys:
        name = f"{time.strftime('%Y-%m-%d_%H%M%S')}_sweep_{secrets.token_hex(3)}"
        values.append(f"hydra.sweep.dir=outputs/{name}")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise its errors instead of printing them
    with exit_on_user_error(), convert_hydra_errors():
        options, is_repeat = _resolve_config_options(typed_options)
        overrides = prepare_overrides(values, infer_data=not is_repeat)  # must be contiguous
        overrides += _make_subdir_override(overrides) if is_sweep else []
        sys.argv[1:] = [*overrides, *options]
        try:
            with skip_argparse_help_check():
                hydra.main(str(CONFIG_DIRECTORY), "train", version_base="1.3")(run_hydra_job)()
        except FailedJobError as error:
            paths = [run.error_path for run in find_runs(Path(error.args[0]))]
            paths = [x for x in paths if x.exists() and x.stat().st_mtime >= start_time - 1]
            messages = [path.read_text("utf-8") for path in paths] or [error.args[1]]
            raise UserError("\n".join(["These jobs failed:", *messages])) from None
        except KeyboardInterrupt:
            if is_sweep:
                _print_resume_command(*typed_options, *values)
            raise


def _resolve_config_options(options: list[str]) -> tuple[list[str], bool]:
    """Expand `~` in Hydra's options, and return whether they name a run's config to repeat.

    That config is untrusted, may have an old format and lacks Hydra's own settings, so it is
    loaded here, and composed through conf/repeat.yaml.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=os.path.expanduser)
    parser.add_argument("--config-path", "-cp", type=os.path.expanduser)
    parser.add_argument("--config-name", "-cn")
    known, others = parser.parse_known_args(options)
    if is_repeat := bool(known.config_path and Run(known.config_path).is_started):
        initialize_process("ssl_mnist.pipeline.job")
        from ssl_mnist.pipeline.resuming import read_trusted_config

        config = read_trusted_config(Run(known.config_path)).replace(overrides=[])
        require_safe(config.data.to_dict())
        ConfigStore.instance().store("stored_run", config.to_dict())
        known.config_path, known.config_name = None, "repeat"
    values = {key.replace("_", "-"): value for key, value in vars(known).items() if value}
    return [*others, *(f"--{key}={value}" for key, value in values.items())], is_repeat


def _make_subdir_override(overrides: list[str]) -> list[str]:
    """Pass the swept keys to the resolver that names each job's directory."""
    if "hydra.sweep.subdir" in ConfigOverrides(overrides).keys:
        return []
    parsed = OverridesParser.create().parse_overrides(overrides)
    keys = ",".join(f'"{item.key_or_group}"' for item in parsed if item.is_sweep_override())
    return ["hydra.sweep.subdir='${job_name:${hydra.overrides.task},[" + keys + "]}'"]


def _print_resume_command(*arguments: str) -> None:
    command = format_command("python", "-m", "ssl_mnist.train", *arguments)
    print(f"\nInterrupted. To resume: {command}", file=sys.stderr)


if __name__ == "__main__":
    from ssl_mnist import train  # parallel workers must find the job function by its module

    train.main(sys.argv[1:])
