"""Published combinations, and hard ones, against answers computed elsewhere."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from pyhf_gvm import Combination, InputError, infer
from pyhf_gvm.spec.validation import validate_workspace
from pyhf_gvm.spec.workspaces import compile_workspace

PUBLISHED = [
    "lep2_ww_cross_sections",
    "lhc2013_top_mass",
    "lhc2020_w_helicity",
    "lyons1988_d_lifetime",
    "peelle_puzzle",
    "valassi2003_w_branching",
]
HARD = sorted((Path(__file__).parents[1] / "data" / "hard_combinations").glob("*.json"))
load = cache(Combination.load)


def expected(shared_data, name):
    return json.loads((shared_data / "expected" / f"{name}.json").read_text())


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_average_is_blue_without_epsilon(shared_data, name):
    known = expected(shared_data, "blue")[name]
    result, closed = load(shared_data / "combinations" / f"{name}.json").average(), known["closed_form"]
    assert list(result.observables) == known["observables"]
    rows = zip(
        result.observables.values(), closed["values"], closed["errors"], closed["weights"], strict=True
    )
    for found, value, error, weights in rows:
        assert (found.value, found.blue.value) == pytest.approx((value, value), abs=1e-6 * error)
        assert found.intervals == [pytest.approx((value - error, value + error), abs=1e-6 * error)]
        assert list(found.blue.weights.values()) == pytest.approx(weights, abs=1e-9)
        assert sum(part * abs(part) for part in found.blue.breakdown.values()) == pytest.approx(error**2)
    assert result.goodness_of_fit.statistic == pytest.approx(closed["chi2"], abs=1e-6)
    assert result.blue_goodness_of_fit.statistic == pytest.approx(closed["chi2"], abs=1e-9)


@pytest.mark.parametrize("name", [name for name in PUBLISHED if name != "lhc2020_w_helicity"])
def test_every_source_as_a_modifier_is_blue_too(shared_data, name):
    known = expected(shared_data, "blue")[name]
    spec = load(shared_data / "combinations" / f"{name}.json").to_spec(all_modifiers=True)
    validate_workspace(spec)
    model, data = compile_workspace(spec)
    closed, fit = known["closed_form"], infer.fit(data, model)
    assert len(model.labels) > len(known["observables"])
    for observable, value, error in zip(
        known["observables"], closed["values"], closed["errors"], strict=True
    ):
        index = fit.labels.index(observable)
        assert (fit.bestfit[index], fit.uncertainty[index]) == pytest.approx((value, error), abs=1e-6 * error)
        pieces = infer.interval(data, model, parameter=observable).pieces
        assert pieces == [pytest.approx((value - error, value + error), abs=1e-6 * error)]


def test_modifiers_are_refused_where_nothing_can_hold_the_negative_parts(shared_data):
    with pytest.raises(InputError, match=r'"Simulation model choice".* are indefinite'):
        load(shared_data / "combinations" / "lhc2020_w_helicity.json").to_spec(all_modifiers=True)


def assert_matches(combination, row):
    for recipe in ("published", "conditional"):
        result = combination.average(bartlett=recipe, leave_one_out=False)
        found, pieces = result.observables["mu"], np.array(row[recipe]["intervals"])
        tolerance = 0.002 * np.ptp(pieces, axis=1).min() / 2
        assert found.value == pytest.approx(row["value"], abs=tolerance)
        assert found.fitted.value == pytest.approx(row["value"], abs=tolerance)
        assert np.array(found.intervals) == pytest.approx(pieces, abs=tolerance)
        assert result.goodness_of_fit.raw_statistic == pytest.approx(row["gof_raw"], abs=2e-4)
        assert result.goodness_of_fit.statistic == pytest.approx(row[recipe]["gof"], abs=1e-3)
    assert [len(term.indices) for term in combination.compiled()[0].terms] == row["N"]


@pytest.mark.parametrize("path", HARD, ids=lambda path: path.stem)
def test_hard_combinations(shared_data, path):
    assert_matches(load(path), expected(shared_data, "hard_combinations")[path.stem])


@pytest.mark.parametrize("file", ["LHC_comb.yaml", "LHC_comb_fictitious_meas.yaml"])
def test_top_mass_with_epsilon(shared_data, file):
    for row in expected(shared_data, "top_mass")[file]:
        assert_matches(load(shared_data / "top_mass" / file).with_epsilon(row["epsilon"]), row)


def test_top_mass_with_tiny_epsilon_everywhere_is_blue(shared_data):
    result = (
        load(shared_data / "top_mass" / "LHC_comb.yaml")
        .with_epsilon({"*": 1e-4})
        .average(leave_one_out=False)
    )
    found = result.observables["mu"]
    assert (found.blue.value, found.blue.error) == pytest.approx((172.513, 0.329), abs=5e-4)
    ends = (found.blue.value - found.blue.error, found.blue.value + found.blue.error)
    assert found.intervals == [pytest.approx(ends, abs=1e-5)]
    assert result.goodness_of_fit.statistic == pytest.approx(7.5641, abs=1e-4)
    assert result.goodness_of_fit.ndof == 14
    assert not result.sources[0].epsilons
    assert sum(source.lowest_eigenvalue < -1e-4 for source in result.sources) >= 5
    assert any("ptmiss" in note for note in result.notes)
