"""The Python interface: a scikit-learn estimator."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import to_float
from ssl_mnist.base.outputs import SIGNATURE, require_replaceable
from ssl_mnist.data.dataset import preprocess_images
from ssl_mnist.data.sources import Source
from ssl_mnist.inference.forward import run_inference
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import Splits
from ssl_mnist.io.labels import normalize_labels, parse_labels
from ssl_mnist.runs import Checkpoint, Run


class SemiSupervisedClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Classifies images, and also learns from the unlabeled ones, whose label is −1.

    X is an array of images or of flattened squares, or a list, iterator or one-column table of
    paths, PIL images or arrays.

    Args:
        model: The training command's `model`; None for the default.
        method: Its `method`, likewise.
        data: Its `data`: the kind of images.
        steps: Its `steps`; None for `auto`.
        random_state: An integer seed, a RandomState, or None for a random seed.
        overrides: Any other settings, such as `["optimizer.lr=1e-3"]`.

    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> partial_y = np.where(np.arange(len(y)) < 50, y, -1)
    >>> model = SemiSupervisedClassifier(data="glyphs", steps=100, random_state=0)
    >>> model.fit(X, partial_y).score(X, y) > 0.85
    True
    """

    def __init__(
        self,
        model: str | None = None,
        method: str | None = None,
        data: str = "auto",
        steps: int | None = None,
        random_state: Any = None,
        overrides: Sequence[str] = (),
    ) -> None:
        self.model, self.method, self.data, self.steps = model, method, data, steps
        self.random_state, self.overrides = random_state, overrides

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Train, without printing, writing a run or changing the global random state."""
        from ssl_mnist.config.composition import ConfigOverrides
        from ssl_mnist.pipeline.console import describe_failures
        from ssl_mnist.pipeline.run import run_pipeline  # Lightning is slow to import

        overrides = ConfigOverrides.from_arguments(self._list_overrides())
        config = overrides.compose_config()
        if y is None and config.method.is_classifying:
            raise UserError("fit requires y to be passed, but the target y is None.")
        if y is not None and not isinstance(y, list | tuple) and not hasattr(y, "iloc"):
            y = np.asarray(y)
        if y is not None and np.shape(y)[1:] == (1,):
            y = column_or_1d(y, warn=True)
        splits = Splits(self._to_collection(X, y, reset=True), None, None)
        classes, names = _find_classes(y)
        with torch.random.fork_rng(range(torch.cuda.device_count())):
            result = run_pipeline(overrides, config, source=Source.from_splits(splits, names))
        for message in filter(None, [result.selection.warning, *describe_failures(result.split)]):
            warnings.warn(message, stacklevel=2)
        self.classifier_, estimate = result.assessment.classifier, result.assessment.estimate
        self.provenance_ = provenance = result.training.module.provenance
        self.classes_, self.kind_ = classes, result.kind
        self.pseudo_labels_ = provenance.method.pseudo_labels
        self.estimated_accuracy_ = estimate.accuracy if estimate else None
        self.estimated_interval_ = estimate.interval if estimate else None
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities (N, classes)."""
        check_is_fitted(self)
        predictions = self.classifier_.require_trained().predict_images(self._to_collection(X))
        probabilities = predictions.probabilities.double()
        return (probabilities / probabilities.sum(1, keepdim=True)).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable classes (N,)."""
        indices = self.predict_proba(X).argmax(1)
        return self.classes_[indices]

    def novelty(self, X: Any) -> np.ndarray:
        """Return OOD scores (N,). Above 1, an image is out of distribution."""
        check_is_fitted(self)
        return self.classifier_.predict_images(self._to_collection(X)).ood_scores.numpy()

    def transform(self, X: Any) -> np.ndarray:
        """Return the network's latents (N, latent size)."""
        check_is_fitted(self)
        inputs = self.classifier_.prepare_inputs(self._to_collection(X))
        return run_inference(self.classifier_.network, inputs).latents.numpy()

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the labeled samples."""
        predictions = np.array(normalize_labels(self.predict(X)))
        labels = np.array(parse_labels(len(predictions), y, "y"))
        if not (is_labeled := labels != "").any():
            raise UserError("y has no label to score against: every entry is -1.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_labeled]
        return float(np.average((labels == predictions)[is_labeled], weights=weights))

    def prepare(self, X: Any) -> np.ndarray:
        """Return the preprocessed images, as the ONNX export takes them: float32 (N, C, H, W)."""
        check_is_fitted(self)
        images = self._to_collection(X).with_scale(self.classifier_.scale)
        return to_float(preprocess_images(images, self.classifier_.image_format)).numpy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `ssl_mnist.load` and every subcommand open as RUN.

        Raises:
            UserError: If `path` exists, and was not written by this method.
        """
        check_is_fitted(self)
        require_replaceable(path := Path(path).expanduser())
        state = Checkpoint(self.classifier_, self.provenance_).to_state()
        torch.save({"signature": SIGNATURE} | state, content := io.BytesIO())
        write_atomically(path, content.getvalue())

    @property
    def _n_features_out(self) -> int:
        return self.classifier_.network.latent_size

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True  # NaN marks no-data
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_")

    def _list_overrides(self) -> list[str]:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):  # None must not advance NumPy's global generator
            generator = np.random.RandomState() if seed is None else check_random_state(seed)
            seed = generator.randint(2**31)
        settings = {key: getattr(self, key) for key in ("model", "method", "data", "steps")}
        settings |= {"seed": seed, "labels": "all", "trainer.enable_progress_bar": "false"}
        return [*(f"{key}={x}" for key, x in settings.items() if x is not None), *self.overrides]

    def _to_collection(self, X: Any, y: Any = None, reset: bool = False) -> ImageCollection:
        if _is_image_list(X):
            return ImageCollection.from_python(X, y)
        pixels = check_array(X, allow_nd=True, ensure_all_finite=False, estimator=self)
        feature_count = pixels[0].size
        if reset or pixels.ndim == 2:  # images that are not flattened may have any size later
            flat = X if pixels.ndim == 2 else np.empty((1, feature_count), np.uint8)
            validate_data(self, flat, reset=reset, skip_check_array=True)
        is_batch = pixels.ndim == 2 and feature_count == getattr(self, "n_features_in_", None)
        return ImageCollection.from_python(pixels, y, is_batch=is_batch)


