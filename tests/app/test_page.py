"""End-to-end tests that drive the app in Chromium with the keyboard."""

import errno
import queue
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from ssl_mnist.app import label_store, server
from ssl_mnist.app.job import Job
from ssl_mnist.app.jobs import JobManager

expect = pytest.importorskip("playwright.sync_api").expect


def test_shortcuts_label_skip_and_undo_across_a_reload(app, open_page):
    page, indices = open_page(app.url), []
    for action in (
        lambda: page.submit_text("/zero"),
        lambda: page.submit_text("/six"),
        lambda: page.press_keys("z"),
        lambda: page.press_keys("ArrowRight"),
        lambda: page.submit_text("/ix\n"),
        lambda: page.press_keys("s"),
    ):
        indices.append(page.get_current_index())
        action()
    page.wait_until_saved()
    page.reload()
    page.wait_for_selector(".current")
    page.press_keys("Backspace")
    assert page.get_current_index() == indices[5]
    page.wait_until_saved()
    assert len(set(indices)) == 6
    assert app.read_labels() == {
        indices[0]: "zero",
        indices[1]: "six",
        indices[2]: "zero",
        indices[4]: "six",
    }


def test_class_is_renamed_and_merged_and_its_name_is_not_parsed_as_html(app, open_page):
    app.write_labels(app.get_true_labels(6))
    page, name = open_page(app.url), "<img src=x> ছয়"
    for old, new in ("six", name), ("one", "zero"):
        page.press_keys("F2", *old, "Enter")
        page.submit_text(new)
        expect(page.locator("#toast")).to_have_text(f"{old} is now {new}")
    expect(page.locator(".class .name")).to_have_text([name, "zero"])
    page.wait_until_saved()
    assert list(app.read_labels().values()) == ["zero", "zero", name] * 2
    page.press_keys("Control+z")
    page.wait_until_saved()
    assert list(app.read_labels().values()) == ["zero", "one", name] * 2


def test_selection_is_relabeled_or_accepted_with_one_key(app, open_page):
    app.write_labels(app.get_true_labels(12))
    app.wait_for_predictions()
    page = open_page(app.url + "#review")
    indices = page.get_tile_indices()
    page.press_keys("Shift+ArrowRight", "Shift+ArrowRight", "z", "Control+a", "Enter")
    page.wait_until_saved()
    expected = dict.fromkeys(page.get_tile_indices(), "one") | dict.fromkeys(indices[:3], "zero")
    assert app.read_labels() == app.get_true_labels(12) | expected
    page.press_keys("PageDown")
    assert set(page.get_tile_indices()).isdisjoint(indices)


def test_second_tab_and_stale_copy_lose_no_label(app, open_page):
    app.write_labels(app.get_true_labels(3))
    first, second = open_page(app.url), open_page(app.url)
    blocked_routes, index = [], second.get_current_index()
    second.route("**/api/get_state", lambda route: blocked_routes.append(route))
    while not blocked_routes:
        second.wait_for_timeout(50)
    assert first.get_current_index() == index
    first.press_keys("o")
    first.wait_until_saved()
    second.press_keys("z")  # its state predates the first tab's label
    blocked_routes[0].continue_()
    expect(second.locator("#toast")).to_contain_text("changed elsewhere")

    app.write_labels(app.get_true_labels(3) | {0: "ring"})
    first.get_by_role("button", name="Restore").click()
    expect(first.locator(".lost-labels")).to_be_hidden()
    assert app.read_labels() == app.get_true_labels(3) | {0: "ring", index: "one"}


def test_stale_copy_shows_its_lost_images_and_a_deleted_row_stays_deleted(app, open_page):
    for index in range(6):
        app.assign_labels({index: app.true_labels[index]})
    page = open_page(app.url)
    app.write_labels({0: "zero", 2: "six"})  # a copy of the first three rows, less one
    expect(page.locator(".lost-labels img")).to_have_count(4)
    page.click(".lost-labels [data-index='5']")
    page.click_button("Restore 2")
    expect(page.locator(".lost-labels")).to_be_hidden()
    assert app.read_labels() == {0: "zero", 2: "six", 3: "zero", 4: "one"}


def test_shortcuts_are_shared_by_tabs_and_follow_a_rename(app, open_page):
    first = open_page(app.url)
    for name in "River", "Residential", "Highway":
        first.submit_text(f"/{name}")
    first.wait_until_saved()
    second = open_page(app.url)
    second.press_keys("F2", *"River", "Enter")
    second.submit_text("Stream")
    index = second.get_current_index()
    second.press_keys("r")
    second.wait_until_saved()
    assert app.read_labels()[index] == "Stream"
    expect(first.locator(".class:has([title=Stream]) kbd")).to_have_text("r")


