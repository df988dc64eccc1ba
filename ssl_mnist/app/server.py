"""The HTTP server of `ssl-mnist label`: the static files, the images and the API."""

import html
import io
import mimetypes
import secrets
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import torch
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ssl_mnist.app.api import build_api_routes
from ssl_mnist.app.auth import LOOPBACK, AuthMiddleware
from ssl_mnist.app.session import LabelingSession
from ssl_mnist.base.errors import UserError
from ssl_mnist.io.csv_writing import escape_invalid_bytes
from ssl_mnist.io.image_array import to_rgb_image
from ssl_mnist.io.label_file import LabelColumns

MAX_IMAGE_SIZES = {"small": 256, "large": 2048}  # the longer edge, in pixels

mimetypes.add_type("text/javascript", ".js")  # the Windows registry may map it to another type


def serve(
    source: Path,
    label_path: Path,
    port: int,
    open_browser: bool,
    columns: LabelColumns,
    class_names: Sequence[str] = (),
) -> None:
    """Print the app's URL, and serve it until interrupted.

    Args:
        source: The images, in any input format.
        label_path: The CSV file that stores the labels. It need not exist.
        port: The TCP port on the loopback interface, or 0 for any free port.
        open_browser: Whether to open the URL in the default browser.
        columns: The headings to read in `label_path`.
        class_names: Classes that are known by name, with or without labels.

    Raises:
        UserError: If the images or the labels cannot be read, or the port cannot be bound.
    """
    torch.set_num_threads(1)  # leaves the other cores to the browser, embedding and training
    session = LabelingSession(source, label_path, columns, class_names)
    with _open_listener(port) as listener:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        print(url := f"http://{LOOPBACK}:{port}/{token}/", flush=True)
        print(f"Each label is saved to {label_path} immediately. Ctrl+C stops.", file=sys.stderr)
        app = build_app(session, port, token)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        try:
            with launch_browser(url) if open_browser else nullcontext():
                uvicorn.Server(config).run([listener])
        except KeyboardInterrupt:  # after any other signal, a job continues
            session.job_manager.stop_jobs()
            raise


@contextmanager
def launch_browser(url: str) -> Iterator[None]:
    """Open `url` through a private redirect file, because any user can read a command line."""
    with tempfile.TemporaryDirectory(prefix="ssl-mnist-") as directory:  # has mode 0700
        path, target = Path(directory, "open.html"), html.escape(url)
        redirect = f'<meta http-equiv="refresh" content="0; url={target}">'
        path.write_text(f'<!doctype html>{redirect}<a href="{target}">Open ssl-mnist</a>')
        # A text-mode browser would block until it exits.
        threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()
        yield


def build_app(session: LabelingSession, port: int, token: str) -> AuthMiddleware:
    """Return the ASGI app, mounted at `/TOKEN/`. Its lifespan runs the session's workers."""

    @asynccontextmanager
    async def run_session(_: Starlette) -> AsyncIterator[None]:
        for worker in session.workers:
            worker.start()
        yield
        for worker in session.workers:
            worker.close()

    routes = [
        *build_api_routes(session),
        Route("/images/{size}/{index:int}", partial(_serve_image, session)),
        Route("/outputs/{key}", partial(_serve_output, session)),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], lifespan=run_session)
    return AuthMiddleware(app, port, token)


def _open_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError:
        message = f"Port {port} is in use or not permitted. Choose another --port, or omit it."
        raise UserError(message) from None
    # With Nagle's algorithm, each response body waits 40 ms for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _serve_output(session: LabelingSession, request: Request) -> Response:
    output = session.job_manager.list_outputs().get(request.path_params["key"])
    if output is None or not output.path.is_file():
        raise HTTPException(404)
    name = escape_invalid_bytes(output.path.name)
    return FileResponse(output.path, headers={"Cache-Control": "no-store"}, filename=name)


def _serve_image(session: LabelingSession, request: Request) -> Response:
    """Re-encode an image, so that the response holds only pixels, in a browser's format."""
    index, max_size = request.path_params["index"], MAX_IMAGE_SIZES.get(request.path_params["size"])
    if index >= len(session.collection) or max_size is None:
        raise HTTPException(404)
    try:
        image = to_rgb_image(session.collection.read_images([index])[0])
    except UserError:
        raise HTTPException(404, f"Image {index} cannot be decoded.") from None
    image.thumbnail((max_size, max_size))
    image_format = "png" if max(image.size) <= MAX_IMAGE_SIZES["small"] else "jpeg"
    image.save(buffer := io.BytesIO(), image_format, compress_level=1, quality=95)
    headers = {"Cache-Control": "private, max-age=3600"}  # the URL's token changes at each start
    return Response(buffer.getvalue(), headers=headers, media_type=f"image/{image_format}")
