import numpy as np
import pytest
from models import average, example, hard, hard_spec, posed
from scipy import stats

import pyhf_gvm as gvm


@pytest.mark.parametrize("epsilon", [0.1, 0.2, 0.3, 0.4])
@pytest.mark.parametrize("cl", [0.6827, 0.95])
def test_one_measurement_gives_students_t(epsilon, cl):
    ((low, high),) = gvm.infer.interval(*average([5], 1e-3, {"shifts": 1.0, "epsilon": epsilon}), cl).pieces
    exact = stats.t.ppf((1 + cl) / 2, 1 / (2 * epsilon**2))
    assert (5 - low, high - 5) == pytest.approx((exact, exact), rel=0.06)


def test_ends_lie_on_the_scans_threshold():
    data, model = example(0.4)
    ((low, high),) = gvm.infer.interval(data, model, 0.9, parameter="bkg_theory").pieces
    scan = gvm.infer.likelihood_scan(data, model, {"bkg_theory": [low, high]})
    assert scan.corrected == pytest.approx(stats.chi2.ppf(0.9, 1), rel=2e-4)
    fixed = [name == "bkg_theory" for name in model.config.par_names]
    held = gvm.infer.fit(data, model, np.where(fixed, low, model.config.suggested_init()), fixed_params=fixed)
    assert scan.raw[0] == pytest.approx(held.twice_nll - gvm.infer.fit(data, model).twice_nll, abs=1e-4)


def test_an_interval_stops_at_a_bound_and_at_zero_yield():
    at_zero = gvm.infer.interval(*posed(hard("limit_beyond_poi_bound")))
    assert at_zero.at_bound
    assert at_zero.pieces[0][0] == 0
    assert at_zero.pieces[0][1] > 10
    ((low, _),) = gvm.infer.interval(*posed(hard("negative_poi_negative_yield"))).pieces
    assert low == pytest.approx(-0.1875, abs=1e-6)


def two_observables():
    values = {"a1": 1.0, "a2": 2.0, "b1": 4.0, "b2": 3.5}
    measurements = [{"name": name, "value": value, "observable": name[0]} for name, value in values.items()]
    sources = [
        {"name": "stat", "shifts": [0.5] * 4},
        {"name": "syst", "shifts": [0.4, 0.6, 0.3, 0.5], "correlation": 0.6},
    ]
    shifts = np.array(sources[1]["shifts"])
    total = 0.25 * np.eye(4) + np.outer(shifts, shifts) * (0.6 + 0.4 * np.eye(4))
    design = np.array([[1, 0], [1, 0], [0, 1], [0, 1.0]])

    def chi_square(a, b):
        residual = np.array(list(values.values())) - design @ [a, b]
        return residual @ np.linalg.solve(total, residual)

    best = np.linalg.solve(
        design.T @ np.linalg.solve(total, design), design.T @ np.linalg.solve(total, list(values.values()))
    )
    return (
        posed(gvm.Combination({"measurements": measurements, "sources": sources}).to_workspace()),
        chi_square,
        best,
    )


def test_joint_tests_scans_and_goodness_of_fit_are_chi_squares():
    (data, model), chi_square, best = two_observables()
    lowest = chi_square(*best)
    fit_test = gvm.infer.goodness_of_fit(data, model)
    assert (fit_test.statistic, fit_test.ndof, fit_test.p_value) == pytest.approx(
        (lowest, 2, stats.chi2.sf(lowest, 2))
    )
    joint = gvm.infer.joint_test(data, model, {"a": 1, "b": 4})
    assert joint.p_value == pytest.approx(stats.chi2.sf(chi_square(1, 4) - lowest, 2))
    scan = gvm.infer.likelihood_scan(data, model, {"a": None, "b": [3, 4]}, points=5)
    assert scan.raw == pytest.approx(
        np.array([[chi_square(a, b) - lowest for b in (3, 4)] for a in scan.values[0]])
    )
    assert scan.bestfit == pytest.approx(best)


def test_goodness_of_fit_of_counts_is_the_saturated_ratio():
    data, model = example()
    result = gvm.infer.fit(data, model)
    saturated = stats.poisson.logpmf(data[:4], data[:4]).sum() + model.constraint_logpdf(
        np.array(data[4:]), np.array(model.config.suggested_init())
    )
    test = gvm.infer.goodness_of_fit(data, model)
    assert (test.statistic, test.ndof) == pytest.approx((result.twice_nll + 2 * saturated, 3))


def test_a_set_that_a_free_parameter_leaves_open_has_no_end():
    spec = hard_spec("toy_cls_nan")
    spec["channels"][0]["samples"][0]["modifiers"].append(
        {"name": "k_too", "type": "normfactor", "data": None}
    )
    spec["observations"][0]["data"] = [15]
    result = gvm.infer.interval(*posed(gvm.Workspace(spec)))
    assert (result.pieces, result.at_bound) == ([(0, np.inf)], True)
