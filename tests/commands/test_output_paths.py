import errno
import os
import tempfile

import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.commands.output_paths import require_writable

# Permissions are mocked, because they do not restrict the root user.


def test_check_creates_no_file_or_directory(tmp_path):
    require_writable(tmp_path / "new/nested/output.csv")
    assert not list(tmp_path.iterdir())


def test_unwritable_directory_is_refused(tmp_path, monkeypatch):
    def raise_permission_error(dir):
        assert dir == tmp_path
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", raise_permission_error)
    with pytest.raises(UserError, match=r"output\.csv: Permission denied.*--output"):
        require_writable(tmp_path / "new/output.csv")


def test_read_only_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "output.csv").touch()
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(UserError, match="read-only"):
        require_writable(tmp_path / "output.csv")
