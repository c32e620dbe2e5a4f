"""Inputs with clusters and outliers. PYHF_GVM_BRUTE_FORCE=200 runs that many; the default is a quick few."""

import os

import numpy as np
import pytest
from brute_force import Search, random_case
from scipy import stats

from pyhf_gvm import Combination, infer

CASES = int(os.environ.get("PYHF_GVM_BRUTE_FORCE", 9))


def confidence_set(spec, cl=None, bartlett="conditional"):
    model, data = Combination(spec).compiled()
    return infer.interval(data, model, cl, bartlett=bartlett)


@pytest.mark.parametrize("seed", range(CASES))
def test_the_minimum_and_every_piece_match_a_grid_search(seed):
    case = random_case(seed)
    recipe, cl = [("conditional", 0.6827), ("conditional", 0.95), ("published", 0.6827), ("published", 0.95)][
        seed % 4
    ]
    value, lowest, pieces = Search(case).solve(recipe, stats.chi2.ppf(cl, 1))
    result = Combination(case.spec).average(cl, bartlett=recipe, leave_one_out=False)
    tolerance = 0.002 * max(high - low for low, high in pieces) / 2
    assert result.goodness_of_fit.raw_statistic == pytest.approx(lowest, abs=1e-4)
    assert result.observables["mu"].value == pytest.approx(value, abs=tolerance)
    assert np.array(result.observables["mu"].intervals) == pytest.approx(np.array(pieces), abs=tolerance)


@pytest.mark.parametrize("seed", range(100, 100 + CASES))
def test_order_and_unit_change_nothing(seed):
    spec, rng = random_case(seed).spec, np.random.default_rng(seed)
    expected = confidence_set(spec)
    width = max(high - low for low, high in expected.pieces)
    for unit in (1e-12, 1e-3, 1e12):
        order = rng.permutation(len(spec["measurements"]))
        measurements = [
            spec["measurements"][i] | {"value": spec["measurements"][i]["value"] * unit} for i in order
        ]
        sources = [
            each | {"shifts": np.array(each["shifts"])[order] * unit} for each in spec["sources"][::-1]
        ]
        for source in sources:
            if isinstance(source.get("epsilon"), list):
                source["epsilon"] = np.array(source["epsilon"])[order]
        found = confidence_set({"measurements": measurements, "sources": sources})
        assert found.value / unit == pytest.approx(expected.value, abs=1e-4 * width)
        assert np.array(found.pieces) / unit == pytest.approx(np.array(expected.pieces), abs=1e-3 * width)
