import pickle
import random
import subprocess
import sys

import hydra
import numpy as np
import pandas as pd
import pytest
import torch
from hydra.core.global_hydra import GlobalHydra
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import ssl_mnist
from ssl_mnist import SemiSupervisedClassifier
from ssl_mnist.base.errors import UserError

X, Y = (array[:300] for array in load_digits(return_X_y=True))
PARTIAL_Y = np.where(np.arange(300) < 30, Y, -1)
# These checks pass rows of features that cannot be reshaped to square images.
NON_SQUARE_CHECKS = {
    "check_classifier_data_not_an_array",
    "check_classifiers_classes",
    "check_classifiers_one_label",
    "check_classifiers_regression_target",
    "check_classifiers_train",
    "check_dict_unchanged",
    "check_dont_overwrite_parameters",
    "check_dtype_object",
    "check_estimators_dtypes",
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_estimators_pickle",
    "check_f_contiguous_array_estimator",
    "check_fit2d_1feature",
    "check_fit2d_1sample",
    "check_fit2d_predict1d",
    "check_fit_check_is_fitted",
    "check_fit_idempotent",
    "check_fit_score_takes_y",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_n_features_in",
    "check_pipeline_consistency",
    "check_readonly_memmap_input",
    "check_supervised_y_2d",
    "check_transformer_data_not_an_array",
    "check_transformer_general",
    "check_transformer_preserve_dtypes",
}


def build_estimator(**changes):
    defaults = {"model": "dense", "data": "glyphs", "steps": 60, "random_state": 0}
    return SemiSupervisedClassifier(**defaults | changes)


def test_only_the_checks_with_non_square_inputs_fail():
    estimator = build_estimator(steps=2, method="supervised", overrides=("augment=none",))
    reasons = dict.fromkeys(NON_SQUARE_CHECKS, "The check's feature count is not a square.")
    results = check_estimator(estimator, expected_failed_checks=reasons, on_fail=None, on_skip=None)
    errors = [
        (x["check_name"], x["exception"]) for x in results if x["status"] in ("failed", "xfail")
    ]
    assert {name for name, _ in errors} == NON_SQUARE_CHECKS
    for name, error in errors:
        cause = error.__cause__ or error  # some checks wrap it in an AssertionError
        assert isinstance(cause, UserError) and "flattened squares" in str(cause), name
    assert sum(result["status"] == "passed" for result in results) > 20


def test_string_labels_pipelines_and_cross_validation_are_supported():
    names = np.array([-1 if label < 0 else f"d{label}" for label in PARTIAL_Y], dtype=object)
    fitted = build_estimator().fit(X.reshape(-1, 8, 8), names)
    assert fitted.score(X, [f"d{label}" for label in Y]) > 0.7
    assert fitted.score(X, names) == fitted.score(X[:30], names[:30])
    assert fitted.transform(X).shape == (300, 64)
    pipeline = make_pipeline(FunctionTransformer(np.sqrt), build_estimator())
    assert cross_val_score(pipeline, X, PARTIAL_Y, cv=2).min() > 0.5


def test_fit_has_no_side_effects_and_the_result_pickles(tmp_path, monkeypatch, capfd, recwarn):
    def get_random_states():
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            np.random.get_state()[2],
            random.getstate(),
        )

    monkeypatch.chdir(tmp_path)
    initial_states = get_random_states()
    with hydra.initialize(None, version_base="1.3"):
        caller_hydra = GlobalHydra.instance().hydra
        fitted = build_estimator(steps=3, random_state=None).fit(X, PARTIAL_Y)
        assert GlobalHydra.instance().hydra is caller_hydra
    assert np.array_equal(
        pickle.loads(pickle.dumps(fitted)).predict_proba(X), fitted.predict_proba(X)
    )
    assert get_random_states() == initial_states
    assert not list(tmp_path.iterdir()) and capfd.readouterr() == ("", "") and not recwarn.list


def test_pixel_range_does_not_affect_predictions():
    results = [
        build_estimator(steps=3).fit(x, PARTIAL_Y).predict_proba(x) for x in (X / 16, X * 15)
    ]
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    "y",
    [
        PARTIAL_Y.astype(np.uint8),
        pd.Series(PARTIAL_Y).where(PARTIAL_Y >= 0),
        pd.Series(PARTIAL_Y, dtype="Int64").where(PARTIAL_Y >= 0),
        [None if label < 0 else label for label in PARTIAL_Y],
        np.eye(11)[PARTIAL_Y][:, :10],
    ],
)
def test_missing_label_encodings_are_equivalent(y):
    fitted, expected = (
        build_estimator(steps=2).fit(X, y),
        build_estimator(steps=2).fit(X, PARTIAL_Y),
    )
    assert fitted.classes_.tolist() == list(range(10))
    assert np.array_equal(fitted.predict_proba(X), expected.predict_proba(X))


def test_paths_resized_and_prepared_images_give_equal_predictions(
    trained_run, digits, write_images, tmp_path
):
    model, indices = ssl_mnist.load(trained_run.directory), [0, 500, 1700]
    images, labels = digits.train.images[indices].numpy(), digits.train.labels[indices].tolist()
    write_images(tmp_path, {index: f"{index}.png" for index in indices})
    resized = [image.repeat(scale, 0).repeat(scale, 1) for scale, image in enumerate(images, 1)]
    paths = [tmp_path / f"{index}.png" for index in indices]
    for inputs in paths, resized, model.prepare(resized):
        assert model.predict(inputs).tolist() == labels
    with pytest.raises(ValueError, match="shape"):
        model.predict(images[0])


def test_default_selects_the_kind_and_estimates_accuracy(digits, capfd):
    images, labels = (tensor[::8].numpy() for tensor in digits.train)
    model = build_estimator(data="auto", model=None).fit(
        images, np.where(np.arange(500) % 10, -1, labels)
    )
    low, high = model.estimated_interval_
    assert model.kind_ == "glyphs" and capfd.readouterr() == ("", "")
    assert 0.7 < low < model.score(*(tensor.numpy() for tensor in digits.test)) < high


def test_fit_supports_two_devices(tmp_path):
    (tmp_path / "fit.py").write_text(
        "import ssl_mnist, sklearn.datasets\n"
        "if __name__ == '__main__':\n"
        "    X, y = sklearn.datasets.load_digits(return_X_y=True)\n"
        "    overrides = ['trainer.devices=2', 'trainer.accelerator=cpu', 'labels=50']\n"
        "    model = ssl_mnist.SemiSupervisedClassifier(None, None, 'glyphs', 40, 0, overrides)\n"
        "    print(model.fit(X[:400], y[:400]).score(X, y))\n"
    )
    output = subprocess.check_output([sys.executable, "fit.py"], cwd=tmp_path, text=True)
    assert float(output.split()[-1]) > 0.75


def test_loaded_run_reproduces_its_test_accuracy(trained_run, digits):
    images, labels = (tensor.numpy() for tensor in digits.test)
    model = ssl_mnist.load(trained_run.directory)
    assert model.score(images, labels) == pytest.approx(
        trained_run.summary["test_accuracy"], abs=0.002
    )
    assert model.predict(255 - images[:1].repeat(3, 1).repeat(3, 2)) == [labels[0]]
