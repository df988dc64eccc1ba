"""A running app on a directory of digits, and a browser to drive it."""

import http.client
import json
import shutil
import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest
import torch
import uvicorn

from ssl_mnist.app import embedding
from ssl_mnist.app.auth import LOOPBACK
from ssl_mnist.app.server import build_app
from ssl_mnist.app.session import LabelingSession
from ssl_mnist.app.tracked_run import TrackedRun, TrainingInputs
from ssl_mnist.app.worker import Worker
from ssl_mnist.io.inputs import open_collection

TOKEN = "secret"
DIGIT_NAMES = {0: "zero", 1: "one", 6: "six"}
IMAGES_PER_CLASS = 60
TRAINING_LABEL_COUNT = 15


class AppClient:
    """An HTTP client of a running app, with access to its session and its label file."""

    def __init__(self, session, port, true_labels):
        self.session, self.port, self.true_labels = session, port, true_labels
        self.url, self.label_path = f"http://{LOOPBACK}:{port}/{TOKEN}/", session.label_store.path

    def send_request(self, path, body=None, token=TOKEN, **headers):
        """GET `path`, or POST `body` to it: bytes unchanged, and anything else as JSON."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(http.client.HTTPConnection(LOOPBACK, self.port)) as connection:
            method = "GET" if body is None else "POST"
            connection.request(method, f"/{token}/{path}", content, headers)
            response = connection.getresponse()
            response.content = response.read()
        return response

    def call_api(self, name, /, **body):
        return json.loads(self.send_request(f"api/{name}", body).content)

    def get_state(self):
        indices = list(range(len(self.session.collection)))
        return self.call_api("get_state", visible_indices=indices)

    def wait_for_state(self, predicate):
        """Return the first state that satisfies `predicate`."""
        for _ in range(2400):
            if predicate(state := self.get_state()):
                return state
            time.sleep(0.05)
        raise AssertionError(state["worker"], state["jobs"])

    def wait_for_predictions(self):
        """Return the state once its predictions are those of its labels."""
        return self.wait_for_state(lambda state: state["worker"]["revision"] == state["revision"])

    def wait_for_results(self):
        """Return the state once the trained model is scored on the current labels."""
        self.wait_for_state(lambda state: state["model"] and not state["worker"]["is_scoring"])
        return self.get_state()

    def assign_labels(self, labels, store="labels"):
        """Replace labels through the API, and return the rejected indices."""
        current = self.session.stores[store].labels
        changes = [[index, current[index], label] for index, label in labels.items()]
        return self.call_api("set_labels", store=store, changes=changes)

    def add_images(self, count):
        """Copy the first images under new names, and return the state that includes them."""
        source, expected_count = self.session.source, len(self.session.inventory.names) + count
        for index in range(count):
            shutil.copy(source / f"{index:03}.png", source / f"0-new-{index}.png")
        self.session.watcher.scan_directory()
        assert self.get_state()["image_count"] == expected_count
        return self.get_state()

    def write_labels(self, labels):
        """Overwrite the label file, as a spreadsheet program would."""
        rows = [f"{index:03}.png,{label}\n" for index, label in labels.items()]
        (saved := self.label_path.with_suffix(".tmp")).write_text(
            "".join(["file,label\n", *rows]), "utf-8"
        )
        saved.replace(self.label_path)

    def read_labels(self, store="labels"):
        lines = self.session.stores[store].path.read_text("utf-8-sig").splitlines()[1:]
        return {int(line[:3]): label for line in lines if (label := line.partition(",")[2])}

    def get_true_labels(self, count):
        return dict(enumerate(self.true_labels[:count]))


@pytest.fixture(scope="session")
def images(digits, write_images, tmp_path_factory):
    """Unlabeled zeros, ones and sixes, interleaved."""
    labels = digits.train.labels
    by_digit = [(labels == digit).nonzero()[:IMAGES_PER_CLASS, 0].tolist() for digit in DIGIT_NAMES]
    indices = [index for triple in zip(*by_digit, strict=True) for index in triple]
    names = {index: f"{number:03}.png" for number, index in enumerate(indices)}
    directory = write_images(tmp_path_factory.mktemp("images"), names)
    true_labels = [*DIGIT_NAMES.values()] * IMAGES_PER_CLASS
    return SimpleNamespace(directory=directory, true_labels=true_labels)


@pytest.fixture(scope="session")
def messages(images):
    """The messages of `embed_images` for `images`. The last is the complete graph."""
    return list(embedding.embed_images(open_collection(images.directory), None))


@pytest.fixture
def source(images, tmp_path, monkeypatch):
    """A copy of `images` that a test may modify, in the working directory."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(images.directory, tmp_path / "images")


