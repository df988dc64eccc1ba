import pytest
import torch

from ssl_mnist.ensemble.stacking import fit_stacking_weights, stack_out_of_fold
from ssl_mnist.propagation.cross_validation import OutOfFold

LOGITS = torch.randn(3, 5000, 6, generator=torch.Generator().manual_seed(0))


def sample_labels(logits):
    return logits.softmax(1).multinomial(1, generator=torch.Generator().manual_seed(1))[:, 0]


def test_weights_recover_those_that_generated_the_labels():
    offsets = torch.arange(6.0) / 2
    labels = sample_labels(2 * LOGITS[0] + 0.5 * LOGITS[1] + offsets)
    weights = fit_stacking_weights(dict(zip("abc", LOGITS, strict=True)), labels, offsets)
    assert weights == pytest.approx({"a": 2, "b": 0.5, "c": 0}, abs=0.08)


def test_weights_are_equal_without_labels():
    weights = fit_stacking_weights({"a": LOGITS[0, :0], "b": LOGITS[1, :0]}, torch.arange(0))
    assert weights["a"] == weights["b"] > 0


def test_candidates_are_matched_by_sample_index():
    labels, indices = sample_labels(3 * LOGITS[0]), torch.arange(5000)
    noise = OutOfFold(indices[:4000], labels[:4000], LOGITS[1, :4000].softmax(1), labels)
    order = indices[1000:].flip(0)
    signal = OutOfFold(order, labels[order], LOGITS[0, order].softmax(1), labels)
    stack = stack_out_of_fold({"noise": noise, "signal": signal})
    assert list(stack.weights) == ["signal", "noise"] and stack.weights["signal"] > 0.95
    assert stack.out_of_fold.indices.tolist() == list(range(1000, 4000))
