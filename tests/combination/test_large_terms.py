"""Many more parameters than measurements: stored covariances for the large terms, and local lone shifts."""

import numpy as np
import pytest

from pyhf_gvm import Combination, infer
from pyhf_gvm._compiled import Bartlett
from pyhf_gvm.infer.profiling.setup import Method

COUNT = 16


@pytest.fixture(scope="module")
def combination():
    rng = np.random.default_rng(0)
    sources = [{"name": "stat", "shifts": rng.uniform(0.5, 1, COUNT).tolist()}]
    for number, correlation in enumerate([0, 0.5, 0.8, 1, 0, 0.3]):
        shifts = rng.normal(0, 0.6, COUNT).tolist()
        sources.append({"name": f"s{number}", "shifts": shifts, "correlation": correlation, "epsilon": 0.4})
    values = rng.normal(10, 1.5, COUNT).tolist()
    measurements = [{"name": f"m{i}", "value": value} for i, value in enumerate(values)]
    return Combination({"measurements": measurements, "sources": sources})


@pytest.mark.parametrize("held_names", [[], ["mu"], ["s1[0]", "s2[5]", "s0[3]"]])
def test_the_inverse_and_the_conditional_scales_are_those_of_a_dense_matrix(combination, held_names):
    model, data = combination.compiled()
    likelihood, fitter = model.likelihood, Method.of().set_up(data, model).fitter
    assert likelihood.plan.bundles == (COUNT,) * 3 and len(likelihood.cells.layout.local) == 2 * COUNT
    x, terms, held = fitter.best().x, likelihood.terms.terms, np.isin(model.labels, held_names)
    stat = np.array(combination.spec["sources"][0]["shifts"])
    slopes = np.array([model.expected(unit) for unit in np.eye(len(x))]) / stat
    squares = np.array([x[term.indices] @ x[term.indices] for term in terms])
    sizes, k = likelihood.terms.size, 2 * 0.4**2

    def inverse_and_shares(scales):
        precision, inverse = np.zeros(len(x)), np.zeros((len(x), len(x)))
        for term, scale in zip(terms, scales, strict=True):
            precision[term.indices] = 1 / scale
        floating = np.ix_(~held, ~held)
        inverse[floating] = np.linalg.inv((slopes @ slopes.T + np.diag(precision))[floating])
        return inverse, [(inverse * precision)[np.ix_(term.indices, term.indices)] for term in terms]

    scales = (1 + k * squares) / (1 + k * sizes)
    inverse, _ = inverse_and_shares(scales)
    deviance = likelihood.deviance
    deviance.at(x, fitter.problem.data)
    deviance.use_fisher(held)
    assert np.array([deviance.solve(unit) for unit in np.eye(len(x))]) == pytest.approx(inverse, abs=1e-9)
    assert deviance.variances() == pytest.approx(inverse.diagonal(), abs=1e-9)

    for _ in range(100):
        shares = inverse_and_shares(scales)[1]
        scales = (1 + k * squares) / (1 + k * (sizes - list(map(np.trace, shares))))
    sums = [k / 2 * (4 * np.trace(a) - 2 * np.trace(a @ a) + np.trace(a) ** 2) for a in shares]
    bartlett = Bartlett(deviance)
    bartlett.expand_at(x, fitter.problem.data)
    bartlett.use_unbiased_scales(held)
    assert bartlett.terms_of_sum(held) == pytest.approx(sums, rel=2e-3)


def test_the_compiled_model_gives_what_its_workspace_does(combination):
    model, data = combination.compiled()
    workspace = combination.to_workspace()
    twin = workspace.model()
    assert not len(twin.compiled.likelihood.cells.layout.local)
    ours, theirs = (infer.interval(*each) for each in ((data, model), (workspace.data(twin), twin)))
    assert np.array(ours.pieces) == pytest.approx(np.array(theirs.pieces), abs=1e-4)
    ours, theirs = (
        infer.yields(*each).channels["combination"] for each in ((data, model), (workspace.data(twin), twin))
    )
    assert ours.uncertainty == pytest.approx(theirs.uncertainty, rel=1e-4)
    assert ours.samples.keys() == theirs.samples.keys()
    for name, sample in theirs.samples.items():
        assert ours.samples[name] == pytest.approx(sample, abs=1e-4)


def test_a_long_scan_gives_each_points_own_interval(combination):
    """Its points start from the ends of one of them."""
    scan = infer.epsilon_scan(combination, ["s0", "s1"])
    for name, points in scan.curves.items():
        for point in points:
            model, data = combination.with_epsilon({name: point.setting}).compiled()
            alone = infer.interval(data, model)
            assert np.array(point.interval.pieces) == pytest.approx(np.array(alone.pieces), abs=2e-4)
