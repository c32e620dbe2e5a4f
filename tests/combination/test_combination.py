"""What a combination means, against closed forms, and what it refuses."""

import copy
import math
import pickle
import re

import numpy as np
import pyhf
import pytest
from scipy import stats

import pyhf_gvm as gvm
from pyhf_gvm import Combination, InputError, infer
from pyhf_gvm.spec.workspaces import compile_workspace

VALUES = np.array([10.0, 12.5, 11.0])
STAT = {"name": "stat", "shifts": [0.5, 0.4, 0.8]}
THEORY = {"name": "theory", "shifts": [1.0, -0.8, 0.6], "correlation": 0.5}
INDEFINITE = [[1, 1, -1], [1, 1, 1], [-1, 1, 1]]


def spec_of(*sources, values=VALUES, **more):
    measurements = [{"name": "abcdef"[i], "value": value} for i, value in enumerate(values)]
    return {"measurements": measurements, "sources": list(sources), **more}


def combine(*sources, **more):
    return Combination(spec_of(*sources, **more))


def covariance_of(source):
    rho = source.get("correlation", 0)
    return np.outer(source["shifts"], source["shifts"]) * (rho + (1 - rho) * np.eye(3))


def blue(values, covariance):
    weights = np.linalg.inv(covariance).sum(axis=0)
    return weights @ values / weights.sum(), weights.sum() ** -0.5


def summary(combination):
    result = combination.average(leave_one_out=False)
    found = result.observables["mu"]
    return np.array([found.value, *np.ravel(found.intervals), result.goodness_of_fit.statistic])


@pytest.mark.parametrize("epsilon", [0, 0.1, 0.6])
def test_one_fully_correlated_source_has_a_closed_form(epsilon):
    result = combine(
        STAT, {"name": "all", "shifts": [2, 2, 2], "correlation": 1, "epsilon": epsilon}
    ).average()
    mean, error = blue(VALUES, covariance_of(STAT))
    scale, found = 1 / (1 + 2 * epsilon**2), result.observables["mu"]
    assert found.value == pytest.approx(mean)
    assert found.fitted.error == pytest.approx(math.sqrt(error**2 + 4 * scale))
    assert result.sources[1].scales == pytest.approx({"all": scale} if epsilon else {})


def test_the_ways_to_write_one_source_agree():
    rho, shifts = 0.5 + 0.5 * np.eye(3), np.array(THEORY["shifts"])
    expected = summary(combine(STAT, THEORY | {"epsilon": 0.25}))
    for form in (
        {"shifts": shifts, "correlation": rho},
        {"shifts": tuple(shifts), "correlation": np.triu(rho)},
        {"shifts": shifts, "correlation": [[1], [0.5, 1], [0.5, 0.5, 1]]},
        {"shifts": shifts / VALUES, "correlation": 0.5, "relative": True, "shifts_at": "measured"},
        {
            "shifts": [{"up": 1.5, "down": -0.5}, {"up": -1.6, "down": 0}, 0.6],
            "correlation": 0.5,
            "shifts_at": "measured",
        },
        {"covariance": covariance_of(THEORY)},
    ):
        assert summary(combine(STAT, {"name": "theory", "samples": 9, **form})) == pytest.approx(expected)


@pytest.mark.parametrize("correlation", [0.5, 1, [[1, 0.9, -0.2], [0.9, 1, 0.4], [-0.2, 0.4, 1]]])
def test_summed_sources_and_modifiers_give_one_result(correlation):
    other = {"name": "other", "shifts": [0.3, 0.4, 0.5], "correlation": correlation}
    combination = combine(STAT, THEORY | {"epsilon": 0.4}, other)
    model, data = compile_workspace(combination.to_spec(all_modifiers=True))
    found = infer.interval(data, model)
    assert {"theory", "other"} <= model.parameters.sets.keys()
    assert [found.value, *found.pieces[0], infer.goodness_of_fit(data, model).statistic] == pytest.approx(
        summary(combination), abs=1e-5
    )


