import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.io import arrays
from ssl_mnist.io.pixel_table import read_pixel_table


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_oversized_table_is_rejected_before_it_is_loaded(tmp_path, monkeypatch, name):
    monkeypatch.setattr(arrays, "MAX_BYTES", 16 << 20)
    content = b"0," * (9 << 20)
    (path := tmp_path / name).write_bytes(gzip.compress(content) if ".gz" in name else content)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=r"exceeds .* GiB"):
            read_pixel_table(path)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("suffix", ["npy", "npz"])
def test_valid_array_that_exceeds_the_memory_is_not_called_damaged(tmp_path, monkeypatch, suffix):
    def raise_memory_error(*args, **kwargs):
        raise MemoryError

    path = tmp_path / f"a.{suffix}"
    (np.save if suffix == "npy" else np.savez)(path, np.zeros((3, 8, 8)))
    monkeypatch.setattr(np.lib.format, "read_array", raise_memory_error)
    with pytest.raises(UserError, match="does not fit in the available memory"):
        getattr(arrays, f"read_{suffix}")(path)


@pytest.mark.parametrize("suffix", ["npy", "npz"])
def test_header_that_exceeds_the_file_is_called_damaged(tmp_path, suffix):
    header, path = io.BytesIO(), tmp_path / f"a.{suffix}"
    fields = {"descr": "|u1", "fortran_order": False, "shape": (1 << 40, 8, 8)}
    np.lib.format.write_array_header_1_0(header, fields)
    if suffix == "npy":
        path.write_bytes(header.getvalue())
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("images.npy", header.getvalue())
    with pytest.raises(UserError, match="damaged"):
        getattr(arrays, f"read_{suffix}")(path)
