"""The von Mises-Fisher distribution, with unbiased gradients in its direction and concentration.

All quantities derive from the angle θ between a sample and the mean direction, whose density is
proportional to exp(κ cos θ) sinᵈ⁻² θ on [0, π]. This density is smooth for every d. Quadrature
therefore gives the normalizer and the moments without Bessel functions, which underflow, and
sampling inverts the CDF instead of using rejection.
"""

import math
from functools import cache, cached_property, lru_cache
from typing import Any, ClassVar, override

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributions import Distribution, constraints, register_kl

CELL_COUNT = 32  # quadrature cells over the range of θ, and subcells of a cell when sampling
RANGE_SIGMAS = 13  # standard deviations on each side of the mode; the mass outside is below 1e-10
TABLE_SIZE, TABLE_SIGMAS = 2048, 6.0  # intervals and range (±) of a fixed κ's inverse-CDF table


class _UnitVector(constraints.Constraint):
    event_dim = 1

    @override
    def check(self, value: Tensor) -> Tensor:
        tolerance = max(1e-4, 4 * torch.finfo(value.dtype).eps)
        return (value.norm(dim=-1) - 1).abs() <= tolerance

    def __repr__(self) -> str:
        return "UnitVector()"


def _compute_log_area(dimensions: int) -> float:
    """Return the log surface area of the unit sphere in d = `dimensions` dimensions."""
    return math.log(2) + dimensions / 2 * math.log(math.pi) - math.lgamma(dimensions / 2)