def test_the_workspace_holds_the_total_covariance_with_no_ridge():
    source = {"name": "odd", "shifts": [0.2, 0.2, 0.2], "correlation": INDEFINITE, "epsilon": 0.3}
    for sources, total in (
        ((STAT, source), covariance_of(STAT) + 0.04 * np.array(INDEFINITE)),
        ((THEORY | {"epsilon": 0.3},), covariance_of(THEORY)),
    ):
        spec = combine(*sources).to_spec()
        responses = np.array(spec["channels"][0]["samples"][1]["modifiers"][0]["data"]["responses"])
        gaussian = spec["gvm"]["gaussian_channels"][0]["covariance"]
        assert responses.T @ responses + gaussian == pytest.approx(total, abs=1e-14)


def test_an_epsilon_for_each_measurement_is_a_source_for_each():
    joint = combine(STAT, {"name": "own", "shifts": [0, 1, 2], "epsilon": [0.6, 0, 0.3]})
    apart = combine(
        STAT, {"name": "x", "shifts": [0, 1, 0]}, {"name": "y", "shifts": [0, 0, 2], "epsilon": 0.3}
    )
    assert summary(joint) == pytest.approx(summary(apart))
    assert joint.average().sources[1].epsilons == {"c": 0.3}


def test_a_structure_is_its_control_measurements():
    controls = {"own": [1, 0, 0], "shared": [1, 1, 0], "unused": [0, 0, 1]}
    source = {
        "name": "s",
        "covariance": [[5, 1, 0], [1, 1, 0], [0, 0, 0]],
        "structure": controls,
        "epsilon": 0.4,
    }
    own = {"name": "own", "shifts": [2, 0, 0], "epsilon": 0.4}
    shared = {"name": "shared", "shifts": [1, 1, 0], "correlation": 1, "epsilon": 0.4}
    assert summary(combine(STAT, source)) == pytest.approx(summary(combine(STAT, own, shared)))


def test_the_rest_of_a_total_takes_no_epsilon():
    other = {"name": "other", "shifts": [0.3, 0.4, 0.5], "correlation": 0.2}
    rest = {"name": "rest", "total": covariance_of(THEORY) + covariance_of(other), "documented": ["theory"]}
    combination = combine(rest, THEORY, STAT | {"statistical": True})
    expected = summary(combine(STAT, THEORY | {"epsilon": 0.3}, other))
    assert summary(combination.with_epsilon({"*": 0.3})) == pytest.approx(expected)
    with pytest.raises(InputError, match="takes no epsilon"):
        combination.with_epsilon({"rest": 0.3})


def test_a_design_matrix_fits_a_line():
    x = np.array([1.0, 2, 4])
    result = combine(STAT, design={"slope": x, "intercept": [1, 1, 1]}).average()
    values, covariance = np.polyfit(x, VALUES, 1, w=1 / np.array(STAT["shifts"]), cov="unscaled")
    for found, value, error in zip(
        result.observables.values(), values, np.sqrt(np.diag(covariance)), strict=True
    ):
        assert found.intervals == [pytest.approx((value - error, value + error))]
    assert result.correlation[0, 1] == pytest.approx(covariance[0, 1] / np.sqrt(np.diag(covariance).prod()))
    assert (result.goodness_of_fit.ndof, result.pairs) == (1, ())


