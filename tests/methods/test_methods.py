"""Every method with every model, and the behavior of the default method."""

import json

import pytest
import torch

import ssl_mnist
from ssl_mnist.base.images import to_float
from ssl_mnist.config.resolvers import list_choices
from ssl_mnist.data.datamodule import Batch
from ssl_mnist.methods.term import Step

MODELS, METHODS, PRESETS = map(list_choices, ("model", "method", "experiment"))
COMBINATIONS = [(model, method) for model in MODELS for method in METHODS]
COMBINATIONS.remove(("probe", "unsupervised"))


@pytest.fixture(scope="module")
def build_training(small_dataset):
    return lambda *overrides: ssl_mnist.build(*small_dataset, "unlabeled=150", *overrides)


def make_step(training, device="cpu"):
    """Run the forward pass on 4 labeled and 8 unlabeled samples."""
    module, data = training.module.to(device), training.datamodule.data.to_device(device)
    inputs = training.datamodule.augmentation(to_float(data.inputs[:12]))
    batch = Batch(inputs, inputs, data.labels[:4].clamp(min=0), data.indices[4:12])
    encodings, loss = module.network.encode(inputs), module.get_reconstruction_loss()
    logits = module.network.classify(encodings)
    return Step(batch, module.network, module.teacher, encodings, logits, loss)


@pytest.mark.parametrize(("model", "method"), COMBINATIONS)
def test_combination_trains_saves_and_evaluates(train, run_command, small_dataset, model, method):
    run = train(*small_dataset, f"model={model}", f"method={method}", "steps=4", "unlabeled=150")
    result = run_command("evaluate", run.directory, "--json")
    assert (run.summary["labels"], run.summary["unlabeled"]) == (50, 150)
    if method == "unsupervised":
        assert run.summary["test_accuracy"] is None and "cannot classify" in result.err
    else:
        assert json.loads(result.out)["accuracy"] == run.summary["test_accuracy"]


def test_unsupervised_method_requires_a_decoder(capture_error, small_dataset, tmp_path):
    overrides = "model=probe", "method=unsupervised", f"hydra.run.dir={tmp_path}"
    assert "requires a model with a decoder" in capture_error("train", *small_dataset, *overrides)


@pytest.mark.parametrize("method", METHODS)
def test_method_trains_with_an_empty_pool(train, small_dataset, method):
    run = train(*small_dataset, "model=dense", f"method={method}", "steps=3", "labels=all")
    assert (run.summary["labels"], run.summary["unlabeled"]) == (400, 0)


@pytest.mark.parametrize("preset", PRESETS)
def test_preset_trains(train, small_dataset, preset):
    measures = ["measures.likelihood.samples=5", "measures.neighbors.labels=[100]"]
    overrides = measures if "davidson" in preset else []
    summary = train(f"experiment={preset}", *small_dataset, "steps=4", *overrides).summary
    assert summary["experiment"] == preset.removeprefix("photos/")
    if preset.endswith("semi"):
        assert summary["phase_test_accuracy"][1:] == [summary["test_accuracy"]]
    if "davidson" in preset:
        assert summary["measures"]["elbo"] < summary["measures"]["log_likelihood"] < 0


@pytest.mark.parametrize(("model", "method"), COMBINATIONS)
def test_terms_create_tensors_on_the_input_device(build_training, model, method):
    """Like a GPU, the meta device raises an error if an operation also has a CPU operand."""
    kappa = ["model.kappa=learned"] if (model, method) == ("vmf", "unsupervised") else []
    training = build_training(f"model={model}", f"method={method}", *kappa)
    step = make_step(training, "meta")
    assert all(term(step).is_meta for term in training.module.method.terms.values())


@pytest.mark.parametrize("loss", ["mse", "bce"])
def test_reconstruction_gradient_reaches_the_encoder(build_training, loss):
    training = build_training("method=reconstruction", f"model.reconstruction_loss={loss}")
    training.module.method.terms["reconstruction"](make_step(training)).backward()
    parameters = training.module.network.encoder.parameters()
    assert all(parameter.grad.abs().sum() > 0 for parameter in parameters)


def test_logged_reconstruction_weight_ramps_linearly(trained_run):
    steps, weights = zip(*trained_run.read_scalars("train/reconstruction_weight"), strict=True)
    assert weights == pytest.approx([0.1 + 0.9 * (step - 1) / 299 for step in steps])
    assert (steps[0], steps[-1]) == (1, 300)


def test_self_training_outperforms_the_supervised_baseline(train, trained_run):
    baseline = train("data=mnist_5k", "model=conv", "steps=300", "method=supervised").summary
    assert trained_run.summary["test_accuracy"] > max(baseline["test_accuracy"] + 0.01, 0.975)
    assert trained_run.summary["pseudo_labels"] == "graph"


def test_short_run_has_low_reconstruction_error(trained_run):
    assert trained_run.summary["test_reconstruction_mse"] <= 0.02


def test_supervised_weights_do_not_depend_on_the_pool(train, small_dataset):
    overrides = *small_dataset, "method=supervised", "steps=4"
    runs = [train(*overrides, f"unlabeled={size}") for size in (0, "all")]
    assert torch.equal(runs[0].weights, runs[1].weights)


def test_reconstruction_scale_decreases_only_in_long_runs(build_training):
    term = build_training().module.method.terms["reconstruction"]
    assert [term.scale(steps) for steps in (100, 500, 2000)] == [0.02, 0.02, 0.005]


def test_hard_examples_have_margins_near_zero(build_training, monkeypatch):
    monkeypatch.setattr("ssl_mnist.methods.terms.graph_labels.MIN_HARD_EXAMPLES", 3)
    training = build_training("method.terms.pseudo_label.hard_pool_fraction=0.001")
    term, step = training.module.method.terms["pseudo_label"], make_step(training)
    term.targets.zero_()
    term.hardness.zero_()
    term.is_hard.fill_(True)
    logits = torch.zeros(12, 10)
    logits[4:, 0] = torch.tensor([5, 0.5, -4, 4, -0.2, 1, 6, -5])  # the margins of samples 4 to 11
    term(step._replace(logits=logits))
    term.refresh()
    assert term.shares(training.datamodule.data)[0].indices.tolist() == [5, 8, 9]