def load(run: str | Path) -> SemiSupervisedClassifier:
    """Return the classifier of a run directory, checkpoint or saved file as a fitted estimator.

    If all class names are integers, so is `classes_`.
    """
    classifier, provenance = Run(run).read_checkpoint()
    config, classes = provenance.config, classifier.classes
    names = config.model.name, config.method.name, config.data.name
    estimator = SemiSupervisedClassifier(*names, int(config.steps), config.seed)
    are_integers = all(name.isdecimal() and str(int(name)) == name for name in classes)
    estimator.classifier_, estimator.provenance_ = classifier, provenance
    estimator.kind_ = config.data.kind
    estimator.classes_ = np.array(list(map(int, classes)) if are_integers else classes)
    return estimator


def _is_image_list(X: Any) -> bool:
    """Return whether X holds paths or separate images, which need not form one array."""
    if isinstance(X, str | os.PathLike | Image.Image | Iterator | set):
        return True
    if isinstance(X, list | tuple):
        return not all(isinstance(item, list | tuple) for item in X)
    is_column = getattr(X, "ndim", None) == 1 or getattr(X, "shape", ())[1:] == (1,)
    return is_column and np.asarray(X).dtype.kind in "OU"


def _find_classes(y: Any) -> tuple[np.ndarray, list[str]]:
    """Return the sorted classes, in the type of y, and their names."""
    names = [] if y is None else normalize_labels(y)
    values = [int(name) if name.isdecimal() else name for name in names]  # of one-hot labels
    values = np.asarray(y, dtype=object).tolist() if np.ndim(y) == 1 else values
    values_by_name = {name: value for name, value in zip(names, values, strict=True) if name}
    check_classification_targets(np.array([values_by_name[name] for name in names if name]))
    order = np.argsort(classes := np.array(list(values_by_name.values())))
    return classes[order], [list(values_by_name)[index] for index in order]
