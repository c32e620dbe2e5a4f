"""A scan's points against separate calls, each on a model built afresh."""

import json
from pathlib import Path

import numpy as np
import pytest

import pyhf_gvm as gvm
from pyhf_gvm import InputError, infer

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def combination():
    return gvm.Combination.load(EXAMPLES / "combination" / "table.csv")


@pytest.fixture(scope="module")
def workspace():
    return gvm.Workspace.load(EXAMPLES / "workspace.json")


def assert_point(point, workspace, **options):
    model = workspace.model()
    expected = infer.interval(workspace.data(model), model, **options)
    tolerance = 1e-3 * np.ptp(expected.pieces[0])
    assert point.interval.value == pytest.approx(expected.value, abs=tolerance)
    assert np.array(point.interval.pieces) == pytest.approx(np.array(expected.pieces), abs=tolerance)
    assert point.goodness_of_fit.statistic == pytest.approx(
        infer.goodness_of_fit(workspace.data(model), model, **options).statistic, abs=1e-4
    )


@pytest.mark.parametrize("bartlett", ["conditional", "published"])
def test_each_source_in_turn(combination, bartlett):
    scan = infer.epsilon_scan(combination, values=[0.6, 0, 0.2], bartlett=bartlett)
    assert list(scan.curves) == ["jet scale", "pile-up", "hadronisation"]
    for name, points in scan.curves.items():
        assert [point.setting for point in points] == [0.6, 0, 0.2]
        for point in points:
            assert_point(
                point, combination.with_epsilon({name: point.setting}).to_workspace(), bartlett=bartlett
            )


def test_all_together_and_on_two_processes(combination):
    scan = infer.epsilon_scan(combination, values=[0, 0.4], together=True)
    assert_point(scan.curves["all"][1], combination.with_epsilon({"*": 0.4}).to_workspace())
    assert infer.epsilon_scan(combination, values=[0, 0.4], together=True, executor=2) == scan


def test_a_correlation_that_leaves_no_model_loses_only_its_point(combination):
    between = ("North*", "South*")
    scan = infer.correlation_scan(combination, "jet scale", [0, 1], between=between)
    for point in scan.curves["jet scale"]:
        assert_point(
            point, combination.with_correlation("jet scale", point.setting, between=between).to_workspace()
        )
    scan = infer.correlation_scan(combination, "stat", [-1, 0.2])
    assert [point.setting for point in scan.curves["stat"]] == [0.2]
    assert "no result at correlation -1" in scan.notes[0]


def test_a_workspace_is_scanned_by_parameter_and_by_term(workspace):
    grouped = workspace.with_correlation("btag", ["btag_16", "btag_17"], 0.5, epsilon=0.2)
    scan = infer.epsilon_scan(grouped, ["JET_scale", "btag_*", "staterror_SR"], [0, 0.3, 0.5])
    assert list(scan.curves) == ["JET_scale", "btag", "staterror_SR"]
    for name, points in scan.curves.items():
        for point in points:
            assert_point(point, grouped.with_epsilon({name: point.setting}))
    expected = workspace.with_correlation("btag", ["btag_16", "btag_17"], -0.8, epsilon=0.2)
    assert_point(infer.correlation_scan(grouped, "btag", [-0.8]).curves["btag"][0], expected)
    expected = workspace.with_correlation("jets", ["JET_*"], 0.9)
    assert_point(infer.correlation_scan(workspace, "JET_*", [0.9]).curves["JET_*"][0], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": "pileup"}, 'Did you mean "pile-up"'),
        ({"values": [30]}, "For 30%"),
        ({"values": []}, "nothing to scan"),
        ({"parameter": "mass"}, 'no parameter "mass"'),
    ],
)
def test_refusals(combination, options, message):
    with pytest.raises(InputError, match=message):
        infer.epsilon_scan(combination, **options)


@pytest.mark.parametrize("epsilon", [0, 0.4])
def test_asimov_data_stay_so_in_a_copy(workspace, epsilon):
    blind = workspace.with_epsilon({"JET_*": epsilon}).with_asimov(1.0)
    model = blind.model()
    copy = json.loads(json.dumps(list(blind.data(model))))
    row = infer.sensitivity(copy, model, target="interval").rows[0]
    edited = blind.with_epsilon({row.name: 0.3})
    direct = infer.interval(edited.data(edited.model()), edited.model())
    assert row.uncertainty == pytest.approx(direct.half_width, rel=1e-3)
