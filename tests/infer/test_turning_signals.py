"""Signals that do not simply grow with the POI, against Poisson likelihoods written out by hand."""

import numpy as np
import pytest
from models import misjudged, misjudged_spec, posed
from scipy import optimize, stats

import pyhf_gvm as gvm
from pyhf_gvm import infer

STANDARD, LINEAR, QUADRATIC = np.array([[200, 80, 20], [-30, -18, -8], [6, 4, 2]])


def deviance(counts, yields):
    return 2 * np.sum(yields - counts + counts * np.log(counts / yields))


@pytest.mark.parametrize("counts", [[260, 125, 45], [200, 80, 20], [160, 60, 12]])
def test_the_band_of_a_parabola_does_not_depend_on_the_data(counts):
    spec = misjudged_spec("eft_band_excess")
    spec["observations"][0]["data"] = counts
    band = infer.upper_limit(*posed(gvm.Workspace(spec))).expected
    assert band == pytest.approx([0.322, 4.611, 4.905, 5.163, 5.429], rel=2e-3)

    def past_threshold(c):
        return deviance(STANDARD, STANDARD + c * LINEAR + c**2 * QUADRATIC) - stats.chi2.isf(0.05, 1)

    assert band[2] == pytest.approx(optimize.brentq(past_threshold, 4.5, 6), rel=1e-3)


@pytest.mark.parametrize("start", [-1, 0, 1])
def test_an_excess_of_a_square_counts_from_any_start(start):
    counts = np.array([240, 110, 36])
    best = optimize.minimize_scalar(lambda square: deviance(counts, STANDARD + square * QUADRATIC), (1, 9))
    data, model = posed(misjudged("eft_mirror_start").with_parameters(set={"c": start}))
    assert infer.significance(data, model).observed == pytest.approx(5.27, abs=0.005)
    assert infer.significance(data, model).observed ** 2 == pytest.approx(
        deviance(counts, STANDARD) - best.fun
    )
    assert infer.fit(data, model).bestfit == pytest.approx([np.sqrt(best.x)], rel=1e-4)


@pytest.mark.parametrize("epsilon", [0, 0.5])
@pytest.mark.parametrize("square", ["c^2", "c*c"])
def test_the_limit_on_a_square_is_that_of_its_linear_twin(square, epsilon):
    def limits(modifier):
        spec = misjudged_spec("eft_mirror_start")
        standard, _, signal = spec["channels"][0]["samples"]
        standard["modifiers"] = [{"name": "a", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}]
        spec["channels"][0]["samples"] = [standard, signal | {"modifiers": [modifier]}]
        spec["observations"][0]["data"] = [200, 82, 21]
        spec["measurements"][0]["config"]["parameters"][0]["inits"] = [1]
        workspace = gvm.Workspace(spec)
        result = infer.upper_limit(*posed(workspace.with_epsilon({"a": epsilon})))
        return np.array([result.observed, *result.expected])

    squared = limits({"name": "q", "type": "formula", "data": {"expression": square}}) ** 2
    assert squared == pytest.approx(limits({"name": "c", "type": "normfactor", "data": None}), rel=0.01)
