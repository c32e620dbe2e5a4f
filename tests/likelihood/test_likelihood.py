"""The fast likelihood against `Model.logpdf`, which runs on pyhf's own yields."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models import posed
from random_workspaces import PLAIN_TYPES, random_workspace

import pyhf_gvm as gvm
from pyhf_gvm._compiled import Bartlett, Deviance
from pyhf_gvm.likelihood.curvature import Curvature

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


def evaluated(model, x, data):
    """The likelihood, its unpacked data, and −2 ln L."""
    likelihood = model.compiled.likelihood
    unpacked = likelihood.unpack(data)
    return likelihood, unpacked, likelihood.saturated(unpacked) + likelihood.deviance.at(x, unpacked)


@pytest.mark.parametrize("seed", range(42))
def test_value_matches_logpdf(seed):
    model, x, data = random_point(seed)
    assert evaluated(model, x, data)[2] == pytest.approx(-2 * model.logpdf(x, data)[0], rel=1e-9)


@pytest.mark.parametrize("seed", range(7))
def test_derivatives_match_jax(seed, jax):
    model, x, data = random_point(seed)
    if seed == 1:
        x[model.config.poi_index] = 0.0
    gradient = jax.grad(lambda pars: -model.logpdf(pars, data)[0])
    expected_gradient, expected_hessian = jax.jit(lambda pars: (gradient(pars), jax.jacfwd(gradient)(pars)))(
        x
    )
    likelihood = evaluated(model, x, data)[0]
    assert likelihood.deviance.slope() == pytest.approx(np.asarray(expected_gradient), rel=1e-8, abs=1e-8)
    # While stepping, a Poisson constraint has another curvature, which agrees only at a minimum.
    exact = np.flatnonzero(likelihood.constraints.factors == 0)
    hessian = np.array([likelihood.deviance.hessian_product(unit) for unit in np.eye(len(x))])
    assert hessian[exact] == pytest.approx(np.asarray(expected_hessian)[exact], rel=1e-8, abs=1e-7)


def differenced_hessian(likelihood, data, x):
    def gradient(point):
        likelihood.deviance.at(point, data)
        return likelihood.deviance.slope()

    return np.array([gradient(x + step) - gradient(x - step) for step in 1e-5 * np.eye(len(x))]) / 2e-5


def dense_inverse(matrix, held):
    inverse = np.zeros(matrix.shape)
    inverse[np.ix_(~held, ~held)] = np.linalg.inv(matrix[np.ix_(~held, ~held)])
    return inverse


@pytest.mark.parametrize("seed", range(30))
def test_the_covariance_is_the_dense_inverse_of_the_hessian(seed):
    """Linear and curved models, with local parameters, correlations and joint terms."""
    rng = np.random.default_rng(seed)
    types = ("normfactor",) if seed % 3 == 0 else PLAIN_TYPES
    data, model = posed(gvm.Workspace(random_workspace(rng, types=types, bins=2 + seed % 7)))
    fit = gvm.infer.fit(data, model)
    likelihood, unpacked, _ = evaluated(model, fit.bestfit, np.array(data))
    held = (
        fit.fixed
        | np.isin(fit.labels, fit.at_bound)
        | (fit.prefit_width == 0) & (rng.random(len(fit.fixed)) < 0.5)
    )
    held |= [label.startswith("free") for label in fit.labels]
    held[model.config.poi_index] |= likelihood.bins.count < 3
    expected = dense_inverse(differenced_hessian(likelihood, unpacked, fit.bestfit), held)
    curvature = Curvature(likelihood, unpacked, fit.bestfit, held, np.zeros(likelihood.bins.count, bool))
    assert curvature.times(np.eye(len(held))) == pytest.approx(expected, rel=1e-4, abs=1e-6)
    some = rng.permutation(len(held))[: len(held) // 2 + 1]
    assert curvature.among(some) == pytest.approx(expected[np.ix_(some, some)], rel=1e-4, abs=1e-6)
    assert curvature.variances() == pytest.approx(np.diag(expected), rel=1e-4, abs=1e-9)


def with_strategy(likelihood, in_bin_space):
    """An evaluator that solves in this way, whichever is cheaper."""
    shared = np.flatnonzero(~likelihood.cells.layout.is_local)
    is_absorbed = (likelihood.constraints.widths[shared] > 0) & ~np.isin(
        shared, likelihood.constraints.correlated
    )
    is_absorbed &= in_bin_space
    plan = likelihood.plan._replace(kept=shared[~is_absorbed], absorbed=shared[is_absorbed])
    return Deviance(likelihood.cells, likelihood.bins, likelihood.constraints, plan)


@pytest.mark.parametrize("in_bin_space", [False, True])
@pytest.mark.parametrize("seed", [*range(20), 400])
def test_each_strategy_inverts_the_curvature_at_asimov_data(seed, in_bin_space):
    """There the curvature is the Fisher information. The last model has more bins than are taken at once."""
    rng = np.random.default_rng(seed)
    types = ("histosys", "lumi", "normsys", "staterror", *["shapesys"] * (seed < 400))
    spec = random_workspace(
        rng, types=types, bins=1 + seed, epsilon=1e-7, gaussian=None if seed < 400 else False
    )
    _, model = posed(gvm.Workspace(spec))
    x = np.array(model.config.suggested_init())
    likelihood, data, _ = evaluated(model, x, np.asarray(model.expected_data(x)))
    held = rng.random(len(x)) < 0.2
    expected = dense_inverse(differenced_hessian(likelihood, data, x), held)
    deviance = with_strategy(likelihood, in_bin_space)
    deviance.at(x, data)
    deviance.use_fisher(held, 1e-9)
    assert np.array([deviance.solve(unit) for unit in np.eye(len(x))]) == pytest.approx(expected, abs=1e-6)
    assert deviance.variances() == pytest.approx(np.diag(expected), abs=1e-6)

    bartlett = Bartlett(deviance)
    bartlett.expand_at(x, data)
    shares = []
    for term in likelihood.terms.terms:
        widths = likelihood.constraints.sigmas[term.indices]
        correlation = np.eye(len(widths)) if term.correlation is None else term.correlation
        shares.append(
            expected[np.ix_(term.indices, term.indices)]
            @ np.linalg.inv(correlation * np.outer(widths, widths))
        )
    sums = [4 * np.trace(a) - 2 * np.trace(a @ a) + np.trace(a) ** 2 for a in shares]
    assert bartlett.terms_of_sum(held) / 1e-14 == pytest.approx(sums, rel=1e-4, abs=1e-5)


def test_a_model_past_the_limits_is_refused(monkeypatch):
    spec = random_workspace(np.random.default_rng(0))
    for limit, message in (("MAX_DENSE_ROWS", "more than one bin"), ("MAX_DERIVATIVES", "derivatives")):
        with monkeypatch.context() as patch, pytest.raises(gvm.InputError, match=message):
            patch.setattr(f"pyhf_gvm.likelihood.likelihood.{limit}", 2)
            gvm.Workspace(spec).model()


def test_threads_share_a_model():
    data, model = posed(gvm.Workspace(random_workspace(np.random.default_rng(1))))
    values = np.linspace(0.1, 3, 40)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda value: gvm.infer.cls(value, data, model).cls, values))
    assert together == [gvm.infer.cls(value, data, model).cls for value in values]