@pytest.fixture
def start_app(images, messages, source, tmp_path, monkeypatch):
    """Starts the real server. Its workers use no subprocess, which takes seconds to start."""

    def embed_from_cache(collection, *arguments, embed_images=embedding.embed_images):
        if sorted(collection.names) != [
            f"{index:03}.png" for index in range(len(images.true_labels))
        ]:
            return embed_images(collection, *arguments)
        *earlier, embedded = messages
        positions = torch.tensor([int(name[:3]) for name in collection.names]).argsort()
        return [*earlier, embedded._replace(indices=positions)]

    monkeypatch.setattr(embedding, "embed_images", embed_from_cache)
    monkeypatch.setattr(Worker, "_iterate_messages", lambda _, function, args: function(*args))

    @contextmanager
    def run_server(**options):
        session = LabelingSession(source, tmp_path / "labels.csv", **options)
        listener = socket.create_server((LOOPBACK, 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        port = listener.getsockname()[1]
        config = uvicorn.Config(build_app(session, port, TOKEN), log_config=None, ws="none")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield AppClient(session, port, images.true_labels)
        finally:
            server.should_exit = True
            thread.join()

    return run_server


@pytest.fixture
def app(start_app):
    with start_app() as client:
        yield client


@pytest.fixture(scope="session")
def finished_run(images, train, tmp_path_factory):
    """A short run on the first labels of `images`, and its label file."""
    label_path = tmp_path_factory.mktemp("labels") / "labels.csv"
    labels = {f"{i:03}.png": x for i, x in enumerate(images.true_labels[:TRAINING_LABEL_COUNT])}
    label_path.write_text("file,label\n" + "".join(f"{x},{y}\n" for x, y in labels.items()))
    paths = f"data.path={images.directory}", f"data.label_file={label_path}"
    run = train("data=glyphs", *paths, "model=conv", "steps=60", "estimate.folds=0")
    return SimpleNamespace(directory=run.directory, label_path=label_path, labels=labels)


@pytest.fixture
def tracked_run(finished_run, source, tmp_path):
    """`finished_run`, as an earlier session would have left it."""
    shutil.copy(finished_run.label_path, tmp_path)
    run = TrackedRun(shutil.copytree(finished_run.directory, tmp_path / "outputs/labels_2020"))
    names = frozenset(path.name for path in source.iterdir())
    run.record_inputs(TrainingInputs(source, names, finished_run.labels))
    return run


@pytest.fixture
def trained_app(tracked_run, app):
    app.wait_for_results()
    return app


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    playwright.expect.set_options(timeout=60_000)
    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=flags)


class AppPage:
    """A Playwright page, with the actions that the app's tests share."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def get_current_index(self):
        return int(self.page.get_attribute(".current", "data-index"))

    def get_tile_indices(self):
        self.page.wait_for_selector(".grid:has(.tile):not(:has(.tile:not([title])))")
        return self.page.eval_on_selector_all(".tile", "tiles => tiles.map(x => +x.dataset.index)")

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def submit_text(self, text):
        self.page.keyboard.type(text)
        self.page.keyboard.press("Enter")
        self.page.wait_for_selector("dialog:not([open])", state="attached")

    def click_button(self, name):
        self.page.get_by_role("button", name=name).click()

    def wait_until_saved(self):
        self.page.wait_for_selector(".save-status[data-state=Saved]")


@pytest.fixture(scope="session")
def wrap_page():
    return AppPage


@pytest.fixture
def open_page(browser):
    """Opens tabs, and fails if one throws an exception or requests a URL outside the app."""
    errors = []

    def open_url(url, **options):
        page = stack.enter_context(browser.new_context(**options)).new_page()
        root = url.partition("#")[0]
        page.on("pageerror", errors.append)
        page.on("request", lambda request: request.url.startswith(root) or errors.append(request))
        page.set_default_timeout(120_000)  # a busy machine loads a model slowly
        page.goto(url)
        page.wait_for_selector("main")
        return AppPage(page)

    with ExitStack() as stack:
        yield open_url
    assert not errors
