import numpy as np
from PIL import Image

NETWORK_STEPS = "ssl_mnist.pipeline.trials.NETWORK_STEPS"


def test_selection_continues_without_the_backbone_and_keeps_color(
    train, color_dataset, monkeypatch
):
    monkeypatch.setattr(NETWORK_STEPS, 30)
    run = train(f"data.path={color_dataset}", "labels=15", "steps=30")
    output = run.outcome.out
    assert "Continuing without data=photos" in output
    assert "Selected data=images/exact by short trials, with these weights: images" in output
    assert (run.summary["data"], run.summary["kind"]) == ("auto", "images")
    assert run.summary["test_accuracy"] == 1.0
    red, green, _ = np.array(Image.open(run.directory / "figures/inputs.png")).astype(int).T
    assert np.abs(red - green).mean() > 50


def test_backbone_is_selected_for_photographs(train, tiny_backbone, color_dataset):
    run = train(*tiny_backbone, f"data.path={color_dataset}", "labels=15", "steps=5")
    assert run.summary["kind"] == "photos"


def test_intensity_is_preserved_if_it_determines_the_class(train, tmp_path, monkeypatch):
    monkeypatch.setattr(NETWORK_STEPS, 30)
    labels = np.arange(40) % 2
    images = np.random.default_rng(0).normal(60 + 140 * labels[:, None, None], 12, (40, 28, 28))
    x, y = images.clip(0, 255).astype(np.uint8).reshape(2, 20, 28, 28), labels.reshape(2, 20)
    np.savez(tmp_path / "set", x_train=x[0], y_train=y[0], x_test=x[1], y_test=y[1])
    assert train(f"data.path={tmp_path}/set.npz", "steps=40").summary["test_accuracy"] == 1.0
