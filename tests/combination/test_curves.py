"""Non-linear predictions and derived quantities against SciPy, and large combinations against small ways."""

import numpy as np
import pytest
from scipy.optimize import brentq, curve_fit, minimize

import pyhf_gvm as gvm
from pyhf_gvm import Combination, InputError

X, ERRORS = np.array([0.5, 1, 2.5, 4, 5, 7]), np.array([0.5, 0.4, 0.3, 0.2, 0.2, 0.1])
Y = np.array([8.3, 7.6, 7.2, 3.1, 2.1, 1.3])


def decay(**keys):
    return Combination(
        {
            "parameters": {"a": 1, "b": 1},
            "measurements": [
                {"name": f"t = {x}", "value": y, "prediction": f"a * exp(-b * {x})"}
                for x, y in zip(X, Y, strict=True)
            ],
            "sources": [{"name": "stat", "shifts": ERRORS}, {"name": "syst", "shifts": ERRORS}],
            **keys,
        }
    )


def test_a_curve_without_epsilon_is_scipys():
    result = decay(derived={"lifetime": "1 / b"}).average()
    best, covariance = curve_fit(
        lambda x, a, b: a * np.exp(-b * x), X, Y, [10, 0.3], 2**0.5 * ERRORS, True, xtol=1e-14, ftol=1e-14
    )
    found = list(result.observables.values())
    assert [each.value for each in found] == pytest.approx(best, rel=1e-5)
    assert [each.blue.error for each in found] == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)
    lifetime = result.derived["lifetime"].blue
    assert (lifetime.value, lifetime.error) == pytest.approx(
        (1 / best[1], covariance[1, 1] ** 0.5 / best[1] ** 2), rel=1e-4
    )
    rest = curve_fit(lambda x, a, b: a * np.exp(-b * x), X[1:], Y[1:], best, ERRORS[1:])[0]
    assert list(result.measurements[0].left_out.values.values()) == pytest.approx(rest, rel=1e-4)


def test_a_curve_with_epsilon_is_the_brute_force_one():
    k, pulls = 2 * 0.5**2, np.linspace(-15, 15, 30001)[:, None]

    def twice_nll(a, b):
        residuals = (Y - a * np.exp(-b * X)) / ERRORS
        return ((residuals - pulls) ** 2 + (1 + 1 / k) * np.log1p(k * pulls**2)).min(axis=0).sum()

    best = minimize(lambda p: twice_nll(*p), [10, 0.3], method="Nelder-Mead", tol=1e-5)

    def rise(b):
        return minimize(lambda p: twice_nll(p[0], b), [10], method="Nelder-Mead", tol=1e-3).fun - best.fun - 1

    combination = decay().with_epsilon({"syst": 0.5})
    result = combination.average(bartlett="none")
    assert [each.value for each in result.observables.values()] == pytest.approx(best.x, rel=1e-3)
    assert result.goodness_of_fit.raw_statistic == pytest.approx(best.fun, abs=1e-4)
    ends = [brentq(rise, best.x[1], best.x[1] + side, xtol=1e-5) for side in (-0.06, 0.06)]
    assert result.observables["b"].intervals == [pytest.approx(ends, abs=1e-4)]
    workspace = gvm.Workspace(combination.to_spec(poi="b"))
    by_workspace = gvm.infer.interval(workspace.data(workspace.model()), workspace.model(), bartlett="none")
    assert by_workspace.pieces == [pytest.approx(ends, abs=1e-4)]


def test_one_formula_of_x_serves_every_point_and_a_poor_start_is_left():
    x = np.linspace(88, 94, 9)
    y = 2e6 / ((x**2 - 91.2**2) ** 2 + (91.2 * 2.5) ** 2)
    result = Combination(
        {
            "parameters": {"a": 1e5, "m": 80, "lambda": 1},
            "prediction": "a / ((x^2 - m^2)^2 + (m*lambda)^2)",
            "measurements": [
                {"name": str(at), "value": value, "x": at} for at, value in zip(x, y, strict=True)
            ],
            "sources": [{"name": "stat", "shifts": ["2%"] * 9}],
        }
    ).average()
    assert np.abs([each.value for each in result.observables.values()]) == pytest.approx(
        [2e6, 91.2, 2.5], rel=1e-4
    )
    assert len(gvm.plot.measurements(result).axes) == 2