def test_part_of_a_class_name_requires_a_choice(app, open_page):
    app.write_labels({0: "PermanentCrop"})
    page = open_page(app.url)
    index = page.get_current_index()
    page.press_keys("/", *"Crop", "Enter")
    expect(page.get_by_role("option")).to_have_text(["PermanentCropp", "+Cropnew class"])
    assert page.get_current_index() == index
    page.press_keys("ArrowDown")
    page.submit_text("")
    page.wait_until_saved()
    assert app.read_labels() == {0: "PermanentCrop", index: "Crop"}


def test_enter_that_ends_a_composition_in_safari_assigns_no_label(app, open_page):
    app.write_labels({0: "猫"})
    page = open_page(app.url)
    index = page.get_current_index()
    page.keyboard.type("/猫")
    page.dispatch_event("dialog input", "keydown", {"key": "Enter", "keyCode": 229})
    assert page.is_visible("dialog")
    assert page.get_current_index() == index


def test_key_labels_the_enlarged_image_and_shift_shrinks_the_selection(app, open_page):
    app.write_labels(app.get_true_labels(12))
    app.wait_for_predictions()
    page = open_page(app.url + "#review")
    indices = page.get_tile_indices()
    page.press_keys(*["Shift+ArrowRight"] * 3, *["Shift+ArrowLeft"] * 2)
    page.press_keys("ArrowRight", "+", "z")
    page.wait_until_saved()
    assert app.read_labels() == app.get_true_labels(12) | {indices[2]: "zero"}
    expect(page.locator(".tile[aria-selected=true]")).to_have_count(2)


def test_group_list_follows_accepted_predictions_a_rename_and_a_merge(app, open_page):
    app.write_labels(app.get_true_labels(12))
    app.wait_for_predictions()
    page = open_page(app.url + "#review")
    page.get_tile_indices()
    page.press_keys("Enter", "Enter")
    page.wait_until_saved()
    count = dict(app.wait_for_predictions()["groups"]["predicted"])["one"]
    expect(page.locator("option:checked")).to_contain_text(f"one\u2069 · {count}")
    for old, new, group_count in ("one", "uno", 3), ("uno", "zero", 2):
        page.press_keys("F2", *old, "Enter")
        page.submit_text(new)
        expect(page.get_by_label("Group", exact=True)).to_have_value(new)
        expect(page.locator("option")).to_have_count(group_count)


def test_confirmed_label_leaves_the_issues_until_it_is_undone(app, open_page):
    app.write_labels(app.get_true_labels(24) | {4: "zero"})
    app.wait_for_predictions()
    page = open_page(app.url + "#review")
    page.click_button("Label issues")
    assert page.get_tile_indices() == [4]
    page.press_keys("z")
    expect(page.locator("main")).to_contain_text("No possible label issues")
    page.wait_until_saved()
    assert app.get_state()["groups"]["issues"] == []
    page.press_keys("Backspace")
    assert page.get_tile_indices() == [4]


def test_ood_grid_suggests_a_new_class_and_accepts_no_prediction(app, open_page):
    labels = {i: name for i, name in app.get_true_labels(24).items() if name != "one"}
    app.write_labels(labels)
    app.wait_for_predictions()
    page = open_page(app.url + "#review")
    page.click_button("Out of distribution")
    page.get_tile_indices()
    expect(page.locator(".grid-caption")).to_contain_text("may be a new class")
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)
    page.press_keys("Control+a", "Enter")
    page.wait_until_saved()
    assert app.read_labels() == labels


def test_long_names_that_start_alike_look_different(app, open_page):
    prefix = "Calanoid copepod in a late copepodite stage "
    app.write_labels({0: prefix + "female", 1: prefix + "male"})
    page = open_page(app.url + "#review")
    page.click_button("Labeled")
    expect(page.locator(".tile .name")).to_have_text("…female")
    is_complete = "names => names.map(name => name.scrollWidth <= name.clientWidth)"
    assert page.eval_on_selector_all(".class .name", is_complete) == [True, True]


def test_narrow_window_covers_no_control(trained_app, open_page):
    trained_app.assign_labels({i: trained_app.true_labels[i] for i in range(20, 30)}, "audit")
    trained_app.wait_for_results()
    page = open_page(trained_app.url, viewport={"width": 683, "height": 700})
    find_covered = """controls => controls.filter(control => {
        control.scrollIntoView({ block: "center" });
        const { left, right, top, height } = control.getBoundingClientRect();
        const isHit = x => control.contains(document.elementFromPoint(x, top + height / 2));
        return control.checkVisibility() && ![left + 4, right - 4].every(isHit);
    }).map(control => control.outerHTML)"""
    selectors = {"Label": ".current", "Search": "input", "Map": "canvas", "Review": ".tile"}
    for tab, selector in (selectors | {"Progress": "table", "Finish": ".confusion"}).items():
        page.get_by_role("link", name=tab, exact=True).click()
        page.wait_for_selector(selector)
        controls = "#app :is(a, button, select, input):not(.class)"
        assert page.eval_on_selector_all(controls, find_covered) == []


