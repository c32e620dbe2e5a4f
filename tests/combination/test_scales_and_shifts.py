"""A scale for each block, and shifts that follow the fit, against published numbers and plain NumPy."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import answer, succeeds
from scipy.optimize import brentq, minimize

import pyhf_gvm as gvm
from pyhf_gvm import Combination, InputError

VALUES, STAT = np.array([10.0, 10.6, 9.5, 17.0, 16.1]), np.array([0.5, 0.6, 0.7, 0.5, 0.9])
SYST = np.array([0.8, 0.7, 0.9, 0.6, -0.8])
WITHIN = np.array(
    [[1, 0.4, 0, 0, 0], [0.4, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, -0.6], [0, 0, 0, -0.6, 1]]
)


def combine(*sources, values=VALUES, **keys):
    measurements = [{"name": name, "value": value} for name, value in zip("ABCDE", values, strict=False)]
    return Combination({"measurements": measurements, "sources": list(sources), **keys})


def with_syst(**keys):
    return combine({"name": "stat", "shifts": STAT}, {"name": "syst", "shifts": SYST, "epsilon": 0.5, **keys})


def lowest_with_blocks(covariance, blocks, epsilon=0.5):
    """μ, from the log terms written out, with a bias for each measurement."""
    k = 2 * epsilon**2

    def twice_nll(x):
        total = (((VALUES - x[0] - x[1:]) / STAT) ** 2).sum()
        for own in blocks:
            squared = x[1:][own] @ np.linalg.solve(covariance[np.ix_(own, own)], x[1:][own])
            total += (len(own) + 1 / k) * np.log1p(k * squared)
        return total

    fits = [minimize(twice_nll, [mu, *(VALUES - mu)], tol=1e-10) for mu in VALUES]
    return min(fits, key=lambda fit: fit.fun).x[0]


@pytest.mark.parametrize(
    ("keys", "blocks"),
    [
        ({}, [[0], [1], [2], [3], [4]]),
        ({"independent": False}, [[0, 1, 2, 3, 4]]),
        ({"correlation": WITHIN}, [[0, 1], [2], [3, 4]]),
        ({"correlation": WITHIN, "epsilon": [0.5] * 5}, [[0, 1], [2], [3, 4]]),
        ({"correlation": WITHIN, "blocks": ["x", "y", "y", 1, 2]}, [[0, 1, 2], [3, 4]]),
        ({"blocks": list("aabcc")}, [[0, 1], [2], [3, 4]]),
    ],
)
def test_each_block_has_a_scale(keys, blocks):
    combination = with_syst(**keys)
    expected = lowest_with_blocks(keys.get("correlation", np.eye(5)) * np.outer(SYST, SYST), blocks)
    result, workspace = combination.average(), combination.to_workspace()
    assert result.observables["mu"].value == pytest.approx(expected, abs=1e-4)
    assert combination.scale_counts == {"syst": len(blocks)} == {"syst": result.sources[1].scale_count}
    assert f'Scales: {len(blocks)} for "syst"' in str(result)
    assert gvm.infer.interval(workspace.data(workspace.model()), workspace.model()).value == pytest.approx(
        expected, abs=1e-4
    )
    for each in result.measurements:
        rest = combination.without(each.name).average(leave_one_out=False)
        assert each.left_out.values["mu"] == pytest.approx(rest.observables["mu"].value, abs=1e-4)


def test_a_measurement_that_links_two_others_frees_them_when_it_goes():
    chain = np.eye(5) + 0.4 * (np.eye(5, k=1) + np.eye(5, k=-1))
    without_c = with_syst(correlation=chain).average().measurements[2].left_out.values["mu"]
    rest = with_syst(correlation=chain).without("C")
    assert (rest.scale_counts, without_c) == (
        {"syst": 2},
        pytest.approx(rest.average().observables["mu"].value),
    )


def test_a_converted_workspace_keeps_the_blocks_for_a_later_epsilon():
    workspace = with_syst(correlation=WITHIN, epsilon=0).to_workspace(all_modifiers=True)
    for independent, count in ((None, 3), (False, 1)):
        edited = workspace.with_epsilon({"syst": 0.5}, independent=independent)
        assert len(gvm.infer.fit(edited.data(edited.model()), edited.model()).terms) == count


def test_a_correlation_scan_keeps_one_grouping():
    for between in (None, ("A", ["D", "E"])):
        (points,) = gvm.infer.correlation_scan(
            with_syst(), "syst", [0, 1e-6, 0.3], between=between
        ).curves.values()
        assert {point.scale_count for point in points} == {3 if between else 1}
        assert points[0].interval.pieces[0] == pytest.approx(points[1].interval.pieces[0], abs=1e-3)


def test_the_w_mass_outlier_loses_weight(shared_data):
    command = (
        "average",
        shared_data / "averages" / "w_mass_pdg2026_with_cdf.csv",
        "--epsilon",
        "*=0.5",
        "--json",
    )
    for option, value in (([], 80365.5), (["--independent"], 80365.5), (["--dependent"], 80394.4)):
        assert answer(*command, *option)["observables"]["mu"]["value"] == pytest.approx(value, abs=0.05)


@pytest.mark.parametrize(
    ("name", "is_skipped"),
    [("stat", True), ("Statistical", True), ("Data stat.", True), ("MC stat", False), ("state", False)],
)
def test_wildcards_and_sensitivity_skip_what_is_named_as_statistical(tmp_path, name, is_skipped):
    sources = [
        {"name": name, "shifts": STAT},
        {"name": "syst", "shifts": SYST},
        {"name": "rest", "shifts": STAT},
    ]
    assert (name not in combine(*sources).select("*")) == is_skipped
    assert name in combine(sources[0] | {"statistical": False}, sources[1]).select("*")
    (tmp_path / "c.json").write_text(json.dumps(combine(*sources).spec))
    assert (
        name not in [row["name"] for row in answer("sensitivity", tmp_path / "c.json")["rows"]]
    ) == is_skipped


def gls(values, covariance):
    weights = np.linalg.solve(covariance, np.ones(len(values)))
    return weights @ values / weights.sum(), weights.sum() ** -0.5


def test_relative_shifts_end_peelles_puzzle():
    sources = [
        {"name": "own", "shifts": ["10%", "10%"]},
        {"name": "norm", "shifts": [0.2, 0.2], "relative": True, "correlation": 1},
    ]
    for keys, expected in (({}, 1.25), ({"shifts_at": "measured"}, 15 / 17)):
        assert combine(*sources, values=[1.5, 1], **keys).average().observables["mu"].value == pytest.approx(
            expected
        )


def test_with_epsilon_the_shifts_are_those_at_its_own_result():
    fractions = np.abs(SYST) / VALUES
    result = with_syst(shifts=fractions, relative=True).average()
    mu = result.observables["mu"]
    assert mu.value == pytest.approx(
        lowest_with_blocks(np.diag((fractions * mu.value) ** 2), np.arange(5)[:, None]), abs=1e-3
    )
    by_blue = brentq(lambda x: gls(VALUES, np.diag(STAT**2 + (fractions * x) ** 2))[0] - x, 9, 17)
    assert mu.blue.value == pytest.approx(by_blue, abs=1e-5)
    rest = np.diag(STAT[1:] ** 2 + (fractions[1:] * result.measurements[0].left_out.blue_values["mu"]) ** 2)
    assert result.measurements[0].left_out.blue_values["mu"] == pytest.approx(
        gls(VALUES[1:], rest)[0], abs=1e-5
    )


@pytest.mark.parametrize("values", [[10, 10.3], [10, 14], [14, 10], [10, 9.9]])
@pytest.mark.parametrize("shift", [{"up": 1.5, "down": -0.5}, {"up": -0.5, "down": 1.5}])
def test_asymmetric_errors_follow_pdgs_rule(values, shift):
    def at(x):
        return gls(
            np.array(values), np.diag([np.interp(x, [values[0] - 0.5, values[0] + 1.5], [0.5, 1.5]), 1]) ** 2
        )

    blue = combine({"name": "error", "shifts": [shift, 1]}, values=values).average().observables["mu"].blue
    assert (blue.value, blue.error) == pytest.approx(at(brentq(lambda x: at(x)[0] - x, 9, 15)), abs=1e-4)


@pytest.mark.parametrize(
    ("shifts", "message"),
    [(["5", 1], 'a shift is "5"'), ([{"up": "5%", "down": -1}, 1], "only one side"), (["nan%", 1], "NaN")],
)
def test_a_bad_percentage_is_refused(shifts, message):
    with pytest.raises(InputError, match=message):
        combine({"name": "error", "shifts": shifts}, values=[1, 2])


def test_values_with_thirteen_digits_give_the_result_of_their_differences():
    def average(offset):
        source = {"name": "error", "shifts": [1.6e-11, 6.9e-11], "epsilon": 0.3}
        return combine(source, values=[offset + 3e-12, offset + 9e-11]).average()

    large, small = average(1), average(0)
    assert not large.doubts
    assert large.goodness_of_fit.p_value == pytest.approx(small.goodness_of_fit.p_value, abs=1e-3)
    assert np.subtract(large.observables["mu"].intervals, 1) == pytest.approx(
        np.array(small.observables["mu"].intervals), abs=2e-14
    )


@pytest.mark.parametrize(
    ("file", "options", "observable", "expected", "digits"),
    [
        ("lhc2014_tW.csv", [], "mu", {"value": 25.073, "error": 4.677}, 5e-4),
        ("lhc2014_tW.csv", ["--shifts-at", "measured"], "mu", {"value": 24.631, "error": 4.623}, 5e-4),
        (
            "neutron_lifetime_pdg2026.csv",
            ["--without", "*beam"],
            "mu",
            {"value": 878.35, "scale_factor": 1.81},
            5e-3,
        ),
        ("newton_g_codata.yaml", [], "mu", {"value": 6.674300, "error": 0.000038}, 5e-7),
        ("rd_rdstar_2019.yaml", [], "RD*", {"value": 0.2971}, 5e-5),
    ],
)
def test_published_averages(shared_data, file, options, observable, expected, digits):
    blue = answer("average", shared_data / "averages" / file, *options, "--json")["observables"][observable][
        "blue"
    ]
    assert {key: blue[key] for key in expected} == pytest.approx(expected, abs=digits)


def test_hflav_has_a_scale_for_each_experiment(shared_data):
    shown = succeeds(
        "average", shared_data / "averages" / "rd_rdstar_2019.yaml", "--epsilon", "syst=0.3"
    ).stdout
    assert 'Scales: 6 for "syst"' in shown


def test_pdgs_averages_and_scale_factors(shared_data):
    quantities = json.loads((shared_data / "averages" / "pdg2026_averages.json").read_text())
    values = factors = 0
    for number, each in enumerate(quantities):
        measurements = [{"name": str(i), "value": m["value"]} for i, m in enumerate(each["measurements"])]
        shifts = [{"up": m["up"], "down": -m["down"]} for m in each["measurements"]]
        source = {"name": "error", "shifts": shifts, "epsilon": 0 if number % 10 else 0.3}
        result = Combination({"measurements": measurements, "sources": [source]}).average(leave_one_out=False)
        blue = result.observables["mu"].blue
        values += abs(blue.value - each["pdg_value"]) < 0.025 * (
            each["pdg_error_up"] + each["pdg_error_down"]
        )
        factors += abs(blue.scale_factor - (each["pdg_scale_factor"] or 1)) < 0.05
    assert values >= 2430
    assert factors >= 2450


def test_the_pdg_example_gives_pdgs_own_average():
    script = Path(__file__).parents[2] / "examples" / "combination" / "pdg_quantity.py"
    shown = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    listed = pytest.importorskip("pdg").connect().get("S017T").best_summary()
    factor, value = map(float, re.search(r"PDG, S = (\S+) +(\S+)", shown).groups())
    assert (factor, value) == pytest.approx((listed.scale_factor, listed.value), abs=0.05)
    assert "GVM" in shown
