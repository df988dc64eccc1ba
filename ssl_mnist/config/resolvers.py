"""The OmegaConf resolvers that conf/ uses: run directory names, and the help text's choices."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from omegaconf import OmegaConf

_PACKAGE = Path(__file__).parents[1]
# The wheel holds conf/ inside the package, and a checkout beside it.
CONFIG_DIRECTORY = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def list_choices(group: str) -> list[str]:
    """Return the installed options of a config group, without the `_` files that others include."""
    paths = sorted((CONFIG_DIRECTORY / group).rglob("[!_]*.yaml"))
    return [path.relative_to(CONFIG_DIRECTORY / group).with_suffix("").as_posix() for path in paths]


def join_name(*parts: object) -> str:
    """Join the parts into a name that is valid on every file system."""
    return "_".join(re.sub(r"[^\w=.,+-]+", "-", str(part))[:100] for part in parts if part != "")


def format_job_name(overrides: Iterable[str], swept_keys: Iterable[str]) -> str:
    """Name a sweep's job by its swept values and a hash, such as `labels=100,seed=0_3f2a`."""
    values = {key.lstrip("+~"): value for key, _, value in (o.partition("=") for o in overrides)}
    keys = [key for key in swept_keys if key in values] or values
    parts = (f"{key.rpartition('.')[2]}={values[key].strip("'")[-40:]}" for key in keys)
    digest = hashlib.sha256(repr(sorted(values.items())).encode()).hexdigest()
    return join_name(",".join(parts), digest[:4])


_register = partial(OmegaConf.register_new_resolver, replace=True)
_register("join_name", join_name)
_register("job_name", format_job_name)
_register("token", lambda: secrets.token_hex(3), use_cache=True)
_register("choices", lambda group: ", ".join(list_choices(group)))
