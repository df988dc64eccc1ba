"""Each loss term against a NumPy reference, for a linear network with known weights."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy
from torch import nn

from ssl_mnist.data.datamodule import Batch
from ssl_mnist.methods.teacher import Teacher
from ssl_mnist.methods.term import Step
from ssl_mnist.methods.terms.fixmatch import FixMatch
from ssl_mnist.methods.terms.mean_teacher import MeanTeacher
from ssl_mnist.methods.terms.pseudo_label import PseudoLabel
from ssl_mnist.methods.terms.teacher_labels import TeacherLabels
from ssl_mnist.methods.terms.vat import VirtualAdversarial
from ssl_mnist.networks.base import Network

GENERATOR = np.random.default_rng(0)
CLEAN, AUGMENTED = GENERATOR.random((2, 12, 4))  # 2×2 images: 2 labeled, then 10 unlabeled
STUDENT_WEIGHT, TEACHER_WEIGHT = 2 * GENERATOR.normal(size=(2, 3, 4))


def build_linear_network(weight):
    network = Network(nn.Flatten(), None, 4, len(weight))
    network.head.load_state_dict({"weight": torch.tensor(weight), "bias": torch.zeros(len(weight))})
    return network


def make_step(weight=STUDENT_WEIGHT):
    inputs, clean_inputs = (torch.tensor(x).float().view(-1, 1, 2, 2) for x in (AUGMENTED, CLEAN))
    batch = Batch(inputs, clean_inputs, torch.tensor([0, 1]), torch.arange(10))
    network = build_linear_network(weight)
    teacher = Teacher(build_linear_network(TEACHER_WEIGHT), 0.9)
    return Step(batch, network, teacher, inputs, network(inputs), None)


def compute_probabilities(images, weight=STUDENT_WEIGHT):
    return softmax(images @ weight.T, axis=1)


def compute_masked_loss(target_probabilities, threshold, smoothing=0.0):
    is_confident = target_probabilities.max(1) >= threshold
    assert 0 < is_confident.sum() < 10
    targets = (1 - smoothing) * np.eye(3)[target_probabilities.argmax(1)] + smoothing / 3
    return -(targets * np.log(compute_probabilities(AUGMENTED[2:])))[is_confident].sum() / 10


def test_pseudo_label_loss():
    expected = -np.log(compute_probabilities(AUGMENTED[2:]).max(1)).mean()
    assert PseudoLabel()(make_step()).item() == pytest.approx(expected, rel=1e-5)


def test_fixmatch_loss():
    probabilities = compute_probabilities(1 - CLEAN[2:])
    threshold = np.median(probabilities.max(1))
    loss = FixMatch(threshold, {"invert": lambda image: 1 - image})(make_step())
    assert loss.item() == pytest.approx(compute_masked_loss(probabilities, threshold), rel=1e-5)


def test_teacher_labels_loss():
    probabilities = compute_probabilities(CLEAN[2:], TEACHER_WEIGHT)
    threshold = np.median(probabilities.max(1))
    expected = compute_masked_loss(probabilities, threshold, 0.1)
    assert TeacherLabels(threshold, 0.1)(make_step()).item() == pytest.approx(expected, rel=1e-5)


def test_mean_teacher_loss():
    targets = compute_probabilities(CLEAN / 2, TEACHER_WEIGHT)
    expected = ((compute_probabilities(AUGMENTED) - targets) ** 2).mean()
    loss = MeanTeacher({"darken": lambda image: image / 2})(make_step())
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_virtual_adversarial_loss():
    """With two classes, the adversarial direction is ± the difference of the weight vectors."""
    weight = STUDENT_WEIGHT[:2]
    direction = (weight[0] - weight[1]) / np.linalg.norm(weight[0] - weight[1])
    torch.manual_seed(0)
    signs = np.sign(torch.randn(12, 4).numpy() @ direction)[:, None]
    perturbed = compute_probabilities(AUGMENTED + 0.3 * signs * direction, weight)
    expected = entropy(compute_probabilities(AUGMENTED, weight), perturbed, axis=1).mean()
    step = make_step(weight)
    torch.manual_seed(0)
    loss = VirtualAdversarial(epsilon=0.3, xi=0.1)(step)
    assert loss.item() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("step", "decay"), [(0, 0.0), (10, 0.5), (1000, 0.9)])
def test_teacher_ema_decay_warms_up(step, decay):
    student = build_linear_network(TEACHER_WEIGHT)
    teacher = Teacher(student, decay=0.9)
    student.head.weight.data.copy_(torch.tensor(STUDENT_WEIGHT))
    teacher.update_ema(step)
    expected = decay * TEACHER_WEIGHT + (1 - decay) * STUDENT_WEIGHT
    assert teacher.network.head.weight.numpy() == pytest.approx(expected, abs=1e-5)
