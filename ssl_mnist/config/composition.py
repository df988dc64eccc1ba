"""From command-line overrides to a typed `Config`, through Hydra."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.workarounds import isolate_global_hydra
from ssl_mnist.config import FORMAT_VERSION
from ssl_mnist.config.registry import map_targets, to_stored_name
from ssl_mnist.config.resolvers import CONFIG_DIRECTORY, list_choices
from ssl_mnist.config.schema import Config

_STORED_PATH_KEYS = {"backbone.folder", "features.directory"} | {
    f"data.{split}{key}" for split in ("", "test_", "val_") for key in ("path", "label_file")
}
_PATH_KEYS = {"resume", "hydra.run.dir", "hydra.sweep.dir", *_STORED_PATH_KEYS}
_TEXT_KEYS = {"data.label_column", "data.file_column", "data.class_names"}
# Every schedule, phase and batch is derived from `steps`, which these would contradict.
_RESERVED_TRAINER_KEYS = {
    *("max_steps", "min_steps", "max_epochs", "min_epochs", "accumulate_grad_batches"),
    *("limit_train_batches", "overfit_batches", "fast_dev_run", "barebones"),
    *("callbacks", "logger", "plugins", "enable_checkpointing", "default_root_dir"),
}


class ConfigOverrides(NamedTuple):
    """The user's overrides, from which model selection composes a config for each candidate."""

    values: Sequence[str]
    config_directories: Sequence[str] = ()

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> ConfigOverrides:
        """Parse the training command's arguments: overrides, and any `--config-dir DIR`."""
        parser = argparse.ArgumentParser(add_help=False)
        parser.add_argument("--config-dir", "-cd", action="append", default=[])
        options, values = parser.parse_known_args(list(map(str, arguments)))
        return cls(prepare_overrides(values), _to_absolute(options.config_dir))

    @property
    def keys(self) -> set[str]:
        return set(map(get_override_key, self.values))

    def compose_config(self, *selected: str) -> Config:
        """Compose with the `selected` overrides last, even inside another Hydra application."""
        selected_keys = ConfigOverrides(selected).keys
        values = [value for value in self.values if get_override_key(value) not in selected_keys]
        if self.config_directories:
            directories = ",".join(map(_quote_text, self.config_directories))
            values.append(f"hydra.searchpath=[{directories}]")
        with (
            isolate_global_hydra(),
            convert_hydra_errors(),
            hydra.initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"),
        ):
            config = self.resolve_config(hydra.compose("train", [*values, *selected]))
        return config.replace(selected_overrides=list(selected))

    def resolve_config(self, composed: DictConfig) -> Config:
        """Resolve the interpolations of Hydra's config, and validate it."""
        settings = map_targets(OmegaConf.to_container(composed, resolve=True), to_stored_name)
        if network := settings["model"].get("network"):
            settings["model"]["network"] = to_stored_name(network)
        for key in _RESERVED_TRAINER_KEYS & settings["trainer"].keys():
            raise UserError(f"trainer.{key} is set by ssl-mnist. For a run's length, use steps=.")
        for group, key in (dotted_key.split(".") for dotted_key in _STORED_PATH_KEYS):
            if settings[group].get(key) is not None:  # so that it holds in any working directory
                settings[group][key] = _to_absolute(settings[group][key])
        for member in filter(None, settings["features"].get("members", {}).values()):
            if member.get("directory"):
                member["directory"] = _to_absolute(member["directory"])
        del settings["resume"]
        values = [value for value in self.values if not get_override_key(value).startswith("hydra")]
        added = {"format_version": FORMAT_VERSION, "overrides": values}
        return Config.from_dict({"selected_overrides": []} | settings | added)


def get_override_key(override: str) -> str:
    """Return the key of an override, without Hydra's `+` or `~` prefix."""
    return override.partition("=")[0].lstrip("+~")


def prepare_overrides(arguments: Sequence[str], infer_data: bool = True) -> list[str]:
    """Convert arguments to Hydra's grammar. With `infer_data`, `data.path` implies `data=auto`."""
    keys, overrides = list(map(get_override_key, arguments)), list(map(_escape_override, arguments))
    if infer_data and "data.path" in keys and "data" not in keys:
        overrides.insert(keys.index("data.path"), "data=auto")
    return overrides


def _escape_override(argument: str) -> str:
    """Quote free text, which Hydra's grammar would split or reject, and allow Trainer arguments."""
    key, _, value = argument.partition("=")
    if key.lstrip("+") not in _PATH_KEYS | _TEXT_KEYS or value in ("", "null"):
        return f"++{argument}" if key.startswith("trainer.") else argument
    if re.fullmatch(r"""(['"]).*\1""", value):
        return f"{key}={_quote_text(_expand_home(value[1:-1]))}" if value[1] == "~" else argument
    if re.fullmatch(r"\[.+\]", value) and not Path(value).exists():
        matches = re.findall(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+))""", value[1:-1])
        return f"{key}=[{','.join(_quote_text(''.join(groups)) for groups in matches)}]"
    return f"{key}={_quote_text(_expand_home(value))}"


def _quote_text(text: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + (m[2] and "\\'"), text) + "'"


def _expand_home(path: str) -> str:
    """Expand `~`, which not every shell does after `=`. `Path.expanduser` rejects `~name`."""
    return os.path.expanduser(path)  # noqa: PTH111


def _to_absolute(paths: Any) -> Any:
    if isinstance(paths, list):
        return [_to_absolute(path) for path in paths]
    return str(Path(_expand_home(str(paths))).absolute())


@contextmanager
def convert_hydra_errors() -> Iterator[None]:
    """Raise Hydra's and OmegaConf's errors as one-line UserErrors."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error, MissingConfigException) and "/" in (error.missing_cfg_file or ""):
            group, name = str(error.missing_cfg_file).split("/", 1)
            choices = ", ".join(list_choices(group))
            raise UserError(f"{group}={name} is unknown. Choose from: {choices}.") from None
        reason = str(error).splitlines()[0].replace("Could not override", "Unknown setting")
        raise UserError(f"{reason.rstrip('.')}. See --help for the settings.") from None
