"""Downloads from a loopback server that serves a small mock of MNIST."""

import gzip
import hashlib
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from torchvision.datasets import MNIST

from ssl_mnist.io import download

IMAGES = struct.pack(">4I", 0x803, 2, 28, 28) + bytes(2 * 784)
LABELS = struct.pack(">2I", 0x801, 2) + bytes([0, 1])
CONTENTS = [IMAGES, LABELS, IMAGES, LABELS]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        behavior = self.server.behavior
        if behavior == "stall":
            self.server.stopped.wait(5)
            return
        body = gzip.compress(CONTENTS[download.FILES.index(self.path[1:-3])])
        self.send_response(200 if behavior == "truncate" else behavior)
        self.end_headers()
        self.wfile.write(body[:10] if behavior == "truncate" else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.behavior, server.stopped = 200, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        monkeypatch.setitem(
            download.DECOMPRESSED_MD5,
            "MNIST",
            [hashlib.md5(content).hexdigest() for content in CONTENTS],
        )
        monkeypatch.setenv("SSL_MNIST_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield server
        server.stopped.set()
        server.shutdown()


def test_concurrent_downloads_leave_one_complete_copy(server, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(download.read_dataset, ["MNIST"] * 4)) == [CONTENTS] * 4
    assert len(list((tmp_path / "MNIST/raw").iterdir())) == 4


@pytest.mark.parametrize(
    ("behavior", "cause"),
    [(403, "403"), (503, "503"), ("stall", "timed out"), ("truncate", "damaged")],
)
def test_download_error_names_the_cause_and_the_alternatives(
    server, capture_error, monkeypatch, tmp_path, behavior, cause
):
    server.behavior = behavior
    monkeypatch.setattr(download, "TIMEOUT", 0.5)
    message = capture_error("train")
    assert cause in message and "data=mnist_5k" in message and f"{tmp_path}/MNIST/raw" in message
    assert not list((tmp_path / "MNIST/raw").iterdir())


def test_connection_error_is_reported(server, capture_error):
    server.shutdown()
    server.server_close()
    assert "refused" in capture_error("train")


def test_manually_copied_files_are_read_and_verified(server, capture_error, tmp_path):
    server.behavior = 403
    directory = tmp_path / "MNIST/raw"
    directory.mkdir(parents=True)
    (directory / f"{download.FILES[0]}.gz").write_bytes(gzip.compress(IMAGES))
    for name, content in zip(download.FILES[1:], CONTENTS[1:], strict=True):
        (directory / name).write_bytes(content)
    assert download.read_dataset("MNIST") == CONTENTS
    (directory / download.FILES[2]).write_bytes(IMAGES[:-1])
    assert f"{download.FILES[2]} is truncated" in capture_error("train")
