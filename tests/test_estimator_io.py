"""The estimator's path inputs, its feature names, and saving it."""

import json

import numpy as np
import pandas as pd
import pytest

import ssl_mnist

INDICES = [*range(10), *range(400, 410)]


@pytest.fixture(scope="module")
def directory(write_images, tmp_path_factory):
    names = {index: f"{'ab'[index // 400]}/{index:03}.png" for index in INDICES}
    return write_images(tmp_path_factory.mktemp("images"), names)


@pytest.fixture(scope="module")
def table(directory):
    return pd.DataFrame({"path": sorted(map(str, directory.rglob("*.png")))})


@pytest.fixture(scope="module")
def model(table):
    labels = (["a"] * 5 + [None] * 5) + (["b"] * 5 + [None] * 5)
    model = ssl_mnist.SemiSupervisedClassifier("dense", None, "glyphs", 30, 0, ["estimate.folds=0"])
    return model.fit(table, labels)


def test_a_table_and_an_iterator_of_paths_are_inputs(model, table, directory):
    assert model.predict(table).tolist() == ["a"] * 10 + ["b"] * 10
    assert model.predict(directory.glob("b/*.png")).tolist() == ["b"] * 10


def test_each_latent_has_a_feature_name(model, table):
    names = model.get_feature_names_out()
    assert len(set(names)) == model.transform(table).shape[1] == 64


def test_a_saved_estimator_opens_everywhere(model, table, directory, run_command, tmp_path):
    for _ in range(2):  # it replaces its own file
        model.save(path := tmp_path / "model.ckpt")
    assert np.array_equal(ssl_mnist.load(path).predict_proba(table), model.predict_proba(table))
    assert run_command("predict", path, directory).out.count("\n") == 21
    result = json.loads(run_command("evaluate", path, directory, "--json").out)
    assert (result["size"], result["left_out"]) == (10, 10)
    assert run_command("export", path, "--output", tmp_path / "model.onnx").code == 0


def test_save_does_not_replace_another_file(model, tmp_path):
    (path := tmp_path / "notes.txt").write_text("notes")
    with pytest.raises(ValueError, match="exists"):
        model.save(path)
    assert path.read_text() == "notes"
