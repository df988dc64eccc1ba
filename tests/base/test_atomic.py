import errno
import os

import pytest

from ssl_mnist.base.atomic import write_atomically


def test_file_name_of_255_bytes_is_written_and_replaced(tmp_path):
    path = tmp_path / ("a" * 251 + ".png")
    for content in b"first", b"second":
        write_atomically(path, content)
        assert path.read_bytes() == content
    assert list(tmp_path.iterdir()) == [path]


def test_failed_write_names_the_target_and_preserves_its_content(monkeypatch, tmp_path):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "labels.csv"
    path.write_bytes(b"original")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left.*labels\.csv"):
        write_atomically(path, b"replacement")
    assert path.read_bytes() == b"original"
    assert list(tmp_path.iterdir()) == [path]
