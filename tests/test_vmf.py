import math
from itertools import product

import mpmath
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import stats
from torch.distributions import kl_divergence

from ssl_mnist import UniformSphere, VonMisesFisher

DIMENSIONS = [2, 3, 4, 5, 16, 128, 1024]
KAPPAS = [1e-3, 0.1, 1.7, 20.0, 1e3, 1e5]
parameter_grid = pytest.mark.parametrize(("d", "kappa"), list(product(DIMENSIONS, KAPPAS)))


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def sample_direction(d, dtype=torch.float64):
    return F.normalize(torch.randn(d, dtype=dtype), dim=0)


@mpmath.workdps(40)
def compute_reference(d, kappa):
    """Return the log normalizing constant, the mean resultant length A, and dA/dκ, from mpmath."""
    kappa, order = mpmath.mpf(kappa), mpmath.mpf(d) / 2 - 1
    bessel = mpmath.besseli(order, kappa, maxterms=10**6)
    length = mpmath.besseli(order + 1, kappa, maxterms=10**6) / bessel
    log_c = order * mpmath.log(kappa) - (order + 1) * mpmath.log(2 * mpmath.pi) - mpmath.log(bessel)
    return float(log_c), float(length), float(1 - length**2 - (d - 1) * length / kappa)


@parameter_grid
def test_density_entropy_and_mean_match_mpmath(d, kappa):
    log_c, length, _ = compute_reference(d, kappa)
    vmf = VonMisesFisher(sample_direction(d), kappa)
    points = torch.cat([vmf.sample((3,)), sample_direction(d)[None]])
    assert vmf.log_prob(points).numpy() == pytest.approx(
        log_c + kappa * (points @ vmf.loc), rel=1e-6
    )
    assert float(vmf.entropy()) == pytest.approx(-log_c - kappa * length, rel=1e-6)
    assert float(vmf.mean @ vmf.loc) == pytest.approx(length, rel=1e-6)


@pytest.mark.parametrize("d", [2, 3, 4, 16])
@pytest.mark.parametrize("kappa", KAPPAS)
def test_density_and_entropy_match_scipy(d, kappa):
    vmf = VonMisesFisher(sample_direction(d), kappa)
    reference, points = stats.vonmises_fisher(vmf.loc.numpy(), kappa), vmf.sample((5,))
    assert vmf.log_prob(points).numpy() == pytest.approx(reference.logpdf(points.numpy()), rel=1e-5)
    assert float(vmf.entropy()) == pytest.approx(reference.entropy(), rel=1e-5)


@parameter_grid
def test_table_and_quadrature_samplers_match_scipy(d, kappa):
    loc, count = sample_direction(d), 2000 if d > 100 else 20_000
    reference = stats.vonmises_fisher(loc.numpy(), kappa).rvs(count, random_state=0) @ loc.numpy()
    for concentration in kappa, torch.full((count,), kappa, dtype=torch.float64):
        samples = VonMisesFisher(loc.expand(count, d), concentration).sample()
        assert stats.ks_2samp(samples @ loc, reference).pvalue > 1e-3


@parameter_grid
def test_concentration_gradient_is_unbiased(d, kappa):
    count, loc = 2000, sample_direction(d)
    concentration = torch.full((count,), kappa, dtype=torch.float64, requires_grad=True)
    (VonMisesFisher(loc, concentration).rsample() @ loc).sum().backward()
    standard_error = float(concentration.grad.std()) / math.sqrt(count)
    expected = compute_reference(d, kappa)[2]
    assert float(concentration.grad.mean()) == pytest.approx(expected, abs=4.5 * standard_error)


@pytest.mark.parametrize("d", [2, 3, 8])
def test_loc_gradient_is_unbiased(d):
    unnormalized = torch.randn(d, dtype=torch.float64, requires_grad=True)
    axis = sample_direction(d)
    vmf = VonMisesFisher(F.normalize(unnormalized, dim=0), 3.0)
    sampled = torch.autograd.grad(
        vmf.rsample((200_000,)).mean(0) @ axis, unnormalized, retain_graph=True
    )
    expected = torch.autograd.grad(compute_reference(d, 3.0)[1] * vmf.loc @ axis, unnormalized)
    torch.testing.assert_close(sampled, expected, atol=0.01, rtol=0)


@parameter_grid
def test_float32_is_finite_at_the_poles(d, kappa):
    loc = torch.stack([torch.eye(d)[0], -torch.eye(d)[0], torch.eye(d)[1]]).requires_grad_()
    concentration = torch.full((3,), kappa, requires_grad=True)
    for vmf in VonMisesFisher(loc, concentration), VonMisesFisher(loc, kappa):
        samples = vmf.rsample((50,))
        total = samples.sum() + vmf.log_prob(samples).sum() + vmf.mean.sum()
        (total + kl_divergence(vmf, UniformSphere(d)).sum()).backward()
        torch.testing.assert_close(samples.norm(dim=-1), torch.ones(50, 3))
        assert torch.cat([total[None], loc.grad.flatten(), concentration.grad]).isfinite().all()


def test_kl_divergence_matches_monte_carlo_estimate():
    vmf, uniform = VonMisesFisher(sample_direction(5), 7.0), UniformSphere(5, dtype=torch.float64)
    samples = vmf.sample((100_000,))
    estimate = (vmf.log_prob(samples) - uniform.log_prob(samples)).mean()
    assert float(kl_divergence(vmf, uniform)) == pytest.approx(float(estimate), abs=0.02)
    assert float(kl_divergence(VonMisesFisher(sample_direction(5), 0.0), uniform)) == pytest.approx(
        0, abs=1e-9
    )


def test_batch_shapes_broadcast():
    vmf = VonMisesFisher(F.normalize(torch.randn(3, 1, 4), dim=-1), torch.tensor([1.0, 2.0]))
    assert vmf.batch_shape == vmf.entropy().shape == (3, 2)
    assert vmf.log_prob(vmf.rsample((7,))).shape == (7, 3, 2)
    assert vmf.expand((5, 3, 2)).sample().shape == (5, 3, 2, 4)


@pytest.mark.parametrize("kappa", [-1.0, np.nan, np.inf])
def test_invalid_concentration_raises(kappa):
    with pytest.raises(ValueError, match="concentration"):
        VonMisesFisher(sample_direction(3), kappa)


def test_invalid_loc_raises():
    with pytest.raises(ValueError, match="at least 2 dimensions"):
        VonMisesFisher(torch.ones(1), 1.0)
    with pytest.raises(ValueError, match="UnitVector"):
        VonMisesFisher(torch.ones(3), 1.0)
