"""The installed package, run from a directory outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def checkout(tmp_path):
    for name in "ssl_mnist", "conf":
        shutil.copytree(
            ROOT / name, tmp_path / "checkout" / name, ignore=shutil.ignore_patterns("__py*")
        )
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, tmp_path / "checkout")
    return tmp_path / "checkout"


def run_process(*arguments, cwd, python_path=""):
    environment = os.environ | {"PYTHONPATH": str(python_path), "OMP_NUM_THREADS": "1"}
    result = subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("source_type", ["wheel", "git"])
def test_installed_package_trains_without_warnings(checkout, tmp_path, source_type):
    offline_options = "--no-deps", "--no-build-isolation", "--no-index"
    if source_type == "wheel":
        run_process(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=checkout)
        source = next(checkout.glob("dist/*.whl"))
    else:
        identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
        for arguments in ["init"], ["add", "."], [*identity, "commit", "-m", "test"]:
            run_process("git", *arguments, cwd=checkout)
        source = f"git+{checkout.as_uri()}"
    site = tmp_path / "site"
    run_process(
        sys.executable,
        "-m",
        "pip",
        "install",
        *offline_options,
        "--target",
        site,
        source,
        cwd=tmp_path,
    )
    shutil.rmtree(checkout)
    (site / "ssl_mnist/conf/model/conv.yaml").rename(site / "ssl_mnist/conf/model/installed.yaml")

    settings = "data=mnist_5k", "model=installed", "unlabeled=200", "steps=3"
    result = run_process(
        sys.executable, "-m", "ssl_mnist.train", *settings, cwd=tmp_path, python_path=site
    )
    assert len(list(tmp_path.glob("outputs/*/summary.json"))) == 1
    assert len(result.stdout.splitlines()) == 7
    assert all("step" in line for line in result.stderr.splitlines() if line)  # the progress bar
    assert (site / "ssl_mnist/app/static/index.html").exists() and (site / "bin/ssl-mnist").exists()
