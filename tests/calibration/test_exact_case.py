"""One source with one scale, and no other error: Student's t and Fisher's F hold exactly."""

import numpy as np
import pytest
from scipy import stats

import pyhf_gvm as gvm


class OneScale:
    def __init__(self, count, epsilon, observables=1, tension=1.0):
        rng = np.random.default_rng(count)
        shifts, design = rng.uniform(0.5, 2, count), np.eye(observables)[np.arange(count) % observables]
        covariance = np.outer(shifts, shifts) * (0.3 + 0.7 * np.eye(count))
        values = tension * rng.multivariate_normal(np.zeros(count), covariance)
        measurements = [
            {"name": f"m{i}", "value": value, "observable": f"x{i % observables}"}
            for i, value in enumerate(values.tolist())
        ]
        source = {"name": "all", "shifts": shifts.tolist(), "correlation": 0.3, "epsilon": epsilon}
        self.model, self.data = gvm.Combination(
            {"measurements": measurements, "sources": [source]}
        ).compiled()

        precision, self.nu, self.ndof = np.linalg.inv(covariance), 1 / (2 * epsilon**2), count - observables
        blue = np.linalg.inv(design.T @ precision @ design)
        self.estimate = blue @ design.T @ precision @ values
        self.chi_square = (values - design @ self.estimate) @ precision @ (values - design @ self.estimate)
        self.spread = blue * (self.nu + self.chi_square) / (self.nu + self.ndof)
        self.student = stats.t(self.nu + self.ndof, self.estimate[0], np.sqrt(self.spread[0, 0]))


@pytest.fixture(
    params=[(count, epsilon) for count in (2, 3, 12, 200) for epsilon in (0.1, 0.4, 0.71)], ids=str
)
def case(request):
    return OneScale(*request.param, tension=2.0)


@pytest.mark.parametrize("cl", [0.6827, 0.95])
def test_an_interval_is_students(case, cl):
    (found,) = gvm.infer.interval(case.data, case.model, cl).pieces
    low, high = case.student.interval(cl)
    assert found == pytest.approx((low, high), abs=2e-3 * (high - low))


@pytest.mark.parametrize("sigmas", [0.5, 2, 5])
def test_a_p_value_is_students(case, sigmas):
    test = gvm.infer.joint_test(case.data, case.model, {"x0": case.student.isf(stats.norm.sf(sigmas))})
    assert stats.norm.isf(test.p_value / 2) == pytest.approx(sigmas, abs=0.01)
    assert test.statistic == pytest.approx(test.raw_statistic / test.bartlett_factor)


@pytest.mark.parametrize("tension", [0.5, 1, 3, 10])
@pytest.mark.parametrize(("count", "epsilon"), [(2, 0.71), (5, 0.2), (30, 0.5), (200, 0.3)])
def test_the_fit_test_is_fishers(count, epsilon, tension):
    case = OneScale(count, epsilon, tension=tension)
    exact = stats.f.sf(case.chi_square / case.ndof, case.ndof, case.nu)
    found = gvm.infer.goodness_of_fit(case.data, case.model).p_value
    assert stats.norm.isf(found) == pytest.approx(stats.norm.isf(exact), abs=0.01)


@pytest.mark.parametrize("distance", [0.5, 3, 20])
def test_a_joint_test_is_fishers(distance):
    case, step = OneScale(9, 0.6, observables=4), distance * np.array([1.0, -0.5, 0.2])
    exact = stats.f.sf(step @ np.linalg.solve(case.spread[:3, :3], step) / 3, 3, case.nu + case.ndof)
    values = {f"x{i}": case.estimate[i] + step[i] for i in range(3)}
    assert gvm.infer.joint_test(case.data, case.model, values).p_value == pytest.approx(exact, rel=5e-3)


def test_each_parameters_error_is_students():
    case = OneScale(40, 0.3, observables=20)
    fit = gvm.infer.fit(case.data, case.model)
    errors = [fit.uncertainty[fit.labels.index(f"x{i}")] for i in range(20)]
    one_sigma = stats.t.ppf(stats.norm.cdf(1), case.nu + case.ndof)
    assert errors == pytest.approx(one_sigma * np.sqrt(np.diag(case.spread)), rel=0.015)


def test_a_p_value_that_underflows_still_has_a_rising_statistic():
    case = OneScale(200, 0.02)
    values = case.estimate[0] + np.sqrt(case.spread[0, 0]) * np.linspace(30, 70, 41)
    rises = np.diff(gvm.infer.likelihood_scan(case.data, case.model, {"x0": values}).corrected)
    assert rises[1:] / rises[:-1] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("count", "epsilon", "sigmas"), [(1, 0.3, 5), (3, 0.4, 4)])
def test_toys_reach_students_tail(count, epsilon, sigmas):
    case = OneScale(count, epsilon)
    data = case.data.copy()
    data[:count] -= case.student.ppf(stats.norm.sf(sigmas))
    found = gvm.infer.significance(data, case.model, calctype="toybased", ntoys=600, seed=1)
    assert found.observed == pytest.approx(sigmas, abs=0.06)


@pytest.mark.parametrize(
    ("name", "half_width", "p_value"),
    [
        ("pdg2026_f1_1285_mass.csv", None, 0.178),
        ("two_experiments_20_bins.json", 0.92, None),
        ("z_one_covariance.json", 3.122, 0.260),
    ],
)
def test_published_averages(shared_data, name, half_width, p_value):
    combination = gvm.Combination.load(shared_data / "averages" / name)
    average = combination.with_epsilon({"*": 0.3}, independent=False).average()
    ((low, high),) = next(iter(average.observables.values())).intervals
    assert half_width is None or (high - low) / 2 == pytest.approx(half_width, rel=2e-3)
    assert p_value is None or average.goodness_of_fit.p_value == pytest.approx(p_value, abs=1e-3)
