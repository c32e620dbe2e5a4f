"""The averages and foreign files of tests/data/misread, against their known answers."""

import json
from pathlib import Path

import numpy as np
import pytest
from command_line import answer, refusal, succeeds

from pyhf_gvm import Combination

MISREAD = Path(__file__).parents[1] / "data" / "misread"


def average(name, *options):
    return answer("average", MISREAD / name, *options, "--json")


def result(name, *options):
    return next(iter(average(name, *options)["observables"].values()))


def weighted_mean(values, errors):
    weights = np.array(errors) ** -2.0
    return np.average(values, weights=weights), weights.sum() ** -0.5


QUOTED_PIPI = np.hypot([2.0, 1.5, 0.4, 0.9, 1.5, 1.1, 0.3], [2.7, 4.7, 2.1, 2.6, 3.3, 3.0, 2.95])


@pytest.mark.parametrize(
    ("name", "options", "expected", "digit"),
    [
        ("flag_nf.csv", [], (249.71, 0.41), 0.01),
        ("used_yesno.csv", [], weighted_mean([881.5, 877.75, 878.3], [0.9, 0.36, 1.9]), 1e-4),
        (
            "quantity_as_heading.csv",
            [],
            weighted_mean([366.5, 364.7, 360.6, 370.1, 361.8, 366.7, 379.35], QUOTED_PIPI),
            1e-4,
        ),
        ("lower_upper.csv", [], weighted_mean([67.27, 67.9, 73.2, 70], [0.6, 1.5, 1.3, 8]), 0.01),
        ("unlabelled_stat.csv", ["--epsilon", "*=0.6"], (0.359, 0.034), 0.002),
        ("asym_near_zero.yaml", [], (1.23, 0.80), 0.01),
        ("one_sided.csv", [], (1.23, 0.80), 0.01),
        ("xfitter_uncor_sys.dat", [], (105, 7.11), 0.01),
        ("xfitter_M_absolute.dat", [], (105, 10.5), 0.1),
        ("xfitter_M_percent.dat", [], (105, 10.5), 0.1),
        ("xfitter_steering_scale.txt", [], (105, 21.0), 0.1),
        ("xfitter_extra_rows.dat", [], (105, 0.71), 0.01),
        ("xfitter_pair_modifier.dat", [], (105, (0.5 + 4) ** 0.5), 0.01),
        ("hepdata_totalstat.yaml", ["--correlated", "none"], (100, 5.10), 0.01),
        ("hepdata_totalstat_dropped.yaml", ["--correlated", "none"], (100, 6.53), 0.01),
    ],
)
def test_the_value_and_its_error(name, options, expected, digit):
    found = result(name, *options)
    ((low, high),) = found["intervals"]
    assert (found["value"], (high - low) / 2) == pytest.approx(expected, abs=digit / 2)


def test_asymmetric_intervals():
    found = result("asym_poisson.yaml")
    assert [found["value"], *found["intervals"][0]] == pytest.approx(
        [4.08, 4.08 - 1.12, 4.08 + 1.34], abs=0.01
    )
    assert result("asym_correlated.yaml")["intervals"][0] == pytest.approx([9.5, 12.0], abs=0.01)


def test_pdgs_rule_restores_the_earlier_numbers():
    found = result("asym_poisson.yaml", "--shifts-at", "pdg")
    assert (found["value"], found["blue"]["error"]) == pytest.approx((2.97, 0.98), abs=0.005)
    assert result("asym_correlated.yaml", "--shifts-at", "pdg")["intervals"][0] == pytest.approx(
        [8.75, 11.25], abs=0.005
    )


def test_measurements_that_differ_do_not_fit_perfectly():
    """20,000 toys give 0.775."""
    assert average("agree_two.csv", "--epsilon", "syst=0.4")["goodness_of_fit"]["p_value"] == pytest.approx(
        0.775, abs=0.015
    )


def test_mirror_images_give_two_pieces_that_are_mirror_images():
    lower, upper = np.array(result("mirror.csv", "--epsilon", "syst=0.6")["intervals"])
    assert lower == pytest.approx(-upper[::-1], abs=2e-3)


def test_a_weak_correlation_keeps_the_resistance_to_outliers():
    options = ("weak_link.csv", "--epsilon", "syst=0.4")
    shared, split = average(*options), average(*options, "--independent")
    assert shared["observables"]["mu"]["value"] == pytest.approx(12.55, abs=0.005)
    assert "no single one of them can lose weight" in shared["notes"][0]
    assert "--independent" in shared["notes"][0]
    assert split["observables"]["mu"]["value"] == pytest.approx(10.3, abs=0.05)
    assert (split["notes"], split["sources"][1]["scale_count"]) == ([], 5)


def test_independent_alone_applies_to_the_epsilons_of_the_file(tmp_path):
    stored = tmp_path / "c.json"
    succeeds("convert", MISREAD / "weak_link.csv", "--epsilon", "syst=0.4", "--as-combination", "-o", stored)
    assert result(stored, "--independent")["value"] == pytest.approx(10.3, abs=0.05)
    assert "no source has an epsilon" in refusal("average", MISREAD / "weak_link.csv", "--independent")


def test_a_combination_stored_by_release_0_2_opens_whole_and_its_numbers_can_be_restored():
    path = MISREAD.parent / "release_0_2" / "combination.json"
    stored = json.loads(path.read_text())
    assert Combination.load(path).spec == stored
    del stored["sources"][2]["independent"]
    mu = Combination(stored | {"shifts_at": "pdg"}).average().observables["mu"]
    by_that_release = [11.3185, 9.9259, 12.7015, 11.3899, 0.6004]
    assert [mu.value, *mu.intervals[0], mu.blue.value, mu.blue.error] == pytest.approx(
        by_that_release, abs=2e-4
    )
