"""Training and the other stages on a GPU, and the parts of CUDA graph replay that a CPU can run."""

import json

import pytest
import torch

from ssl_mnist.active_learning.acquisition import select_samples
from ssl_mnist.base.hardware import choose_accelerator
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.config.resolvers import list_choices
from ssl_mnist.config.schema import Refinement
from ssl_mnist.embeddings.histograms import GradientHistograms
from ssl_mnist.propagation.graph import build_knn_graph
from ssl_mnist.propagation.propagator import LabelPropagator
from ssl_mnist.training import trainer
from ssl_mnist.training.callbacks import replay
from ssl_mnist.uncertainty.calibration import Calibration
from ssl_mnist.uncertainty.label_issues import find_label_issues
from ssl_mnist.uncertainty.ood import OodDetector, compute_walk_scores

requires_gpu = pytest.mark.skipif(choose_accelerator() == "cpu", reason="requires a GPU")
requires_cuda = pytest.mark.skipif(choose_accelerator() != "cuda", reason="requires CUDA")
REPLAYED_OVERRIDES = [
    *(
        f"{group}={name}"
        for group in ("model", "method", "augment")
        for name in list_choices(group)
    ),
    "model=vmf model.kappa=learned",
    "experiment=report/conv_augmented_semi",
    "+trainer.gradient_clip_val=0.1",
]
SHARPENING, LINEAR = Refinement(rounds=20), Refinement(discriminant=4, graph_weight=0)
PROPAGATORS = {
    "unrefined": LabelPropagator(15),
    "sharpening": LabelPropagator(15, [SHARPENING]),
    "balanced": LabelPropagator(15, [Refinement(rounds=4, balanced=True)]),
    "discriminant": LabelPropagator(15, [Refinement(discriminant=3)]),
    "second_graph": LabelPropagator(15, [Refinement(discriminant=3, second_graph=True, rounds=1)]),
    "linear": LabelPropagator(15, [LINEAR]),
    "selection": LabelPropagator(15, [SHARPENING, LINEAR]),
}


@requires_gpu
@pytest.mark.parametrize("model", ["conv", "vmf", "gaussian"])
def test_model_trains_on_a_gpu(train, run_command, model):
    run = train("data=mnist_5k", "steps=600", f"model={model}", "trainer.accelerator=auto")
    evaluation = json.loads(run_command("evaluate", run.directory, "--json").out)
    assert run.summary["device"] != "cpu"
    assert evaluation["accuracy"] == run.summary["test_accuracy"] > 0.9


def assert_replay_matches_eager(train, monkeypatch, *overrides):
    """A large `eps` keeps Adam from amplifying the rounding errors of tiny gradients."""
    overrides += "trainer.precision=32-true", "optimizer.eps=0.1", "trainer.log_every_n_steps=1"
    losses = []
    for is_replayed in False, True:
        monkeypatch.setattr(trainer, "can_replay", lambda _, result=is_replayed: result)
        run = train(*overrides, "steps=16", "unlabeled=150")
        losses.append([loss for _, loss in run.read_scalars("train/loss")])
    assert len(losses[0]) == 16 and losses[1] == pytest.approx(losses[0], rel=2e-3)


@requires_cuda
@pytest.mark.parametrize("overrides", REPLAYED_OVERRIDES)
def test_replayed_losses_match_eager_losses(train, small_dataset, monkeypatch, overrides):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    overrides = *small_dataset, *overrides.split(), "trainer.accelerator=cuda"
    assert_replay_matches_eager(train, monkeypatch, *overrides)


def test_replayed_gradients_reach_the_optimizer(train, small_dataset, monkeypatch):
    monkeypatch.setattr(replay, "GraphedFunction", lambda function, device: function)
    assert_replay_matches_eager(train, monkeypatch, *small_dataset)


@pytest.mark.parametrize(
    "override",
    [
        "trainer.accelerator=cpu",
        "trainer.devices=2",
        "trainer.precision=16-mixed",
        "+trainer.detect_anomaly=true",
        "callbacks=early_stopping",
        "+model.network=plugin.Network",
        "method.terms.classification._target_=plugin.Term",
        "+augment.transforms.flip={_target_:torchvision.transforms.v2.RandomHorizontalFlip}",
    ],
)
def test_replay_is_disabled_if_a_step_needs_python(monkeypatch, override):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    arguments = ["trainer.accelerator=cuda", "trainer.precision=bf16-mixed"]
    overrides = ConfigOverrides.from_arguments(arguments)
    assert replay.can_replay(overrides.compose_config())
    assert not replay.can_replay(overrides.compose_config(override))


def run_on_cpu_and_cuda(function, *tensors):
    return function(*tensors), function(*(tensor.to("cuda") for tensor in tensors))


