"""Every result says what is in doubt, and an ordinary one says nothing."""

from itertools import count

import pytest
from models import EXAMPLE, average, counting, example, fault, fault_spec, hard, posed, published

import pyhf_gvm as gvm
from pyhf_gvm.infer.profiling import fitter

infer = gvm.infer
EVERY_FUNCTION = {
    "fit": infer.fit,
    "interval": infer.interval,
    "cls": lambda *posed: infer.cls(1.0, *posed),
    "toy_cls": lambda *posed: infer.toy_result(infer.toys(0.2, *posed, ntoys=200, seed=0)),
    "toys": lambda *posed: infer.toys(1.0, *posed, ntoys=10, seed=0),
    "cls_scan": lambda *posed: infer.cls_scan([1.0, 2.0], *posed),
    "upper_limit": infer.upper_limit,
    "significance": infer.significance,
    "goodness_of_fit": infer.goodness_of_fit,
    "joint_test": lambda *posed: infer.joint_test(*posed, {"mu": 1}),
    "likelihood_scan": infer.likelihood_scan,
    "impacts": infer.impacts,
    "sensitivity": infer.sensitivity,
    "coverage": lambda *posed: infer.coverage(*posed, ntoys=10, seed=0),
}


@pytest.mark.parametrize("epsilon", [0, 0.3])
@pytest.mark.parametrize("name", EVERY_FUNCTION)
def test_an_ordinary_result_has_none(name, epsilon, caplog):
    posed_ = example(epsilon)
    caplog.clear()
    assert EVERY_FUNCTION[name](*posed_).doubts == []
    assert not caplog.records


@pytest.mark.parametrize("name", EVERY_FUNCTION)
def test_a_written_bound_is_listed_logged_and_printed(name, caplog):
    data, model = example()
    model.config.param_set("bkg_theory").suggested_bounds = [(1.75, 5)]
    result = EVERY_FUNCTION[name](data, model)
    doubt = "A fit stopped at a bound: bkg_theory = 1.75."
    assert doubt in result.doubts
    assert doubt in caplog.messages
    assert doubt in str(result)


def test_scans_and_averages_have_doubts_too():
    assert infer.epsilon_scan(gvm.Workspace.load(EXAMPLE), "bkg_theory", [0, 0.3]).doubts == []
    spec = {"measurements": [{"name": "a", "value": 1}], "sources": [{"name": "syst", "shifts": [1]}]}
    for result in (gvm.Combination(spec).average(), infer.epsilon_scan(gvm.Combination(spec))):
        assert result.doubts == ["There are no degrees of freedom, so the fit cannot be tested."]


def test_a_bound_that_only_the_null_fit_hits_is_a_doubt():
    spec = fault_spec("default_bound_poi")
    spec["measurements"][0]["config"]["parameters"] = [{"name": "xs", "bounds": [[-2, 2]]}]
    data, model = posed(gvm.Workspace(spec))
    assert infer.fit(data, model).doubts == []
    assert infer.significance(data, model).doubts == ["A fit stopped at a bound: xs = 2."]


@pytest.mark.parametrize("name", ["fit", "interval", "cls", "upper_limit", "significance"])
def test_a_signal_at_zero_is_no_doubt(name):
    assert EVERY_FUNCTION[name](*counting(10, 100, 90)).doubts == []


@pytest.mark.parametrize("function", [infer.fit, infer.interval])
def test_two_clusters_are_rivals(function):
    source = {"shifts": 0.5, "epsilon": 0.5, "independent": True}
    (doubt,) = function(*average([0, 0.1, 9.9, 10.05], 0.2, source)).doubts
    assert doubt.startswith("Another minimum lies only")
    assert function(*average([0, 0.1, -0.2, 10.05], 0.2, source)).doubts == []


def test_the_second_valley_of_atlas_stau_is_a_rival(shared_data):
    (doubt,) = infer.cls(1.0, *published(shared_data, "atlas_stau")).doubts
    assert "only 0.13 higher" in doubt
    assert "TopSystHardCodeSR1" in doubt


@pytest.mark.parametrize("name", ["atlas_1lbb", "atlas_3l_erjr", "atlas_ttbar_ljets", "atlas_3l_offshell"])
def test_ordinary_published_fits_have_none(name, shared_data):
    assert infer.fit(*published(shared_data, name)).doubts == []