class UniformSphere(Distribution):
    """The uniform distribution on the unit sphere.

    Args:
        dimensions: Number of components of a sample.
        device: Device of the samples.
        dtype: Data type of the samples.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    support = _UnitVector()
    has_rsample = True

    def __init__(
        self,
        dimensions: int,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.log_area = torch.full((), _compute_log_area(dimensions), device=device, dtype=dtype)
        super().__init__(event_shape=torch.Size([dimensions]))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        noise = self.log_area.new_empty(self._extended_shape(sample_shape)).normal_()
        return F.normalize(noise, dim=-1)

    def log_prob(self, value: Tensor) -> Tensor:
        return -self.log_area.expand(value.shape[:-1])

    def entropy(self) -> Tensor:
        return self.log_area


class VonMisesFisher(Distribution):
    """The distribution of unit vectors x with density proportional to exp(concentration · locᵀx).

    Args:
        loc: Mean directions (..., d) of unit norm, with d ≥ 2.
        concentration: Finite κ ≥ 0, broadcast against (...). A float, or a one-element CPU tensor
            without a gradient, is sampled faster, from a cached table.
        validate_args: As in `torch.distributions.Distribution`.

    Raises:
        ValueError: If d < 2, or if validation is enabled and an argument is out of range.

    Example:
        >>> distribution = VonMisesFisher(torch.eye(3), 20.0)
        >>> distribution.rsample((5,)).shape
        torch.Size([5, 3, 3])
    """

    arg_constraints: ClassVar[dict[str, Any]] = {
        "loc": _UnitVector(),
        "concentration": constraints.half_open_interval(0.0, math.inf),
    }
    support = _UnitVector()
    has_rsample = True

    def __init__(
        self, loc: Tensor, concentration: Tensor | float, validate_args: bool | None = None
    ) -> None:
        if loc.dim() == 0 or loc.shape[-1] < 2:
            raise ValueError(f"loc needs at least 2 dimensions in its last axis; got {loc.shape}.")
        kappa = torch.as_tensor(concentration, dtype=loc.dtype)
        is_fixed = kappa.numel() == 1 and kappa.is_cpu and not kappa.requires_grad
        self._fixed_kappa = float(kappa) if is_fixed else None
        # Not broadcast, so that a shared κ is integrated once. `new_full` avoids a GPU sync.
        self._kappa = loc.new_full(kappa.shape, float(kappa)) if is_fixed else kappa.to(loc.device)
        batch_shape = loc.shape[:-1]
        if kappa.dim() and kappa.shape != batch_shape:
            batch_shape = torch.broadcast_shapes(batch_shape, kappa.shape)
        self.loc = loc.expand(*batch_shape, -1)
        self.concentration = self._kappa.expand(batch_shape)
        super().__init__(batch_shape, loc.shape[-1:], validate_args)

    def expand(self, batch_shape: Any, _instance: Any = None) -> VonMisesFisher:
        return VonMisesFisher(self.loc.expand(*batch_shape, -1), self._kappa, self._validate_args)

    @cached_property
    def _angle(self) -> _AngleDistribution:
        return _AngleDistribution(self._kappa, self.event_shape[0])

    def _to_batch(self, values: Tensor) -> Tensor:
        return values.to(self.loc.dtype).expand(self.batch_shape)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def mean(self) -> Tensor:
        angle = self._angle  # E[cos θ] = κ E[sin² θ] / (d − 1), which avoids cancellation
        length = angle.kappa * angle.compute_mean(angle.nodes.sin() ** 2) / (angle.dimensions - 1)
        return self.loc * self._to_batch(length)[..., None]

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        cosine_distance = (value - self.loc).square().sum(-1) / 2  # 1 − locᵀx, without cancellation
        return -self.concentration * cosine_distance - self._to_batch(self._angle.log_normalizer)

    def entropy(self) -> Tensor:
        return self._to_batch(self._angle.entropy())

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        if self._fixed_kappa is None:
            uniform = torch.rand(shape[:-1], dtype=self._angle.kappa.dtype, device=self.loc.device)
            angle = self._angle.invert_cdf(uniform).to(self.loc.dtype)[..., None]
        else:
            angle = _sample_angles_from_table(self._fixed_kappa, self.loc, shape)

        # Sample around whichever pole ±e₁ is farther from loc, then map that pole to loc by a
        # Householder reflection. Its normal has norm ≥ √2, so loc = ±e₁ is not a special case.
        first = self.loc[..., :1]
        sign = torch.ones_like(first).copysign(first.detach())
        normal = torch.cat([1 + sign * first, sign * self.loc[..., 1:]], dim=-1)
        # float32 noise is several times faster to sample. The offset prevents a zero vector.
        tangent = torch.randn(shape, dtype=torch.float32, device=first.device).add_(1e-15)
        tangent = tangent.to(self.loc.dtype)
        tangent[..., 0] = 0
        axial, scale = -sign * angle.cos(), angle.sin() / tangent.norm(dim=-1, keepdim=True)
        projection = axial + scale * (tangent * normal).sum(-1, keepdim=True) / normal[..., :1]
        samples = tangent * scale
        samples[..., :1] = axial
        return samples.addcmul_(projection, normal, value=-1)


@register_kl(VonMisesFisher, UniformSphere)
def _compute_kl_to_uniform(posterior: VonMisesFisher, prior: UniformSphere) -> Tensor:
    if posterior.event_shape != prior.event_shape:
        raise ValueError(f"event_shape differs: {posterior.event_shape} and {prior.event_shape}.")
    return posterior._to_batch(_compute_log_area(prior.event_shape[0]) - posterior._angle.entropy())


class _AngleDistribution:
    """The distribution of θ, by Gauss-Legendre quadrature on `CELL_COUNT` cells around its mode."""

    def __init__(self, kappa: Tensor, dimensions: int) -> None:
        self.kappa = kappa.float() if kappa.is_mps else kappa.double()  # MPS has no float64
        self.dimensions, power, kappa = dimensions, dimensions - 2, self.kappa.detach()
        curvature = (power**2 + 4 * kappa**2).sqrt()  # of the log density, at the mode
        mode = torch.atan2((2 * power * (power + curvature)).sqrt(), 2 * kappa)
        radius = RANGE_SIGMAS * curvature.rsqrt()
        self.start = (mode - radius).clamp(min=0)[..., None]
        self.width = ((mode + radius).clamp(max=math.pi)[..., None] - self.start) / CELL_COUNT

        points, weights = _make_quadrature(CELL_COUNT, kappa.device, kappa.dtype)
        self.nodes = self.start + self.width * points  # (..., 4 × CELL_COUNT)
        log_masses = self.log_kernel(self.nodes) + (self.width * weights).log()
        self.log_integral = log_masses.logsumexp(-1, keepdim=True)
        self.masses = (log_masses - self.log_integral).exp()
        self.log_normalizer = self.log_integral[..., 0] + _compute_log_area(dimensions - 1)

    def log_kernel(self, angles: Tensor) -> Tensor:
        """Return the unnormalized log density κ(cos θ − 1) + (d − 2) log sin θ, (..., K)."""
        exponent = -2 * self.kappa[..., None] * (angles / 2).sin().square()
        return exponent + (self.dimensions - 2) * angles.sin().clamp(min=1e-30).log()

    def compute_mean(self, values_at_nodes: Tensor) -> Tensor:
        """Return the expectation (...) of a function of θ, given its values at `nodes`."""
        return (self.masses * values_at_nodes).sum(-1)

    def entropy(self) -> Tensor:
        """Return the entropy (...) of the von Mises-Fisher distribution, not that of θ."""
        cosine_distance = self.compute_mean(2 * (self.nodes / 2).sin().square())
        return self.log_normalizer + self.kappa * cosine_distance

    def invert_cdf(self, probability: Tensor) -> Tensor:
        """Return θ = F⁻¹(probability), with the implicit gradient dθ/dκ = −(∂F/∂κ) / density."""
        probability = probability[..., None]
        cell_masses = self.masses.unflatten(-1, (CELL_COUNT, -1)).sum(-1)
        cell_masses = cell_masses.expand(*probability.shape[:-1], -1)
        cell_index, mass_below, fraction = _locate_cell(cell_masses, probability)
        edge = self.start + self.width * cell_index
        with torch.no_grad():
            midpoints = (torch.arange(CELL_COUNT, device=edge.device) + 0.5) / CELL_COUNT
            subcell_masses = self.log_kernel(edge + self.width * midpoints).softmax(-1)
            subcell_index, _, fraction = _locate_cell(subcell_masses, fraction)
            offset = self.width * (subcell_index + fraction) / CELL_COUNT
        angle = edge + offset
        if mass_below.requires_grad:
            points, weights = _make_quadrature(1, edge.device, edge.dtype)
            density = (self.log_kernel(edge + offset * points) - self.log_integral).exp()
            cdf = mass_below + offset * (density * weights).sum(-1, keepdim=True)
            slope = (self.log_kernel(angle) - self.log_integral).exp().detach().clamp(min=1e-20)
            angle = angle - (cdf - cdf.detach()) / slope
        return angle[..., 0]


def _locate_cell(masses: Tensor, probability: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Find the cell of `masses` (..., K) that contains a cumulative `probability` (..., 1).

    Returns:
        The cell's index, the mass below the cell, and the fraction of the cell's own mass that is
        below `probability`, each (..., 1).
    """
    cdf = masses.cumsum(-1)
    index = (cdf[..., :-1] <= probability).sum(-1, keepdim=True)
    mass = masses.gather(-1, index)
    mass_below = cdf.gather(-1, index) - mass
    fraction = (probability - mass_below) / mass.clamp(min=1e-30)
    return index, mass_below, fraction.detach().clamp(0, 1)


