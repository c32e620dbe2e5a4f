"""Tension in σ, and the search for the errors on errors that a fit needs."""

import json

import numpy as np
import pytest
from command_line import answer, refusal, saved, succeeds
from scipy import special, stats

import pyhf_gvm as gvm
from pyhf_gvm import Combination, InputError
from pyhf_gvm.calibration.distributions import two_sided_sigmas

VALUES, ERRORS = np.array([20.4, 20.8, 20.7, 18.1]), np.array([0.6, 0.5, 0.4, 0.43])
SPEC = {
    "measurements": [
        {"name": n, "value": v} for n, v in zip(["A", "B", "C", "SM"], VALUES.tolist(), strict=True)
    ],
    "sources": [
        {"name": "stat", "shifts": [0.6, 0.5, 0.3, 0]},
        {"name": "detector", "shifts": [0, 0, 0.07**0.5, 0]},
        {"name": "theory", "shifts": [0, 0, 0, 0.43]},
    ],
}
MEAN, ERROR = np.average(VALUES[:3], weights=ERRORS[:3] ** -2), (ERRORS[:3] ** -2).sum() ** -0.5


@pytest.mark.parametrize(("statistic", "ndof"), [(0.3, 1), (4, 2), (40, 8), (3, 9), (900, 30), (1300, 3)])
def test_sigmas_are_two_sided(statistic, ndof):
    assert two_sided_sigmas(statistic, ndof) == pytest.approx(
        stats.norm.isf(stats.chi2.sf(statistic, ndof) / 2)
    )


def test_sigmas_go_on_where_the_p_value_underflows():
    assert two_sided_sigmas(5000, 2) == pytest.approx(-special.ndtri_exp(-2500 - np.log(2)))


def test_a_prediction_is_compared_with_the_average_of_the_others(tmp_path):
    file = saved(tmp_path / "c.json", SPEC)
    result = answer("average", file, "--against", "SM", "--json", "--plot", tmp_path / "forest.png")
    assert result["observables"]["mu"]["value"] == pytest.approx(MEAN)
    assert result["tensions"][0]["sigma"] == pytest.approx((MEAN - 18.1) / np.hypot(ERROR, 0.43))
    whole = answer("tension", file, "--json")
    chi_square = (((VALUES - np.average(VALUES, weights=ERRORS**-2)) / ERRORS) ** 2).sum()
    assert whole["sigma"] == pytest.approx(stats.norm.isf(stats.chi2.sf(chi_square, 3) / 2))
    assert whole["pairs"][0]["sigma"] == pytest.approx(2.6 / np.hypot(0.4, 0.43))


def test_the_exact_case_of_a_prediction_is_students():
    source = {"name": "error", "shifts": ERRORS, "epsilon": 0.4, "independent": False}
    found = Combination(SPEC | {"sources": [source]}).tension("SM")
    nu, within = 1 / (2 * 0.4**2), (((VALUES[:3] - MEAN) / ERRORS[:3]) ** 2).sum()
    t = (MEAN - 18.1) / np.hypot(ERROR, 0.43) / np.sqrt((nu + within) / (nu + 2))
    assert found.sigma == pytest.approx(stats.norm.isf(stats.t.sf(t, nu + 2)), abs=0.01)


def test_two_observables_are_compared_together():
    measured = [
        ("A x", "x", 1.0),
        ("A y", "y", 2.0),
        ("B x", "x", 1.4),
        ("SM x", "x", 0.0),
        ("SM y", "y", 3.0),
    ]
    combination = Combination(
        {
            "measurements": [{"name": n, "observable": o, "value": v} for n, o, v in measured],
            "sources": [{"name": "error", "shifts": [0.5] * 5}],
        }
    )
    found = combination.tension("SM*")
    assert (found.ndof, found.raw_statistic) == (2, pytest.approx(1.2**2 / 0.375 + 1 / 0.5))
    with pytest.raises(InputError, match="nothing in common"):
        combination.tension("SM y", of="B x")


def test_the_muon_anomaly_against_epsilon(shared_data, tmp_path):
    file = shared_data / "averages" / "g2_2021.yaml"
    assert answer("average", file, "--json")["goodness_of_fit"]["sigma"] == pytest.approx(4.2, abs=0.05)
    options = (
        "--against",
        "SM",
        "--values",
        "0,0.3,0.6",
        "--bartlett",
        "none",
        "--plot",
        tmp_path / "g2.png",
    )
    scan = answer("scan", file, *options)
    sigmas = [point["outcome"]["observed"] for point in scan["curves"]["SM error"]]
    assert np.square(sigmas[1:]) == pytest.approx([11.923, 7.591], abs=1e-3)
    lost = scan["lost_at"]["SM error"]["3σ"]
    there = answer("tension", file, "--epsilon", f"SM error={lost}", "--bartlett", "none", "--json")
    assert there["sigma"] == pytest.approx(3, abs=0.01)


def test_significance_does_not_quietly_test_a_combination_against_zero(tmp_path):
    file = saved(tmp_path / "c.json", SPEC)
    assert "pyhf-gvm tension" in refusal("significance", file)
    assert "not a tension" in json.dumps(answer("significance", file, "--against-zero")["doubts"])
    model, data = Combination(SPEC).compiled()
    assert "not a tension" in gvm.infer.significance(data, model).doubts[0]


def test_forward_selection_takes_the_source_that_helps_most(tmp_path):
    combination = Combination(SPEC)
    found = gvm.infer.select_epsilon(combination, epsilon=0.6)
    assert found.sources == ["theory"]
    for name, sigma in found.steps[1].candidates.items():
        assert sigma == pytest.approx(
            combination.with_epsilon({name: 0.6}).average().goodness_of_fit.sigma, abs=1e-3
        )
    assert gvm.infer.select_epsilon(combination.without("SM")).sources == []
    assert "diagnosis" in succeeds("diagnose", saved(tmp_path / "c.json", SPEC)).stdout


def test_one_factor_scales_every_epsilon(tmp_path):
    file = saved(tmp_path / "c.json", SPEC)
    assert "no source has an epsilon" in refusal("scan", file, "--factor")
    given = ("--epsilon", "theory=0.4", "--epsilon", "detector=0.2")
    (points,) = answer("scan", file, *given, "--factor", "--values", "0,0.5", "--plot", tmp_path / "f.png")[
        "curves"
    ].values()
    halved = Combination(SPEC).with_epsilon({"theory": 0.2, "detector": 0.1}).average()
    expected = [halved.blue_goodness_of_fit.p_value, halved.goodness_of_fit.p_value]
    assert [point["goodness_of_fit"]["p_value"] for point in points] == pytest.approx(expected, rel=1e-3)
