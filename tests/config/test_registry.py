import pkgutil
import re

import pytest

from ssl_mnist.config.registry import IMPORT_PATHS, to_stored_name
from ssl_mnist.config.resolvers import CONFIG_DIRECTORY


@pytest.mark.parametrize("name", IMPORT_PATHS)
def test_entry_is_importable_and_round_trips(name):
    path = IMPORT_PATHS[name]
    target = pkgutil.resolve_name(path)
    assert callable(target) and to_stored_name(path) == name
    if path.startswith("ssl_mnist."):  # it must name the defining module, and not a re-export
        assert to_stored_name(target) == name


def test_every_built_in_target_in_the_config_files_is_registered():
    text = "\n".join(path.read_text("utf-8") for path in CONFIG_DIRECTORY.rglob("*.yaml"))
    targets = set(re.findall(r"_target_: *([\w.]+)", text))
    assert "ssl_mnist.models.conv.ConvModule" in targets
    assert targets - set(IMPORT_PATHS.values()) == {"torch.optim.AdamW"}  # allowed by its package
