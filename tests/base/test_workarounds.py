import argparse
import subprocess
import sys

import hydra
import pytest

from ssl_mnist.base.workarounds import isolate_global_hydra, skip_argparse_help_check


def test_argparse_help_check_is_skipped_only_within_the_context():
    parser = argparse.ArgumentParser()
    with skip_argparse_help_check():
        parser.add_argument("--inside", help=object())
    assert parser.parse_args(["--inside", "1"]).inside == "1"
    with pytest.raises(ValueError, match="badly formed help"):
        parser.add_argument("--outside", help=object())


def test_nested_hydra_composition_restores_the_outer_instance(tmp_path):
    for name in "outer", "inner":
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.yaml").write_text(f"name: {name}")
    with hydra.initialize_config_dir(str(tmp_path / "outer"), version_base="1.3"):
        with (
            isolate_global_hydra(),
            hydra.initialize_config_dir(str(tmp_path / "inner"), version_base="1.3"),
        ):
            assert hydra.compose("config").name == "inner"
        assert hydra.compose("config").name == "outer"


def test_exit_prints_errors_but_no_triton_leak_report():
    script = """
import atexit, sys
from ssl_mnist.base.startup import initialize_process

assert "torch" not in sys.modules and "hydra" not in sys.modules
atexit.register(print, "error at exit", file=sys.stderr)  # runs after later registrations
initialize_process("torchvision")  # imports Triton where it is installed
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "error at exit\n")