def test_a_rescue_by_minuit_is_a_doubt(monkeypatch):
    real, calls = fitter.global_minimum, count()

    def fails_at_first(*arguments):
        found = real(*arguments)
        return found if next(calls) else found._replace(x=found.x + 0.1, deviance=99.0, converged=False)

    expected = infer.fit(*example()).twice_nll
    monkeypatch.setattr(fitter, "global_minimum", fails_at_first)
    result = infer.fit(*example())
    assert result.twice_nll == pytest.approx(expected)
    assert "Minuit" in result.doubts[0]


@pytest.mark.parametrize("name", ["interval", "cls", "cls_scan", "upper_limit", "joint_test"])
def test_few_events_are_a_doubt(name):
    for posed_ in (fault("zero_background"), fault("deficit"), counting(1, 1.5, 2)):
        assert any("too few events" in doubt for doubt in EVERY_FUNCTION[name](*posed_).doubts)


def test_sparse_bins_are_a_doubt_for_the_fit_test():
    spec = fault_spec("deficit")
    for sample, level in zip(spec["channels"][0]["samples"], (0.01, 0.1), strict=True):
        sample["data"] = [level] * 50
    spec["observations"][0]["data"] = [1] * 6 + [0] * 44
    assert "too few events" in infer.goodness_of_fit(*posed(gvm.Workspace(spec))).doubts[0]


def test_an_undetermined_parameter_costs_no_degree_of_freedom():
    spec = fault_spec("default_bound_poi")
    spec["channels"][0]["samples"][0]["modifiers"].append({"name": "k", "type": "normfactor", "data": None})
    test = infer.goodness_of_fit(*posed(gvm.Workspace(spec)))
    assert (test.ndof, test.doubts) == (2, ["The data do not determine k, mu: other values fit as well."])


def test_an_empty_bin_that_stops_the_fit_is_a_doubt():
    assert "region[1]" in infer.fit(*posed(hard("negative_poi_negative_yield"))).doubts[0]


def test_a_background_factor_that_a_fit_makes_negative_is_named():
    """Its bounds allow that, and the deficit asks for it. A negative signal is no doubt."""
    norm = {"name": "xsec", "type": "normsys", "data": {"hi": 1.01, "lo": 0.99}}
    samples = [
        {"name": name, "data": data, "modifiers": [{"name": name, "type": "normfactor", "data": None}]}
        for name, data in (("mu", [50.0, 0.0]), ("fakes", [0.0, 50.0]))
    ]
    samples.append({"name": "known", "data": [400.0, 400.0], "modifiers": [norm]})
    spec = {
        "version": "1.0.0",
        "channels": [{"name": "SR", "samples": samples}],
        "observations": [{"name": "SR", "data": [350.0, 350.0]}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
    }
    workspace = gvm.Workspace(spec).with_parameters(bounds={"mu": (-5, 5), "fakes": (-5, 5)})
    (doubt,) = infer.fit(*posed(workspace.with_epsilon({"xsec": 0.3}))).doubts
    assert "factor negative" in doubt and doubt.endswith(": fakes.")


def test_a_sample_that_a_fit_takes_far_below_zero_is_named():
    """Only the small background can make room for the signal, and it has 5 events to give."""
    shape = {"name": "shape", "type": "histosys", "data": {"hi_data": [25.0], "lo_data": [-15.0]}}
    samples = [
        {"name": "signal", "data": [50.0], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]},
        {"name": "large", "data": [100.0], "modifiers": []},
        {"name": "small", "data": [5.0], "modifiers": [shape]},
    ]
    workspace = gvm.Workspace(
        {
            "version": "1.0.0",
            "channels": [{"name": "SR", "samples": samples}],
            "observations": [{"name": "SR", "data": [105.0]}],
            "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        }
    )
    (doubt,) = infer.cls(1.0, *posed(workspace)).doubts
    assert "far below 0" in doubt and "SR[0]" in doubt
    assert infer.cls(0.2, *posed(workspace)).doubts == []
    assert infer.cls(1.0, *posed(workspace, clip_sample_data=0)).doubts == []
