"""The stage after training: OOD scores, the accuracy estimate, calibration and label issues.

It uses no test image and no hidden label.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import to_bytes, to_float
from ssl_mnist.base.progress import ProgressBar
from ssl_mnist.base.seeding import draw_sample, use_seed
from ssl_mnist.config.instantiation import instantiate_node, validate_group
from ssl_mnist.config.schema import Config
from ssl_mnist.data.augmentations import RandomWarp
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.inference.forward import BATCH_SIZE, run_inference
from ssl_mnist.networks.probe import LinearProbe
from ssl_mnist.pipeline.building import Training
from ssl_mnist.pipeline.combination import add_frozen_branch
from ssl_mnist.pipeline.folds import train_fold
from ssl_mnist.propagation import cross_validation
from ssl_mnist.propagation.cross_validation import Fold, OutOfFold, Predictor
from ssl_mnist.propagation.propagator import LabelPropagator
from ssl_mnist.uncertainty.accuracy import (
    AccuracyEstimate,
    compute_class_weights,
    estimate_accuracy,
)
from ssl_mnist.uncertainty.calibration import Calibration
from ssl_mnist.uncertainty.label_issues import LabelIssue, find_label_issues
from ssl_mnist.uncertainty.ood import OodDetector, compute_distance_scores, compute_walk_scores

SAMPLE_SIZE = 2000  # images on which the temperature is fitted
UNSEEN_LOGIT_SCALE = 0.75  # of an unseen image's logits, relative to a warped training image's
MILD_WARP = RandomWarp(6, log_scale=0.06, shear=0.08, shift=0.03, elastic=0.012, padding="border")


class Assessment(NamedTuple):
    classifier: Classifier  # calibrated, and with its OOD detector
    estimate: AccuracyEstimate | None = None
    ood_indices: Tensor | None = None  # the pool's OOD samples, by descending score
    label_issues: Sequence[LabelIssue] = ()
    weights: dict[str, float] | None = None  # of the candidates, if several are combined


def calibrate_classifier(training: Training, train: ImageSet) -> Assessment:
    """Finish the trained module's classifier, and assess it on the training data."""
    config, classifier = training.module.config, training.module.classifier
    data, is_user_data = training.datamodule.data, config.data.source == "files"
    if config.head:
        with validate_group("head"):
            classifier = instantiate_node("head", config.head)(classifier, data)
    propagation = data.propagation
    # Label issues need a prediction for every image, and are listed only for the user's data.
    needs_all = is_user_data or not propagation
    indices = data.indices if needs_all else draw_sample(data.indices, SAMPLE_SIZE)
    logits, latents, _ = run_inference(classifier.network, data.inputs[indices])
    classifier, ood_scores = _fit_ood_detector(config, classifier, data, latents)
    if not classifier.is_trained:
        return Assessment(classifier)
    out_of_fold = propagation.out_of_fold if propagation else _cross_validate_network(training)
    weights, combination = data.ensemble.weights if data.ensemble else None, None
    if config.frozen_features and out_of_fold:
        with suppress(UserError):  # images that were deleted meanwhile must not lose the network
            combination = add_frozen_branch(config, classifier, train, logits, out_of_fold)
    if combination:
        classifier, out_of_fold, weights = combination[:3]
        logits = combination.add_logits(logits, indices)

    predictions = torch.full_like(data.labels, -1).index_copy_(0, indices, logits.argmax(1))
    inliers = indices[ood_scores[indices] <= 1]
    outliers = data.pool_indices[ood_scores[data.pool_indices] > 1]
    estimate = out_of_fold and _estimate_accuracy(data, out_of_fold, predictions, inliers)
    calibration = Calibration.from_ood_fraction(len(outliers) / len(data.labels))
    if not (data.ensemble and isinstance(classifier.network, LinearProbe)):  # else it is calibrated
        sample = draw_sample(inliers, SAMPLE_SIZE)
        logits = _predict_warped(classifier, data.inputs[sample])
        logits = combination.add_logits(logits, sample) if combination else logits
        consistency = float((logits.argmax(1) == predictions[sample]).float().mean())
        accuracy, count = estimate.accuracy if estimate else consistency, len(data.labeled_indices)
        accuracy = (accuracy * count + 0.25) / (count + 0.5)  # half a pseudo-count keeps it below 1
        calibration = calibration.fit_temperature(UNSEEN_LOGIT_SCALE * logits, accuracy)
    issues = []
    if is_user_data and data.embeddings is not None:
        arguments = data.embeddings, data.labels, predictions, data.class_count, out_of_fold
        issues = find_label_issues(*arguments, is_independent=not propagation)
    outliers = outliers[ood_scores[outliers].argsort(descending=True)]
    classifier = replace(classifier, calibration=calibration)
    return Assessment(classifier, estimate, outliers, issues, weights)


