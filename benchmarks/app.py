"""The labeling app in Chromium, answered from the true labels: app.py [FUNCTION…].

SEED_COUNT=1 measures each accuracy on one seed, not three. Memory is read from Linux's /proc.
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from harness import (
    IS_SMOKE,
    SSL_MNIST,
    print_percentages,
    run_benchmarks,
    select_size,
    time_process,
)
from labeling_loop import copy_without_labels
from PIL import Image
from playwright.sync_api import sync_playwright
from real_data import get_split_path, load_mnist

from ssl_mnist.io.inputs import open_collection

SEEDS = range(int(os.environ.get("SEED_COUNT", select_size(3, 1))))
LABEL_INTERVAL_MS = select_size(1000, 200)  # the labeling rate of a fast user
LATENCY_SAMPLE_COUNT = select_size(20, 5)
BROWSER_FLAGS = "--disable-gpu", "--disable-background-networking", "--disable-component-update"
# Measures the time from each key press to the frame after the next image has been painted.
KEY_LATENCY_SCRIPT = """() => {
  window.delays = [];
  const getImage = () => document.querySelector(".current img");
  const waitForFrame = () => new Promise(requestAnimationFrame);
  addEventListener("keydown", async (event) => {
    if (event.key.length > 1 || event.key === "/" || document.querySelector("dialog").open) return;
    const previous = getImage();
    do await waitForFrame(); while (getImage() === previous || !getImage()?.naturalWidth);
    await waitForFrame();
    delays.push(performance.now() - event.timeStamp);
  }, true);
}"""
# Measures the time from each Enter or * to the frame after the results' images have been painted.
SEARCH_LATENCY_SCRIPT = """() => {
  window.searchDelays = [];
  const getTile = () => document.querySelector(".tile img");
  const isLoaded = () => [...document.querySelectorAll(".tile img")].every((x) => x.naturalWidth);
  addEventListener("keydown", async (event) => {
    if (!["Enter", "*"].includes(event.key)) return;
    const previous = getTile();
    do await new Promise(requestAnimationFrame);
    while (!getTile() || getTile() === previous || !isLoaded());
    searchDelays.push(performance.now() - event.timeStamp);
  }, true);
}"""
# Returns the duration of each frame in which the map zooms.
ZOOM_SCRIPT = """async () => {
  const canvas = document.querySelector("canvas.overlay"), delays = [];
  const { x, y, width, height } = canvas.getBoundingClientRect();
  const position = { clientX: x + width / 2, clientY: y + height / 2 };
  for (let frame = 0; frame < 40; frame++) {
    const start = performance.now();
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -3, ...position }));
    await new Promise(requestAnimationFrame);
    delays.push(performance.now() - start);
  }
  return delays;
}"""
SEARCH_QUERIES = "a bridge", "a river", "a forest", "a highway", "houses", "a lake", "round fields"


class SimulatedUser:
    """Operates the app's page, and enters the labels in `true_labels`."""

    def __init__(self, page, process, directory, true_labels):
        self.page, self.process = page, process
        self.directory, self.true_labels = directory, true_labels
        self.state = None  # the last state that the server sent
        page.on("requestfinished", self._record_state)

    def _record_state(self, request):
        if request.url.endswith("api/get_state"):
            with suppress(Exception):  # the page has closed
                self.state = request.response().json()

    def wait_until(self, predicate, poll_interval_ms=250):
        while not (self.state and predicate(self.state)):
            self.page.wait_for_timeout(poll_interval_ms)

    def wait_for_embeddings(self):
        self.wait_until(
            lambda state: state["worker"]["embedded_count"] and not state["worker"]["progress"]
        )

    def print_selection_notes(self):
        print(*self.state["worker"]["notes"], flush=True)

    def assign_label(self):
        """Press the true class's key, or type its name if it is new."""
        name = self.true_labels[int(self.page.get_attribute(".current", "data-index"))]
        key = self.page.locator(f".class:has([title='{name}']) kbd")
        if key.count() and key.inner_text():
            self.page.keyboard.press(key.inner_text())
        else:
            self.page.keyboard.type(f"/{name}")
            self.page.keyboard.press("Shift+Enter")
            self.page.wait_for_selector("dialog", state="hidden")

    def assign_labels(self, count, interval_ms=LABEL_INTERVAL_MS):
        for _ in range(count):
            self.assign_label()
            self.page.wait_for_timeout(interval_ms)

    def open_tab(self, tab):
        self.page.get_by_role("link", name=tab, exact=True).click()

    def start_training(self):
        self.open_tab("Finish")
        self.page.get_by_role("button", name="Train", exact=True).click()

    def wait_for_run(self):
        self.page.wait_for_selector("#job-train :is(.run, .failed)")
        if (failure := self.page.locator(".failed")).count():
            raise SystemExit(failure.inner_text())
        return self.directory / self.page.inner_text(".run .name")

    def measure_key_latency(self, name, count=LATENCY_SAMPLE_COUNT):
        self.page.evaluate("window.delays = []")
        self.assign_labels(count, interval_ms=400)
        _print_latencies(name, self.page.evaluate("delays"))

    def run_search(self, text=None):
        """Search for `text`, or else for the images like the next one, and wait for the results."""
        count = self.page.evaluate("searchDelays.length")
        self.page.keyboard.press("Control+f" if text else "ArrowRight")
        self.page.keyboard.type(f"{text}\n" if text else "*")
        self.page.wait_for_function("(count) => searchDelays.length > count", arg=count)

    def measure_search_latency(self, name, queries):
        self.page.evaluate("window.searchDelays = []")
        for text in queries:
            self.run_search(text)
        _print_latencies(name, self.page.evaluate("searchDelays"))

    def measure_prediction_latency(self, name, count=LATENCY_SAMPLE_COUNT):
        delays = []
        for _ in range(count):
            previous, start = self.state["revision"], time.perf_counter()
            self.assign_label()
            self.wait_until(
                lambda state, previous=previous: state["worker"]["revision"] > previous, 10
            )
            delays.append(1000 * (time.perf_counter() - start))
            self.page.wait_for_timeout(LABEL_INTERVAL_MS)
        _print_latencies(name, delays)


