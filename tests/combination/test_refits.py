"""Refits that share work, against averages of combinations that are built afresh."""

import numpy as np
import pytest

from pyhf_gvm import Combination, InputError, infer

VALUES = [10.0, 12.5, 11.0, 9.2]
STAT = {"name": "stat", "shifts": [0.9, 0.8, 1.1, 1.0]}
SHIFTS = [0.5, -0.4, 0.6, 0.3]
BLOCKS = [[1, 1, 0.85, 0], [1, 1, 0.85, 0], [0.85, 0.85, 1, 0], [0, 0, 0, 1]]
INDEFINITE = [[1, 1, -1, 0], [1, 1, 1, 0.5], [-1, 1, 1, 0], [0, 0.5, 0, 1]]


def combine(*sources, observables="mmmm"):
    measurements = [
        {"name": name, "value": value, "observable": observable}
        for name, value, observable in zip("abcd", VALUES, observables, strict=True)
    ]
    return Combination({"measurements": measurements, "sources": list(sources)})


def theory(**settings):
    return {"name": "theory", "shifts": SHIFTS, "epsilon": 0.6, **settings}


CASES = {
    "full rank": [STAT, theory(correlation=0.5)],
    "fully correlated": [STAT, theory(correlation=1)],
    "singular": [STAT, theory(correlation=BLOCKS)],
    "indefinite": [STAT, theory(correlation=INDEFINITE)],
    "indefinite without epsilon": [STAT, theory(correlation=INDEFINITE, epsilon=0), theory(name="other")],
    "uncorrelated with one scale": [STAT, theory()],
    "a scale each": [STAT, theory(epsilon=[0.3, 0.7, 0, 0.5])],
    "on one measurement": [STAT, theory(shifts=[0, 0.8, 0, 0])],
    "relative": [STAT, theory(shifts=[0.05, 0.04, 0.06, 0.03], relative=True, correlation=0.5)],
    "no Gaussian part": [STAT | {"epsilon": 0.3}, theory(correlation=0.5)],
}


@pytest.mark.parametrize("observables", ["mmmm", "mnmn"])
@pytest.mark.parametrize("case", CASES)
def test_a_refit_is_the_average_of_the_rest(case, observables):
    combination = combine(*CASES[case], observables=observables)
    for each in combination.average().measurements:
        rest = combination.without(each.name).average(leave_one_out=False)
        expected = {name: result.value for name, result in rest.observables.items()}
        assert each.left_out.values == pytest.approx(expected, abs=1e-4)


def test_a_control_of_one_measurement_goes_with_it():
    rows = {"own": [1, 0, 0, 0], "first": [1, 1, 1, 0], "second": [0, 0, 1, 1]}

    def source(structure):
        responses = np.array(list(structure.values()), dtype=float)
        covariance = (responses.T @ responses).tolist()
        return {"name": "theory", "covariance": covariance, "structure": structure, "epsilon": 0.6}

    rest = Combination(
        {
            "measurements": [{"name": n, "value": v} for n, v in zip("bcd", VALUES[1:], strict=True)],
            "sources": [
                STAT | {"shifts": STAT["shifts"][1:]},
                source({name: row[1:] for name, row in rows.items() if name != "own"}),
            ],
        }
    )
    found = combine(STAT, source(rows)).average().measurements[0].left_out.values["m"]
    assert found == pytest.approx(rest.average().observables["mu"].value, abs=1e-4)


def test_an_asymmetry_that_matters_among_the_rest_leaves_a_note():
    lopsided = [[1, 0.2, 0, 0], [0.8, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    precise_d = STAT | {"shifts": [0.9, 0.8, 1.1, 0.01]}
    combination = combine(precise_d, theory(shifts=[0.5, 0.6, 0, 0], correlation=lopsided))
    with pytest.raises(InputError, match="not symmetric") as refusal:
        combination.without("d")
    average = combination.average()
    assert f'There is no refit without "d": {refusal.value}' in average.notes
    assert [each.left_out.values is None for each in average.measurements] == [False, False, False, True]


def test_a_scan_shares_only_the_points_that_change_nothing():
    combination = combine(STAT, theory(correlation=0.5), theory(name="other", correlation=1, epsilon=0.3))
    scan = infer.epsilon_scan(combination, ["theory", "other"], [0.3, 0.6])
    assert scan.curves["theory"][1].interval is scan.curves["other"][0].interval
    for name, points in scan.curves.items():
        assert [point.setting for point in points] == [0.3, 0.6]
        for point in points:
            expected = combination.with_epsilon({name: point.setting}).average().observables["m"]
            assert np.array(point.interval.pieces) == pytest.approx(np.array(expected.intervals), abs=1e-4)