@cache
def _make_quadrature(cell_count: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Return 4-point Gauss-Legendre points and weights per unit cell, (2, 4 × cell_count)."""
    points, weights = np.polynomial.legendre.leggauss(4)
    points = (np.arange(cell_count)[:, None] + (points + 1) / 2).ravel()
    with torch.inference_mode(False):  # the cached tensor outlives the caller's inference mode
        return torch.tensor(np.stack([points, np.tile(weights / 2, cell_count)])).to(device, dtype)


def _sample_angles_from_table(kappa: float, loc: Tensor, shape: torch.Size) -> Tensor:
    """Sample θ, (*shape[:-1], 1), by linear interpolation in the table of a fixed κ."""
    dtype = torch.promote_types(loc.dtype, torch.float32)
    table = _make_table(kappa, shape[-1], loc.device, dtype)
    position = table.new_empty(shape[:-1].numel())
    position.normal_(TABLE_SIZE / 2, TABLE_SIZE / (2 * TABLE_SIGMAS)).clamp_(0, TABLE_SIZE - 1)
    index = position.int()
    angles = table.index_select(0, index).lerp_(table[1:].index_select(0, index), position.frac_())
    return angles.to(loc.dtype).view(*shape[:-1], 1)


@lru_cache(maxsize=64)
def _make_table(kappa: float, dimensions: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Tabulate θ against standard normal quantiles, in which it is smooth even in the tails."""
    quantiles = torch.linspace(-TABLE_SIGMAS, TABLE_SIGMAS, TABLE_SIZE + 1, dtype=torch.float64)
    distribution = _AngleDistribution(torch.tensor(kappa, dtype=torch.float64), dimensions)
    return distribution.invert_cdf(torch.special.ndtr(quantiles)).to(device, dtype)