def _print_latencies(name, delays):
    print(
        f"{name}: median {statistics.median(delays):.0f} ms, max {max(delays):.0f} ms", flush=True
    )


@contextmanager
def launch_app(write_images):
    """`write_images(directory)` returns the input, and the true label of each of its images."""
    with tempfile.TemporaryDirectory() as working_directory, sync_playwright() as playwright:
        source, true_labels = write_images(Path(working_directory))
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=BROWSER_FLAGS
        )
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(3_600_000)
        start, command = time.perf_counter(), [*SSL_MNIST, "label", source.name, "--no-browser"]
        options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        with subprocess.Popen(command, cwd=working_directory, **options) as process:
            try:
                user = SimulatedUser(page, process, Path(working_directory), true_labels)
                page.goto(process.stdout.readline().strip())
                page.wait_for_function("() => document.querySelector('.current img')?.naturalWidth")
                user.startup_seconds = time.perf_counter() - start
                page.evaluate(KEY_LATENCY_SCRIPT)
                yield user
            finally:
                process.terminate()


def make_digit_writer(count):
    """Return a writer of `count` MNIST PNG files. Each repetition is shifted by one more pixel."""

    def write_images(directory):
        train = load_mnist()[0]
        if IS_SMOKE:  # only a known class has a key, so there must be fewer classes than labels
            train = train.limit_classes([count // 3] * 3)
        (source := directory / "digits").mkdir()
        for index in range(count):
            shift, source_index = divmod(index, len(train.labels))
            pixels = np.roll(train.images[source_index], shift, 1)
            Image.fromarray(pixels).save(source / f"{index:06}.png")
        return source, [str(label) for label in np.resize(train.labels, count)]

    return write_images


def make_shuffled_writer(name, seed, count=None):
    """Return a writer of a data set's training images, shuffled, and repeated up to `count`."""

    def write_images(directory):
        collection = open_collection(get_split_path(name, "train"))
        order = np.random.default_rng(seed).permutation(len(collection))
        collection = collection.take_subset(np.resize(order, count or len(order)))
        if collection.get_path(0) is None:
            np.savez(source := directory / "images.npz", images=np.stack(collection.read_images()))
            return source, collection.labels
        return copy_without_labels(collection, directory / "images"), collection.labels

    return write_images


def measure_accuracy(name, label_count):
    """Wait for the embeddings, label one image a second, train, and score on the test split."""
    label_count, accuracies = select_size(label_count, 10), []
    for seed in SEEDS:
        with launch_app(make_shuffled_writer(name, seed)) as user:
            user.wait_for_embeddings()
            user.assign_labels(label_count)
            user.start_training()
            run = user.wait_for_run()
            print(user.page.text_content("#job-train pre"))
            test_path = get_split_path(name, "test")
            evaluation = time_process(*SSL_MNIST, "evaluate", run, test_path, "--json")
            accuracies.append(json.loads(evaluation.output)["accuracy"])
            counts = [entry["label_count"] for entry in user.state["classes"]]
            print(f"{name}, seed {seed}: {accuracies[-1]:.2%} from {counts}", flush=True)
    print_percentages(f"{name}, {label_count} labels in the app", accuracies)


def measure_bangla_accuracy():
    """Measure the accuracy on `bangla` with 40 labels."""
    measure_accuracy("bangla", 40)


def measure_eurosat_accuracy():
    """Measure the accuracy on `eurosat` with 40 labels."""
    measure_accuracy("eurosat", 40)


def measure_sudoku_accuracy():
    """Measure the accuracy on `sudoku` with 40 labels."""
    measure_accuracy("sudoku", 40)


def measure_meter_accuracy():
    """Measure the accuracy on `meter` with 100 labels."""
    measure_accuracy("meter", 100)


def measure_solar_cells_defects():
    """Count the defects, which are the smaller class of `solar_cells`, among 60 labels."""
    for seed in SEEDS:
        with launch_app(make_shuffled_writer("solar_cells", seed)) as user:
            user.wait_for_embeddings()
            user.assign_labels(select_size(60, 10))
            counts = {entry["name"]: entry["label_count"] for entry in user.state["classes"]}
            print(f"solar_cells, seed {seed}: {counts}", flush=True)


def measure_search_and_map():
    """Measure the latencies of labeling, search and the map on 20,000 files.

    The files repeat `eurosat`, so that each encoder runs on only 2,500 images.
    """
    with launch_app(make_shuffled_writer("eurosat", 0, select_size(20_000, 60))) as user:
        user.wait_for_embeddings()
        user.measure_key_latency("Key to image")
        user.page.evaluate(SEARCH_LATENCY_SCRIPT)
        user.run_search("a harbor")  # loads the model, and starts to index the images
        user.wait_until(lambda state: state["worker"]["searchable_count"] == state["image_count"])
        # The embedding cache must not know the queries.
        queries = [f"{text} {time.time_ns() % 1000}" for text in SEARCH_QUERIES]
        user.measure_search_latency("Search by words", queries)
        user.measure_search_latency("Search by an image", [None] * len(queries))
        start = time.perf_counter()
        user.open_tab("Map")
        user.page.wait_for_selector("canvas")
        print(f"Map layout: {time.perf_counter() - start:.1f} s", flush=True)
        _print_latencies("Map frame while zooming", user.page.evaluate(ZOOM_SCRIPT))


def measure_latency():
    """Measure the latencies on 10,000 files, while embedding, while idle and while training."""
    file_count = select_size(10_000, 60)
    with launch_app(make_digit_writer(file_count)) as user:
        print(f"First image of {file_count:,}: {user.startup_seconds:.1f} s", flush=True)
        user.measure_key_latency("Key to image, while embedding")
        user.wait_for_embeddings()
        user.measure_prediction_latency("Label to new predictions")
        user.wait_for_embeddings()
        user.print_selection_notes()
        user.measure_key_latency("Key to image")
        user.start_training()
        user.page.wait_for_selector("#job-train progress[value]")
        user.open_tab("Label")
        user.measure_key_latency("Key to image, while training")
        user.measure_prediction_latency("Label to new predictions, while training", count=5)


def measure_resident_gigabytes(session_id):
    """Return the memory of the server and all its subprocesses. Shared pages count once."""
    kilobytes = 0
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # the process has exited
            if os.getsid(int(directory.name)) == session_id:
                rollup = (directory / "smaps_rollup").read_text()
                kilobytes += int(rollup.split("Pss:")[1].split()[0])
    return kilobytes / 2**20


def measure_large_collection():
    """Measure the latencies and the peak memory on 100,000 files."""
    file_count = select_size(100_000, 60)
    with launch_app(make_digit_writer(file_count)) as user:
        gigabytes = []

        def sample_memory():
            while user.process.poll() is None:
                gigabytes.append(measure_resident_gigabytes(user.process.pid))
                time.sleep(0.25)

        threading.Thread(target=sample_memory, daemon=True).start()
        print(f"First image of {file_count:,}: {user.startup_seconds:.1f} s", flush=True)
        user.wait_for_embeddings()
        user.measure_key_latency("Key to image")
        user.measure_prediction_latency("Label to new predictions")
        user.open_tab("Review")
        user.page.wait_for_selector(".tile")
        user.wait_for_embeddings()
        print(f"Memory while labeling: {max(gigabytes):.2f} GB", flush=True)
        user.start_training()
        user.wait_for_run()
        print(f"Memory with training: {max(gigabytes):.2f} GB", flush=True)


if __name__ == "__main__":
    run_benchmarks(
        measure_latency,
        measure_search_and_map,
        measure_solar_cells_defects,
        measure_bangla_accuracy,
        measure_eurosat_accuracy,
        measure_sudoku_accuracy,
        measure_meter_accuracy,
        measure_large_collection,
    )
