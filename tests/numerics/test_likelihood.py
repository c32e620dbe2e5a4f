"""The fast likelihood against `Model.logpdf`, which runs on pyhf's own yields."""

import numpy as np
import pyhf
import pytest
from models import posed
from random_workspaces import random_workspace

import pyhf_gvm as gvm

SETTINGS = [
    {},
    {},
    {},
    {"modifier_settings": {"normsys": {"interpcode": "code1"}, "histosys": {"interpcode": "code0"}}},
    {"modifier_settings": {"normsys": {"interpcode": "code4"}}},
    {"modifier_settings": {"histosys": {"interpcode": "code4p"}}},
    {"clip_sample_data": 8.0, "clip_bin_data": 60.0},
]


def random_point(seed):
    """A model, and parameters and data (u and v too) away from their nominal values."""
    rng = np.random.default_rng(seed)
    types = {"types": ("normfactor",)} if seed % 5 == 4 else {}
    workspace = gvm.Workspace(random_workspace(rng, extended=seed % 4 != 3, **types))
    data, model = posed(workspace, **SETTINGS[seed % len(SETTINGS)])
    init = np.array(model.config.suggested_init())
    x = init + rng.normal(size=len(init)) * np.where(init < 0.5, 0.9, 0.05)
    return model, x, np.array(data) * rng.uniform(0.95, 1.05, len(data))


def fast(model, x, data):
    likelihood = model.compiled.likelihood
    return likelihood, likelihood.evaluate(x[None], likelihood.unpack(data[None]))


@pytest.mark.parametrize("seed", range(42))
def test_value_matches_logpdf(seed):
    model, x, data = random_point(seed)
    likelihood, point = fast(model, x, data)
    value = point.deviance[0] + likelihood.saturated(point.data)
    assert value == pytest.approx(-2 * model.logpdf(x, data)[0], rel=1e-9)


@pytest.fixture
def jax():
    module = pytest.importorskip("jax")
    pyhf.set_backend("jax")
    yield module
    pyhf.set_backend("numpy")


@pytest.mark.parametrize("seed", range(7))
def test_derivatives_match_jax(seed, jax):
    model, x, data = random_point(seed)
    if seed == 1:
        x[model.config.poi_index] = 0.0
    likelihood, point = fast(model, x, data)
    gradient = jax.grad(lambda pars: -model.logpdf(pars, data)[0])
    expected_gradient, expected_hessian = jax.jit(lambda pars: (gradient(pars), jax.jacfwd(gradient)(pars)))(
        x
    )
    slope = likelihood.slope(point)
    assert slope.gradient[0] == pytest.approx(np.asarray(expected_gradient), rel=1e-8, abs=1e-8)
    hessian = likelihood.hessian(point, slope, np.zeros((1, len(x)), dtype=bool))
    assert hessian.solve(np.asarray(expected_hessian)[None])[0] == pytest.approx(np.eye(len(x)), abs=1e-6)
    assert hessian.is_indefinite()[0] == (np.linalg.eigvalsh(expected_hessian)[0] < 0)


@pytest.mark.parametrize("seed", range(20))
def test_fisher_information_is_the_curvature_at_asimov_data(seed):
    """Checks every way of solving with it, against finite differences of the gradient."""
    rng = np.random.default_rng(seed)
    types = ("histosys", "lumi", "normsys", "shapesys", "staterror")
    _, model = posed(gvm.Workspace(random_workspace(rng, types=types, bins=1 + seed, epsilon=1e-7)))
    x = np.array(model.config.suggested_init())
    likelihood, point = fast(model, x, np.asarray(model.expected_data(x)))
    steps = 1e-5 * np.eye(len(x))
    data = point.data.select(np.zeros(len(x), dtype=int))
    up, down = (likelihood.slope(likelihood.evaluate(x + sign * steps, data)).gradient for sign in (1, -1))
    held = rng.random(len(x)) < 0.2
    covariance = np.zeros((len(x), len(x)))
    covariance[np.ix_(~held, ~held)] = np.linalg.inv(((up - down) / 2e-5)[np.ix_(~held, ~held)])
    jacobian = likelihood.slope(point).jacobian
    information = likelihood.fisher(point.x, point.yields, jacobian, point.pulls.scales, held[None])
    assert information.solve(np.eye(len(x))[None])[0] == pytest.approx(covariance, abs=1e-6)
    assert information.variances()[0] == pytest.approx(np.diag(covariance), abs=1e-6)
    for some in (rng.choice(len(x), 2, replace=False) for _ in range(6)):
        assert information.covariance(some)[0] == pytest.approx(covariance[np.ix_(some, some)], abs=1e-6)
