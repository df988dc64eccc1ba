"""Search by words, with a tiny text-aligned encoder in place of the download."""

import pytest
import torch

from ssl_mnist.app import text_search
from ssl_mnist.embeddings.clip import ClipEncoder
from ssl_mnist.io.inputs import open_collection

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def install_encoder(tiny_clip, source, images, monkeypatch):
    """Makes the weights available. They are random, so a digit's name embeds as its images do."""
    overrides = [*text_search.ENCODER_OVERRIDES, *tiny_clip]

    def embed_texts(encoder, texts):
        batches = encoder.iterate_features(open_collection(source))
        vectors = torch.cat([encoder.to_joint_space(batch.values) for batch in batches])
        vectors -= vectors.mean(0)
        masks = torch.tensor([[name in text for name in images.true_labels] for text in texts])
        return torch.nn.functional.normalize(masks.float() @ vectors)

    monkeypatch.setattr(ClipEncoder, "embed_texts", embed_texts)
    return lambda: monkeypatch.setattr(text_search, "ENCODER_OVERRIDES", overrides)


def test_labeling_loads_no_text_encoder(app):
    app.write_labels(app.get_true_labels(12))
    assert app.wait_for_predictions()["worker"]["failures"] == []
    indices = app.call_api("search_by_class", name="six")
    assert {app.true_labels[index] for index in indices[:20]} == {"six"}
    assert app.session.text_search.images.inventory is None


def test_failed_first_download_is_reported_and_can_be_retried(app, install_encoder, open_page):
    app.write_labels({1: "one"})
    page = open_page(app.url)
    page.press_keys("Control+f")
    page.submit_text("a thin one")  # its letters must not act as shortcuts
    expect(page.locator(".failures")).to_contain_text("Could not download")
    expect(page.locator("main")).to_contain_text("Search by words is unavailable")
    assert app.read_labels() == {1: "one"}

    install_encoder()
    page.click("main .empty button")
    indices = page.get_tile_indices()[:3]
    expect(page.locator(".failures")).to_be_hidden()
    page.press_keys("Shift+ArrowRight", "Shift+ArrowRight", "o")
    page.wait_until_saved()
    assert app.read_labels() == {index: app.true_labels[index] for index in [1, *indices]}


def test_each_declared_class_starts_with_its_best_candidate(start_app, install_encoder):
    install_encoder()
    with start_app(class_names=["zero", "one"]) as app:
        assert [entry["name"] for entry in app.get_state()["classes"]] == ["one", "zero"]

        def find_candidates(state):
            names = {
                x["index"]: x["prediction"]["name"] for x in state["images"] if x["prediction"]
            }
            return {
                names[index]: index for index in state["queues"]["labels"][:5] if index in names
            }

        app.wait_for_state(lambda state: state["worker"]["searchable_count"] == 180)
        candidates = find_candidates(app.wait_for_state(lambda x: len(find_candidates(x)) == 2))
        assert [app.true_labels[index] for index in candidates.values()] == list(candidates)
        app.assign_labels({candidates["one"]: "one"})
        assert list(find_candidates(app.wait_for_predictions())) == ["zero"]