def test_a_derived_sum_has_the_interval_that_it_has_as_an_observable():
    def average(design, **keys):
        sources = [{"name": "stat", "shifts": ERRORS}, {"name": "syst", "shifts": 2 * ERRORS, "epsilon": 0.5}]
        measurements = [{"name": str(x), "value": y} for x, y in zip(X, Y, strict=True)]
        return Combination(
            {"measurements": measurements, "design": design, "sources": sources, **keys}
        ).average(0.95)

    derived = average({"a": X**0, "b": X}, derived={"at 3": "a + 3*b"}).derived["at 3"]
    direct = average({"at 3": X**0, "b": X - 3}).observables["at 3"]
    assert derived.intervals == [pytest.approx(direct.intervals[0], abs=5e-3)]
    assert (derived.value, derived.blue.error) == pytest.approx((direct.value, direct.blue.error), abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parameters": {"a": 1, "c": 1}}, 'measurement "t = 0.5": there is no parameter "b"'),
        ({"parameters": {"a": 1, "b": -1000}}, "no finite value"),
        ({"parameters": {"a": 1, "b": 1, "c": 1}}, 'no prediction uses the parameter "c"'),
        ({"design": {"a": X}}, 'does not go with a "design"'),
        ({"derived": {"a": "2*b"}}, "an observable has that name"),
        ({"derived": {"r": "a/z"}}, 'derived "r": there is no parameter "z"'),
    ],
)
def test_a_bad_curve_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        decay(**keys)


@pytest.mark.parametrize(("bartlett", "cl"), [("conditional", None), ("adjusted", 0.95)])
def test_a_large_combination_agrees_with_numpy_and_with_its_dense_workspace(bartlett, cl):
    rng, count = np.random.default_rng(3), 320
    measured, own = rng.permutation(count) % 150, rng.uniform(0.3, 1, (2, count))
    shifts = rng.normal(0, 0.2, (8, count))
    shifts[0] = 1.0
    values = (own * rng.normal(size=own.shape)).sum(axis=0) + rng.normal(size=8) @ shifts
    values[np.flatnonzero(measured == 0)[0]] += 6
    sources = [{"name": "stat", "shifts": own[0]}, {"name": "uncor", "shifts": own[1], "epsilon": 0.4}]
    sources += [
        {"name": f"s{i}", "shifts": each, "correlation": 1, "epsilon": 0.5 * (i < 6)}
        for i, each in enumerate(shifts)
    ]
    entries = [
        {"name": str(i), "value": value, "observable": f"x{measured[i]}"} for i, value in enumerate(values)
    ]
    combination = Combination({"measurements": entries, "sources": sources})
    result = combination.average(cl, bartlett=bartlett)
    assert any("terms that matter" in note for note in result.notes)

    design = 1.0 * (measured[:, None] == np.arange(150))
    weighted = np.linalg.solve(shifts.T @ shifts + np.diag((own**2).sum(axis=0)), design)
    covariance = np.linalg.inv(design.T @ weighted)
    blue = [
        (result.observables[f"x{i}"].blue.value, result.observables[f"x{i}"].blue.error) for i in range(150)
    ]
    assert np.transpose(blue) == pytest.approx(
        np.array([covariance @ weighted.T @ values, np.diag(covariance) ** 0.5])
    )

    workspace = combination.to_workspace()
    model = workspace.model()
    for name in ("x0", "x77"):
        (full,) = gvm.infer.interval(
            workspace.data(model), model, cl, parameter=name, bartlett=bartlett
        ).pieces
        assert result.observables[name].intervals == [pytest.approx(full, abs=0.005 * np.ptp(full))]
    compiled, data = combination.compiled()
    predicted = gvm.infer.yields(data, compiled).channels["combination"].total
    assert np.abs(predicted - values).max() < 4 * own[0].max()