def _estimate_accuracy(
    data: TrainingData, out_of_fold: OutOfFold, predictions: Tensor, inliers: Tensor
) -> AccuracyEstimate | None:
    """Estimate the accuracy on the pool as it is, with each class weighted by its frequency."""

    def measure_disagreement(others: Tensor) -> float:
        return float((others != predictions)[inliers].float().mean())

    propagation = data.propagation
    frequencies = 1.0 + predictions[predictions >= 0].bincount(minlength=data.class_count)
    frequencies = data.ensemble.class_prior.frequencies if data.ensemble else frequencies
    return estimate_accuracy(
        out_of_fold,
        measure_disagreement(out_of_fold.first_fold_predictions),
        measure_disagreement(propagation.probabilities.argmax(1)) if propagation else 0.0,
        is_refined=bool(propagation and propagation.is_refinement_validated),
        sample_weights=compute_class_weights(out_of_fold.labels, frequencies),
    )


def _fit_ood_detector(
    config: Config, classifier: Classifier, data: TrainingData, latents: Tensor
) -> tuple[Classifier, Tensor]:
    """Return the classifier with its OOD detector, and the training set's OOD scores (N,).

    Self-training pulls outliers into class clusters, so latents underestimate the OOD score. They
    are used only if the embeddings are absent or too weak for label propagation.
    """
    if data.embeddings is None or not classifier.is_trained:
        classifier = replace(classifier, encoder=classifier.input_encoder)
    else:
        is_reliable = data.propagation or classifier.input_encoder
        classifier = replace(classifier, ood_space="embeddings" if is_reliable else "both")
    embeddings = latents if data.embeddings is None else data.embeddings
    points, is_pretrained = classifier.to_ood_space(latents, embeddings), data.images is None
    if not len(data.labeled_indices) or not classifier.is_trained:
        scores = points.new_zeros(len(points))
    elif classifier.ood_space == "embeddings":
        propagator = LabelPropagator(config.data.graph.neighbors)
        graph = data.propagation.graph if data.propagation else propagator.build_graph(points)
        scores = compute_walk_scores(graph, points, data.labels, is_pretrained)
    else:
        scores = compute_distance_scores(points, data.labels)
    detector = OodDetector.fit(points, scores, is_pretrained)
    for indices in (scores > 0.7).nonzero()[:, 0].split(BATCH_SIZE):  # to agree with `predict`
        scores[indices] = detector(points[indices])
    return replace(classifier, ood_detector=detector), scores


def _cross_validate_network(training: Training) -> OutOfFold | None:
    """Train the method that was used, for a fraction of the steps, on each fold."""
    module, data = training.module, training.datamodule.data
    config, settings = module.config, module.config.estimate
    if not settings.folds or data.embeddings is None:
        return None
    folds = cross_validation.split_folds(data.embeddings, data.labels, settings.folds)
    is_shown = config.trainer.enable_progress_bar
    steps = max(round(int(config.steps) * settings.length), 1)
    config = config.replace(steps=steps, method=module.provenance.method)
    with ProgressBar("cross-validating", len(folds), "fold", is_shown, delay=1) as bar:

        def fit_fold(fold: Fold) -> Predictor:
            predictor = train_fold(config, module.student.encoder, data, fold)
            bar.update()
            return predictor

        return cross_validation.cross_validate(fit_fold, folds, data.labels)


def _predict_warped(classifier: Classifier, inputs: Tensor) -> Tensor:
    """Return logits for mildly warped training images, which approximate unseen ones."""
    if not classifier.input_encoder:
        with use_seed(0):
            inputs = to_bytes(MILD_WARP(to_float(inputs)))
    return run_inference(classifier.network, inputs).logits