def assert_matches_cpu(expected, actual, tolerance=0.01, min_fraction=0.99):
    """Assert the device, and that `min_fraction` of the rows are within `tolerance`.

    Rounding can reorder a node's nearest neighbors, which changes a few rows by much more.
    """
    assert actual.device.type == "cuda" and actual.shape == expected.shape
    errors = (actual.cpu() - expected).abs().reshape(len(expected), -1).amax(1)
    assert (errors <= tolerance).float().mean() >= min_fraction


def assert_propagation_matches_cpu(propagator, embeddings, labels, class_count):
    expected, actual = run_on_cpu_and_cuda(
        lambda *tensors: propagator.propagate_labels(*tensors, class_count), embeddings, labels
    )
    assert actual.refinement == expected.refinement
    assert_matches_cpu(expected.probabilities, actual.probabilities, 0.05)
    assert_matches_cpu(expected.out_of_fold.indices, actual.out_of_fold.indices, 0, 1)
    out_of_fold = (result.out_of_fold.probabilities for result in (expected, actual))
    assert_matches_cpu(*out_of_fold, 0.05, 0.95)
    assert all(x.device.type == "cuda" for x in (*actual.graph, *actual.refined_graph))


@requires_cuda
@pytest.mark.parametrize("name", PROPAGATORS)
def test_propagation_on_cuda_matches_the_cpu(embedded_digits, name):
    data = embedded_digits
    assert_propagation_matches_cpu(PROPAGATORS[name], data.embeddings, data.labels, 10)


@requires_cuda
@pytest.mark.parametrize("name", ["sharpening", "second_graph"])
def test_propagation_with_class_codes_on_cuda_matches_the_cpu(make_clusters, limit_labels, name):
    embeddings, true_labels = make_clusters(3000, 150, noise=0.5)
    assert_propagation_matches_cpu(PROPAGATORS[name], embeddings, limit_labels(true_labels, 2), 150)


@requires_cuda
def test_ood_scores_on_cuda_match_the_cpu(embedded_digits):
    def compute_scores(embeddings, labels, queries):
        scores = compute_walk_scores(build_knn_graph(embeddings, 15), embeddings, labels)
        return scores, OodDetector.fit(embeddings, scores)(queries)

    data = embedded_digits
    labels = data.labels.masked_fill(data.labels == 3, -1)  # enough OOD samples for rescaling
    results = run_on_cpu_and_cuda(compute_scores, data.embeddings, labels, data.unseen_embeddings)
    for expected, actual in zip(*results, strict=True):
        assert_matches_cpu(expected, actual, 0.02)


@requires_cuda
def test_label_issues_on_cuda_match_the_cpu(make_clusters, limit_labels):
    def find_issues(embeddings, labels, predictions):
        out_of_fold = LabelPropagator(15).propagate_labels(embeddings, labels, 4).out_of_fold
        return find_label_issues(embeddings, labels, predictions, 4, out_of_fold)

    embeddings, true_labels = make_clusters(400, 4, noise=0.5)
    labels = limit_labels(true_labels, 10)
    labels[0] = 1
    expected, actual = run_on_cpu_and_cuda(find_issues, embeddings, labels, true_labels)
    assert [issue[:2] for issue in expected] == [(0, 0)]
    assert actual == [pytest.approx(issue, abs=1e-3) for issue in expected]


@requires_cuda
def test_acquisition_on_cuda_matches_the_cpu(make_clusters):
    """Every sample is a candidate, so the devices' random numbers do not affect the result."""
    embeddings, labels = make_clusters(400, 8, noise=1)
    weights = torch.rand(400, generator=torch.Generator().manual_seed(1))
    tensors = embeddings, torch.arange(400) < 4, weights, labels == 7
    results = run_on_cpu_and_cuda(lambda x, *others: select_samples(x, 8, *others), *tensors)
    assert_matches_cpu(*results, 0, 1)


@requires_cuda
def test_calibration_on_cuda_matches_the_cpu():
    def calibrate_logits(logits, ood_scores):
        return Calibration.fit(logits, 0.9).compute_probabilities(logits, ood_scores)

    logits = 3 * torch.randn(500, 10, generator=torch.Generator().manual_seed(0))
    results = run_on_cpu_and_cuda(calibrate_logits, logits, torch.linspace(0, 2, 500))
    assert_matches_cpu(*results, 1e-3, 1)


@requires_cuda
@pytest.mark.parametrize("deskew", [False, True])
def test_histogram_embeddings_on_cuda_match_the_cpu(digits, deskew):
    def compute_similarities(images):
        """Unlike the embeddings, these do not depend on the signs of the principal axes."""
        encoder = GradientHistograms(ImageFormat(1, 28, 28, "paper"), deskew=deskew, signed=deskew)
        embeddings = encoder.embed_images(images)
        return embeddings @ embeddings.T

    results = run_on_cpu_and_cuda(compute_similarities, digits.train.images[::2, None])
    assert_matches_cpu(*results, 0.01, 1)
