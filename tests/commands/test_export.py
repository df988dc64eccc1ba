import json

import numpy as np
import pytest
from PIL import Image

import ssl_mnist

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("overrides", [None, ["model=vmf", "head=kmeans"], ["model=dual"]])
def test_onnx_probabilities_match_the_classifier(
    trained_run, train, small_dataset, run_command, digits, tmp_path, overrides
):
    run = train(*small_dataset, "steps=9", *overrides) if overrides else trained_run
    assert run_command("export", run.directory, "--output", tmp_path / "m.onnx").code == 0
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    model = ssl_mnist.load(run.directory)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == digits.classes
    for images in digits.test.images[:1].numpy(), digits.test.images[::9].numpy():
        (probabilities,) = session.run(["probabilities"], {"images": model.prepare(images)})
        assert probabilities == pytest.approx(model.predict_proba(images), abs=1e-4)


def test_raw_onnx_model_accepts_any_image_size(trained_run, run_command, digits, tmp_path):
    outcome = run_command("export", trained_run.directory, "--raw", "--output", tmp_path / "m.onnx")
    assert "uint8 H×W×3" in outcome.out
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    model = ssl_mnist.load(trained_run.directory)
    for digit, size in zip(digits.test.images[::300].numpy(), (28, 50, 97, 300), strict=True):
        image = np.array(Image.fromarray(255 - digit).resize((size, size + 9)).convert("RGB"))
        probabilities, novelty = session.run(["probabilities", "novelty"], {"picture": image})
        assert probabilities == pytest.approx(model.predict_proba([image]), abs=0.02)
        assert novelty == pytest.approx(model.novelty([image]), abs=0.05)
