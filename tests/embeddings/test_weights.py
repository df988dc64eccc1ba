import hashlib
import threading

import huggingface_hub
import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.embeddings import weights

FILE = weights.HubFile("vit_small_patch14_dinov2.lvd142m")
REPOSITORY = f"timm/{FILE.model}"
REVISION, _ = weights.PINNED_WEIGHTS[REPOSITORY]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub that serves one small file. Returns the revisions that were downloaded."""
    revisions = []

    def download_file(repository, name, revision, local_files_only=False, **_):
        if local_files_only:
            raise FileNotFoundError
        revisions.append(revision)
        (tmp_path / name).write_bytes(b"weights")
        return tmp_path / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url, timeout: None)
    return revisions


def test_the_pinned_revision_is_downloaded_and_checked_by_its_digest(hub, monkeypatch):
    with pytest.raises(UserError, match="SHA-256"):
        weights.find_weights(FILE, None)
    digest = hashlib.sha256(b"weights").hexdigest()
    monkeypatch.setitem(weights.PINNED_WEIGHTS, REPOSITORY, (REVISION, digest))
    assert weights.find_weights(FILE, None).read_bytes() == b"weights"
    assert hub == [REVISION, REVISION]


def test_a_hub_that_never_answers_times_out_before_the_download(hub, monkeypatch):
    answer = threading.Event()
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, **__: answer.wait())
    monkeypatch.setattr(weights, "CONNECT_TIMEOUT", 0.01)
    with pytest.raises(weights.WeightsUnavailableError, match=r"TimeoutError.*backbone\.folder"):
        weights.find_weights(FILE, None)
    answer.set()
    assert hub == []
