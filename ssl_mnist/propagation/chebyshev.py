"""Long diffusions in few steps, by Chebyshev approximation.

A diffusion operator P has its eigenvalues in [−1, 1], where a polynomial of degree n with positive
coefficients is matched by a Chebyshev series of degree about 3√n (Sachdeva and Vishnoi, 2014).
"""

from collections.abc import Callable

import torch
from numpy.polynomial import chebyshev
from torch import Tensor

type Operator = Callable[[Tensor], Tensor]  # must return a new tensor


def apply_power(operator: Operator, values: Tensor, steps: int) -> Tensor:
    """Return Pⁿ · values, for n = `steps`."""
    return _apply_polynomial(operator, values, [0.0] * steps + [1.0])


def apply_power_sum(operator: Operator, values: Tensor, steps: int) -> Tensor:
    """Return (1 + P + … + Pⁿ⁻¹) · values, for n = `steps`."""
    return _apply_polynomial(operator, values, [1.0] * steps)


def _apply_polynomial(operator: Operator, values: Tensor, coefficients: list[float]) -> Tensor:
    series = chebyshev.poly2cheb(coefficients)
    tail_fractions = series[::-1].cumsum()[::-1] / series.sum()
    total, previous, current = torch.zeros_like(values), values, values
    for order, weight in enumerate(series[tail_fractions > 1e-3].tolist()):
        if order == 1:
            current = operator(values)
        elif order:  # Tₖ₊₁ = 2 · P · Tₖ − Tₖ₋₁
            product = operator(current)
            previous, current = current, torch.lerp(previous, product, 2.0, out=product)
        total.add_(current, alpha=weight)
    return total