def test_the_checks_against_direct_calculation():
    sources = [
        STAT | {"group": "g"},
        THEORY | {"epsilon": 0.3},
        {"name": "z", "shifts": [0.3] * 3, "group": "g"},
    ]
    result, total = combine(*sources).average(), sum(map(covariance_of, sources))
    mean, error = blue(VALUES, total)
    for i, each in enumerate(result.measurements):
        keep = [j for j in range(3) if j != i]
        assert each.blue_pull == pytest.approx((VALUES[i] - mean) / math.sqrt(total[i, i] - error**2))
        left = (each.left_out.blue_values["mu"], each.left_out.blue_errors["mu"])
        assert left == pytest.approx(blue(VALUES[keep], total[np.ix_(keep, keep)]))
        fewer = [source | {"shifts": np.array(source["shifts"])[keep]} for source in sources]
        assert each.left_out.values["mu"] == pytest.approx(summary(combine(*fewer, values=VALUES[keep]))[0])
    chi_square = 2.5**2 / (total[0, 0] + total[1, 1] - 2 * total[0, 1])
    assert (result.pairs[0].first, result.pairs[0].second) == ("a", "b")
    assert result.pairs[0].p_value == pytest.approx(stats.chi2.sf(chi_square, 1))
    estimate = result.observables["mu"].blue
    assert estimate.groups["g"] == pytest.approx(
        math.hypot(estimate.breakdown["stat"], estimate.breakdown["z"])
    )


def test_a_single_measurement_has_nothing_to_check():
    result = combine({"name": "s", "shifts": [2], "epsilon": 0.2}, values=[0.0]).average()
    half_width = 2 * stats.t.ppf(stats.norm.cdf(1), 1 / (2 * 0.2**2))
    assert result.observables["mu"].intervals == [pytest.approx((-half_width, half_width), rel=0.01)]
    assert (result.measurements[0].pull, result.measurements[0].left_out) == (None, None)
    assert "Goodness" not in str(result)


def test_edits_leave_the_original_and_its_input_alone():
    spec = spec_of(STAT, THEORY)
    combination = Combination(given := copy.deepcopy(spec))
    edited = combination.with_epsilon(
        {"*": 0.1, "th*": {"samples": 3}, "stat": {"epsilon": 0.2, "independent": True}}
    )
    given["sources"][0]["shifts"][0] = combination.spec["sources"][1]["shifts"][0] = 99
    assert combination.spec == spec
    assert [(len(t.indices), t.epsilon) for t in edited.compiled()[0].terms] == [(1, 0.2)] * 3 + [(3, 0.5)]
    assert summary(pickle.loads(pickle.dumps(edited))) == pytest.approx(summary(Combination(edited.spec)))
    again = edited.with_epsilon({"stat": 0.4})
    assert summary(again) == pytest.approx(summary(Combination(again.spec)))
    with pytest.raises(InputError, match='Did you mean "theory"'):
        combination.with_epsilon({"theroy": 0.3})


def test_a_correlation_can_change_between_two_sets_only():
    matrix = [[1, 0.5, 0.1], [0.5, 1, 0.1], [0.1, 0.1, 1]]
    edited = combine(STAT, THEORY).with_correlation("theory", 0.1, between=(["a", "b"], "c"))
    assert summary(edited) == pytest.approx(summary(combine(STAT, THEORY | {"correlation": matrix})))