def test_finish_shows_new_images_and_review_corrects_the_model(trained_app, open_page):
    page = open_page(trained_app.url + "#finish")
    expect(page.locator(".outdated")).to_have_count(0)
    page.click_button("Review and correct")
    index = page.get_tile_indices()[0]
    expect(page.locator(".segments button[aria-current]")).to_have_text("Model")
    page.submit_text("/other")
    page.wait_until_saved()
    assert trained_app.read_labels()[index] == "other"
    trained_app.add_images(2)
    page.get_by_role("link", name="Finish").click()
    expect(page.locator(".outdated")).to_contain_text("predates 2 new images and 1 changed label")


def test_correction_of_an_audited_image_stays_in_the_audit(trained_app, open_page):
    trained_app.assign_labels({30: "six"}, "audit")
    page = open_page(trained_app.url + "#finish")
    page.click(".confusion button")
    assert page.get_tile_indices() == [30]
    page.press_keys("z")
    page.wait_until_saved()
    assert trained_app.read_labels("audit") == {30: "zero"}
    assert 30 not in trained_app.read_labels()


def test_browser_gets_the_token_through_a_private_file(app, browser, monkeypatch):
    arguments = queue.Queue()
    monkeypatch.setattr(server.webbrowser, "open", arguments.put)
    with server.launch_browser(app.url), browser.new_page() as page:
        path = Path.from_uri(uri := arguments.get())
        assert app.url.split("/")[-2] not in uri
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
        page.goto(uri)
        expect(page.locator(".current")).to_be_visible()
    assert not path.exists()


def test_failed_write_is_reported_and_retried(app, open_page, monkeypatch):
    def raise_disk_full(path, *_):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    app.write_labels(app.get_true_labels(3))
    page = open_page(app.url)
    with monkeypatch.context() as patch:
        patch.setattr(label_store, "write_labels", raise_disk_full)
        index = page.get_current_index()
        page.press_keys("s")
        expect(page.locator(".banner.error")).to_contain_text("No space left")
        page.press_keys("z")
    page.wait_until_saved()
    assert app.read_labels() == app.get_true_labels(3) | {index: "six"}


def test_train_audit_and_sort_run_the_displayed_commands(app, open_page, monkeypatch):
    def build_short_commands(manager, build_commands=JobManager.build_commands):
        commands = build_commands(manager)
        commands["train"] += ["data=glyphs", "steps=40", "estimate.folds=0"]
        return commands

    monkeypatch.setattr(JobManager, "build_commands", build_short_commands)
    started, start = [], Job.start
    monkeypatch.setattr(
        Job, "start", lambda job, *args: (started.append(args[0]), start(job, *args))
    )
    app.write_labels(app.get_true_labels(15))
    page = open_page(app.url + "#finish")
    page.click_button("Train")
    page.click_button("Stop")
    expect(page.locator("#job-train")).to_contain_text("Stopped")
    displayed = shlex.split(page.inner_text("#job-train code"))
    page.get_by_role("button", name="Train").dblclick(delay=200)

    page.get_by_role("link", name="Label a sample").click()
    page.wait_for_selector(".current")
    for _ in range(10):
        page.press_keys(app.true_labels[page.get_current_index()][0])
        expect(page.locator(".prediction, [data-active]")).to_have_count(0)
    page.get_by_role("link", name="Back to Finish").click()
    expect(page.locator("#job-train")).to_contain_text("trained on 15 labels", timeout=180_000)
    assert started[1:] == [displayed[1:]]
    run = Path(page.inner_text(".run .name"))
    restarted = JobManager(app.session.job_manager.inputs, app.label_path, app.label_path)
    assert restarted.run.directory.samefile(run)

    expect(page.locator("#job-evaluate")).to_contain_text("of 10 audited images")
    page.click_button("Sort")
    expect(page.locator("#job-sort")).to_contain_text("Sorted 180 images")
    assert len(list(Path(f"{run}_sorted").rglob("*.png"))) == 180
    assert page.inner_text("#job-sort .path code") == f"{run.absolute()}_sorted"
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").first.click()
    assert download.value.path().read_bytes() == Path(f"{run}_predictions.csv").read_bytes()
    assert app.read_labels() == app.get_true_labels(15)


def test_label_command_serves_predictions_and_a_kill_loses_no_label(images, open_page, tmp_path):
    lines = [f"{index:03}.png,{name}\n" for index, name in enumerate(images.true_labels[:9])]
    (label_path := tmp_path / "labels.csv").write_text(content := "".join(["file,label\n", *lines]))
    command = sys.executable, "-m", "ssl_mnist", "label", images.directory, "--no-browser"
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            page = open_page(process.stdout.readline().strip())
            expect(page.locator(".prediction")).to_be_visible()
            index, prediction = page.get_current_index(), page.inner_text(".prediction .name")
            page.press_keys("Enter")
            page.wait_until_saved()
        finally:
            process.kill()
    expect(page.locator(".banner.error")).to_contain_text("does not respond")
    assert label_path.read_text() == f"{content}{index:03}.png,{prediction}\n"
