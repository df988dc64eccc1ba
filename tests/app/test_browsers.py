"""The parts of the page that depend most on the browser, in Chromium and in Firefox."""

import shutil
from types import SimpleNamespace

import pytest

KEY_NAMES = {"Enter": "ENTER", "Backspace": "BACKSPACE", "Escape": "ESCAPE", "ArrowRight": "RIGHT"}
KEY_NAMES |= {"Shift": "SHIFT", "Control": "CONTROL"}
RECORD_ERRORS = "window.errors = []; addEventListener('error', (x) => errors.push(x.message));"


class SeleniumPage:
    """The part of Playwright's `Page` that these tests use. Playwright needs a patched Firefox."""

    def __init__(self, driver):
        from selenium.webdriver import ActionChains

        self.driver, self.create_actions = driver, lambda: ActionChains(driver, duration=0)
        self.keyboard = SimpleNamespace(press=self.press_chord, type=self.type_text)
        self.mouse = SimpleNamespace(
            move=self.move_mouse,
            down=lambda: self.create_actions().click_and_hold().perform(),
            up=lambda: self.create_actions().release().perform(),
        )

    def press_chord(self, chord):
        from selenium.webdriver import Keys

        keys = [getattr(Keys, KEY_NAMES.get(name, ""), name) for name in chord.split("+")]
        actions = self.create_actions()
        for key in keys:
            actions.key_down(key)
        for key in reversed(keys):
            actions.key_up(key)
        actions.perform()

    def type_text(self, text):
        self.create_actions().send_keys(text).perform()

    def move_mouse(self, x, y):
        actions = self.create_actions()
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        actions.perform()

    def wait_for_selector(self, selector, state=None):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        self.wait_for_selector(selector).click()

    def get_attribute(self, selector, name):
        return self.wait_for_selector(selector).get_dom_attribute(name)

    def eval_on_selector_all(self, selector, function):
        script = f"return ({function})([...document.querySelectorAll(arguments[0])])"
        return self.driver.execute_script(script, selector)


@pytest.fixture(scope="module")
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    options, geckodriver = webdriver.FirefoxOptions(), shutil.which("geckodriver")
    if not (geckodriver and (path := shutil.which("firefox-esr") or shutil.which("firefox"))):
        pytest.skip("Firefox or geckodriver is not installed")
    options.binary_location, options.timeouts = path, {"implicit": 60_000}
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        driver.set_window_size(1280, 800)
        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def open_tab(request, wrap_page):
    """Like `open_page`, in each browser."""
    if request.param == "chromium":
        yield request.getfixturevalue("open_page")
        return
    driver = request.getfixturevalue("firefox")

    def open_url(url):
        driver.get(url)
        driver.execute_script(RECORD_ERRORS)
        driver.find_element("css selector", "main")
        return wrap_page(SeleniumPage(driver))

    yield open_url
    assert driver.execute_script("return window.errors") == []
    driver.get("about:blank")


def test_label_search_by_similarity_and_undo(app, open_tab):
    app.write_labels(app.get_true_labels(3))
    app.wait_for_predictions()
    page = open_tab(app.url)
    page.submit_text("/junk")  # the key of Firefox's quick find
    page.wait_until_saved()
    junk_index = list(app.read_labels())[-1]
    name = app.true_labels[page.get_current_index()]
    page.press_keys("*")
    indices = page.get_tile_indices()[:4]
    assert {app.true_labels[index] for index in indices} == {name}
    page.press_keys(*["Shift+ArrowRight"] * 3, name[0])
    page.wait_until_saved()
    expected = app.get_true_labels(3) | {junk_index: "junk"}
    assert app.read_labels() == expected | dict.fromkeys(indices, name)
    page.press_keys("Backspace")
    page.wait_until_saved()
    assert app.read_labels() == expected


def test_map_shows_a_thumbnail_and_its_lasso_opens_the_enclosed_images(app, open_tab):
    app.write_labels(app.get_true_labels(12))
    app.wait_for_predictions()
    page = open_tab(app.url + "#map")
    page.wait_for_selector("canvas")
    box = page.eval_on_selector_all("canvas", "([x]) => x.getBoundingClientRect().toJSON()")
    points = app.call_api("get_map")

    def move_to(x, y):  # in the map's coordinates, which exclude a margin of 16 pixels
        x, y = x / points["resolution"], y / points["resolution"]
        page.mouse.move(
            box["x"] + 16 + x * (box["width"] - 32), box["y"] + 16 + y * (box["height"] - 32)
        )

    page.press_keys("=", "ArrowRight", "Escape")  # zooms, pans, and shows the whole map again
    leftmost = points["x"].index(0)
    move_to(-60, points["y"][leftmost])
    assert page.get_attribute(".tooltip", "data-index") == str(points["indices"][leftmost])

    xs = sorted(points["x"])
    rank = max(range(8, 25), key=lambda rank: xs[rank] - xs[rank - 1])  # the widest gap
    edge = (xs[rank - 1] + xs[rank]) / 2
    move_to(-80, -120)
    page.mouse.down()
    for corner in (edge, -120), (edge, 10_120), (-80, 10_120):
        move_to(*corner)
    page.mouse.up()
    expected = {index for index, x in zip(points["indices"], points["x"], strict=True) if x < edge}
    assert set(page.get_tile_indices()) == expected
    page.press_keys("Control+a", "s", "Escape")
    page.wait_for_selector("canvas")
    page.wait_until_saved()
    assert app.read_labels() == app.get_true_labels(12) | dict.fromkeys(expected, "six")


def test_finish_shows_the_audit_and_stores_the_tolerated_error(trained_app, open_tab):
    trained_app.assign_labels({i: trained_app.true_labels[i] for i in range(100, 180)}, "audit")
    page = open_tab(trained_app.url + "#finish")
    page.wait_for_selector(".confusion tbody tr:nth-child(3)")
    page.click(".tolerance button:first-child")
    page.wait_for_selector(".certificate:not([data-certified]) button:first-child[aria-current]")
    page.click(".tolerance button:last-child")
    page.wait_for_selector(".certificate[data-certified]")
    state = trained_app.wait_for_results()
    threshold = state["model"]["audit"]["certificate"]["threshold"]
    assert state["max_error"] == 0.2
    assert state["commands"]["sort"].endswith(f"--least-confidence {threshold}")
