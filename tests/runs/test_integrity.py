import random
import shutil
import zipfile
from pathlib import Path

import pytest
import torch

import ssl_mnist
from ssl_mnist.base.errors import UserError
from ssl_mnist.runs import Run

STORED = Path(__file__).parents[1] / "stored"


def test_a_flipped_bit_is_detected_unless_it_changes_nothing(tmp_path):
    original = STORED / "format_1_mirror/checkpoints/last.ckpt"
    content, expected = original.read_bytes(), Run(original).read_training_state()["classifier"]
    directory_start, generator = zipfile.ZipFile(original).start_dir, random.Random(0)
    positions = [generator.randrange(start, len(content)) for start in [0, directory_start] * 60]
    detected_count = 0
    for position in positions:
        corrupted = bytearray(content)
        corrupted[position] ^= 1 << generator.randrange(8)
        (tmp_path / "last.ckpt").write_bytes(corrupted)
        try:
            state = Run(tmp_path / "last.ckpt").read_training_state()["classifier"]
        except UserError:
            detected_count += 1
        else:
            torch.testing.assert_close(state["network"], expected["network"], atol=0, rtol=0)
    assert detected_count > 60


def test_an_unfinished_run_opens_only_by_its_checkpoint(capture_error, run_command, tmp_path):
    run = shutil.copytree(STORED / "format_2_unfinished", tmp_path / "run")
    assert f"ssl-mnist train resume={run}" in capture_error("evaluate", run)
    with pytest.raises(ValueError, match="has not finished"):
        ssl_mnist.load(run)
    assert run_command("evaluate", run / "checkpoints/last.ckpt").code == 0


def test_a_finished_checkpoint_opens_without_its_summary(tmp_path):
    shutil.copytree(STORED / "format_2/checkpoints", tmp_path / "checkpoints")
    assert len(ssl_mnist.load(tmp_path).classes_) == 10
