import pytest
import torch

from ssl_mnist.propagation.chebyshev import apply_power, apply_power_sum


@pytest.mark.parametrize("steps", [1, 2, 7, 200])
def test_series_matches_explicit_iteration(embedded_digits, steps):
    operator = embedded_digits.graph.diffuse_values
    initial = torch.eye(10)[embedded_digits.true_labels]
    current, total = initial, torch.zeros_like(initial)
    for _ in range(steps):
        current, total = operator(current), total + current
    assert (apply_power(operator, initial, steps) - current).abs().max() < 3e-3
    assert (apply_power_sum(operator, initial, steps) - total).abs().max() < 3e-3 * steps
