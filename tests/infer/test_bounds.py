"""A bound that nobody wrote decides nothing; one that somebody wrote holds."""

import numpy as np
import pyhf
import pytest
from models import counting, fault, fault_spec, hard, misjudged, posed

import pyhf_gvm as gvm


def test_a_signal_strength_goes_past_ten():
    data, model = fault("default_bound_poi")
    fit = gvm.infer.fit(data, model)
    assert (fit.bestfit[0], fit.doubts) == (pytest.approx(25), [])
    assert gvm.infer.goodness_of_fit(data, model).p_value == pytest.approx(1)
    assert abs(gvm.infer.impacts(data, model).parameters[0].postfit_up) > 0.5
    assert gvm.infer.joint_test(data, model, {"mu": 10}).statistic == pytest.approx(14.17, abs=0.005)


def test_a_free_factor_goes_past_ten():
    data, model = fault("default_bound_free_factor")
    assert gvm.infer.significance(data, model).observed == pytest.approx(0, abs=1e-3)
    assert gvm.infer.interval(data, model).value == pytest.approx(0, abs=1e-4)
    assert gvm.infer.interval(data, model, parameter="k").value == pytest.approx(20, abs=1e-3)


def test_a_shapesys_gives_the_on_off_significance():
    on, off, ratio = 8, 0.25, 2.5
    total = on + off
    expected = np.sqrt(
        2 * (on * np.log(on * (1 + ratio) / total) + off * np.log(off * (1 + 1 / ratio) / total))
    )
    assert gvm.infer.significance(*fault("default_bound_shapesys")).observed == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize("epsilon", [0, 0.01])
def test_a_pull_goes_past_five(epsilon):
    fit = gvm.infer.fit(*posed(hard("np_bound_clips_pull").with_epsilon({"xsec": epsilon})))
    assert (fit.at_bound, fit.bestfit) == ((), pytest.approx([8.9, 4.56], abs=0.06))


def test_pyhfs_own_models_are_not_bounded_by_default():
    data, model = posed(pyhf.Workspace(fault_spec("default_bound_poi")))
    assert gvm.infer.fit(data, model).bestfit[0] == pytest.approx(25)


@pytest.mark.parametrize(("upper", "fitted"), [(10, 10), (12, 12), (100, 25)])
def test_the_optimizer_obeys_the_bounds_that_it_is_given(upper, fitted):
    data, model = posed(pyhf.Workspace(fault_spec("default_bound_poi")))
    pyhf.set_backend("numpy", custom_optimizer=gvm.Optimizer())
    try:
        bestfit = pyhf.infer.mle.fit(data, model, par_bounds=[(0, upper), (-5, 5)])
        assert bestfit[0] == pytest.approx(fitted)
    finally:
        pyhf.set_backend("numpy", "scipy")


@pytest.mark.parametrize("where", ["measurement", "par_bounds", "config"])
def test_a_written_bound_holds_and_is_a_doubt(where):
    spec, options = fault_spec("default_bound_poi"), {}
    top = 12 if where == "config" else 10
    if where == "measurement":
        spec["measurements"][0]["config"]["parameters"] = [{"name": "mu", "bounds": [[0, top]]}]
    data, model = posed(gvm.Workspace(spec))
    if where == "par_bounds":
        options = {"par_bounds": model.config.suggested_bounds()}
    if where == "config":
        model.config.param_set("mu").suggested_bounds = [(0, top)]
    assert gvm.infer.fit(data, model, **options).bestfit[0] == top
    for function in (gvm.infer.fit, gvm.infer.interval, gvm.infer.significance, gvm.infer.goodness_of_fit):
        assert f"A fit stopped at a bound: mu = {top}." in function(data, model, **options).doubts


@pytest.mark.parametrize(
    "call",
    [
        lambda *posed: gvm.infer.cls(2.0, *posed),
        lambda *posed: gvm.infer.toys(2.0, *posed),
        lambda *posed: gvm.infer.cls_scan([2.0], *posed),
        lambda *posed: gvm.infer.joint_test(*posed, {"mu": 9}),
        lambda *posed: gvm.infer.likelihood_scan(*posed, {"mu": [1, 2]}),
        lambda *posed: gvm.infer.coverage(*posed, true_value=1),
        gvm.infer.upper_limit,
        gvm.infer.significance,
    ],
)
def test_a_hypothesis_outside_written_bounds_is_refused(call):
    with pytest.raises(gvm.InputError, match=r"outside its bounds \[1.5, 8\]"):
        call(*fault("poi_bounds_exclude_zero"))


def test_a_test_above_a_written_bound_is_refused_but_a_limit_says_that_it_went_past():
    bounded = counting(1, 400, 400, mu=(0, 5))
    with pytest.raises(gvm.InputError, match='"mu" at 6, outside'):
        gvm.infer.cls(6, *bounded)
    limit = gvm.infer.upper_limit(*bounded)
    assert limit.observed == pytest.approx(gvm.infer.upper_limit(*counting(1, 400, 400)).observed, rel=1e-4)
    assert limit.doubts == ["The observed limit lies above the bound 5 of mu, which the search ignored."]


@pytest.mark.parametrize(
    "call", [lambda *p: gvm.infer.cls(1, *p), gvm.infer.upper_limit, gvm.infer.significance]
)
def test_the_luminosity_is_no_signal(call):
    with pytest.raises(gvm.InputError, match="signal patch forgotten"):
        call(*fault("poi_is_lumi"))


def test_a_significance_needs_no_room_for_the_nominal_signal():
    data, model = posed(misjudged("branching_fraction"))
    assert gvm.infer.significance(data, model).observed == pytest.approx(0.488, abs=1e-3)


def test_a_bound_cannot_be_nan():
    data, model = posed(misjudged("toy_band_jump"))
    with pytest.raises(gvm.InputError, match='"mu" has a bound that is NaN'):
        gvm.infer.fit(data, model, par_bounds=[(0, float("nan"))])