def test_slight_asymmetry_is_mended_and_reported():
    slight = combine(STAT, THEORY | {"correlation": [[1, 0.501, 0.5], [0.499, 1, 0.5], [0.5, 0.5, 1]]})
    assert summary(slight) == pytest.approx(summary(combine(STAT, THEORY)))
    assert '"a" and "b" have 0.501 above' in slight.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"correlation": 1.2}, 'source "theory": the correlation is 1.2'),
        ({"correlation": [[1, 0, 0], [0, 1, -1.1], [0, -1.1, 1]]}, 'of "b" and "c" is -1.1'),
        ({"correlation": covariance_of(THEORY)}, 'give it as "covariance"'),
        ({"correlation": [[1, 0.9, 0], [0.1, 1, 0], [0, 0, 1]]}, 'not symmetric: "a" and "b" have 0.9'),
        ({"correlation": np.eye(2)}, "2 rows for 3 measurements"),
        ({"correlation": INDEFINITE}, 'total covariance is indefinite.*"theory"'),
        ({"epsilon": -0.1}, 'source "theory": epsilon is -0.1'),
        ({"epsilon": 30}, "For 30%, write 0.3"),
        ({"epsilon": math.nan}, '"theory", "epsilon" is NaN'),
        ({"epsilon": 0.1, "samples": 3}, "either"),
        ({"epsilon": [0.1, 0.2], "correlation": 0}, "2 epsilons for 3 measurements"),
        ({"epsilon": [0.1, 0.2, 0.1]}, "so they share a scale"),
        ({"shifts": [1, math.nan, 1]}, 'entry 2 of "shifts" is NaN'),
        ({"shifts": [1, 1]}, 'source "theory": it has 2 shifts for 3 measurements'),
        ({"shifts": [1, 1, {"up": 0.5, "down": 0.3}]}, "same sign"),
        ({"shifts": [1, 1, [0.5, -0.3]]}, 'entry 3 of "shifts" is a list'),
        ({"shifts": [5, 2, 1], "relative": True}, "For 5%, write 0.05"),
        ({"covariance": np.eye(3)}, "shifts and covariance"),
        ({"epsilom": 0.3}, 'unknown key "epsilom". Did you mean "epsilon"'),
        ({"name": "stat"}, '2 sources are named "stat"'),
        ({"name": "mu"}, "both an observable and a source"),
    ],
)
def test_a_bad_source_is_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        combine(STAT, THEORY | change)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_of(STAT, values=[1, math.nan, 2]), 'measurement "b", "value" is NaN'),
        (spec_of(THEORY | {"correlation": 1}), "total covariance is singular"),
        (spec_of(STAT | {"shifts": [1, 0, 1]}), '"b" has no error'),
        (spec_of(STAT, design={"x": [1, 1, 1], "y": [2, 2, 2]}), 'do not determine "x", "y"'),
        (spec_of(STAT, design={"x": [1, 1]}), "2 coefficients for 3"),
    ],
)
def test_a_bad_combination_is_refused(spec, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Combination(spec)


def test_an_indefinite_gaussian_part_is_refused_with_its_cause():
    odd = {"name": "odd", "shifts": [0.2] * 3, "correlation": INDEFINITE}
    with pytest.raises(InputError, match='correlations of "odd" are indefinite'):
        combine(STAT, odd).with_epsilon({"stat": 0.2, "odd": 0.2}).average()


def test_stock_pyhf_fits_the_workspace():
    combination = combine(
        STAT, THEORY | {"epsilon": 0.3}, {"name": "lumi", "shifts": [0.1] * 3, "epsilon": 0.1}
    )
    workspace = combination.to_workspace()
    assert gvm.Workspace(dict(workspace)) == workspace
    model = workspace.model()
    found = pyhf.infer.mle.fit(workspace.data(model), model)[model.config.poi_index]
    assert found == pytest.approx(summary(combination)[0], abs=2e-3)


def test_a_combination_joins_a_binned_workspace_through_its_poi():
    factor = {"name": "mu", "type": "normfactor", "data": None}
    binned = {
        "version": "1.0.0",
        "channels": [{"name": "SR", "samples": [{"name": "signal", "data": [10.0], "modifiers": [factor]}]}],
        "observations": [{"name": "SR", "data": [130.0]}],
        "measurements": [{"name": "binned", "config": {"poi": "mu", "parameters": []}}],
    }
    joined = gvm.Workspace.combine(combine(STAT, THEORY).to_workspace(measurement="binned"), binned, "outer")
    mean, error = blue(VALUES, covariance_of(STAT) + covariance_of(THEORY))
    # The minimum of (μ − mean)²/error² + 2 (10 μ − 130 ln μ).
    expected = np.roots([1, 10 * error**2 - mean, -130 * error**2]).max()
    model = joined.model()
    assert infer.fit(joined.data(model), model).bestfit[0] == pytest.approx(expected, abs=1e-5)
