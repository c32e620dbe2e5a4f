import numpy as np
import pytest
from models import MEASUREMENT, average, posed, published

import pyhf_gvm as gvm


def in_quadrature(result):
    parts = [result.statistical, *result.groups.values(), result.remainder]
    assert result.remainder**2 < 0.01 * result.total**2, "these models are nearly linear"
    return np.sqrt(sum(size * abs(size) for size in parts))


def test_the_parts_are_what_shifting_each_measurement_does(shared_data):
    data, model = published(shared_data, "atlas_ttbar_ljets")
    fit, bins, poi = gvm.infer.fit(data, model), model.config.nmaindata, model.config.poi_index
    widths = np.append(np.sqrt(data[:bins]), fit.prefit_width[fit.prefit_width > 0])

    def moved(index):
        shifted = (np.array(data) + sign * 0.2 * widths * (np.arange(len(data)) == index) for sign in (1, -1))
        up, down = (gvm.infer.fit(each, model, fit.bestfit).bestfit[poi] for each in shifted)
        return (up - down) / 0.4

    shifts, constrained = (
        np.array([moved(i) for i in range(len(data))]),
        np.array(fit.labels)[fit.prefit_width > 0],
    )
    result = gvm.infer.breakdown(data, model, groups={"lumi": "Lumi", "jets": "JET*"})
    assert result.total == fit.uncertainty[poi] == pytest.approx(in_quadrature(result))
    assert result.total == pytest.approx(np.linalg.norm(shifts), rel=0.01)
    assert result.statistical == pytest.approx(np.linalg.norm(shifts[:bins]), rel=0.02)
    assert result.groups["jets"] == pytest.approx(
        np.linalg.norm(shifts[bins:][np.char.startswith(constrained, "JET")]), rel=0.02
    )


def test_epsilon_on_other_groups_leaves_the_luminosity_its_weight(shared_data):
    groups = {"lumi": "Lumi", "model": "ttbar_*"}
    plain, uncertain = (
        gvm.infer.breakdown(*published(shared_data, "atlas_ttbar_ljets", {"ttbar_*": each}), groups=groups)
        for each in (0, 0.5)
    )
    assert uncertain.groups["lumi"] / uncertain.value == pytest.approx(
        plain.groups["lumi"] / plain.value, rel=0.01
    )
    assert uncertain.groups["model"] > 1.1 * plain.groups["model"]
    assert (in_quadrature(uncertain), uncertain.widened) == (pytest.approx(uncertain.total), ("model",))


@pytest.mark.parametrize("epsilon", [{}, {"LHCbJES": 0.5, "method": 0.3}])
def test_the_top_mass_has_the_breakdown_of_its_average(epsilon, shared_data):
    combination = gvm.Combination.load(shared_data / "top_mass" / "LHC_comb.yaml").with_epsilon(epsilon)
    result = gvm.infer.breakdown(*posed(combination.to_workspace(all_modifiers=True)))
    parts, expected = (
        result.groups | {"stat": result.statistical},
        combination.average().observables["mu"].fitted.breakdown,
    )
    assert parts.keys() == expected.keys()
    for name, size in expected.items():
        assert parts[name] > size if name in epsilon else parts[name] == pytest.approx(size, abs=2e-5)


def test_a_statistical_source_stays_statistical_as_a_modifier():
    sources = [
        {"name": "Data stat.", "shifts": [0.3, 0.3]},
        {"name": "scale", "shifts": [0.4, 0.4], "correlation": 1},
    ]
    combination = gvm.Combination(
        {"measurements": [{"name": n, "value": 1} for n in "ab"], "sources": sources}
    )
    result = gvm.infer.breakdown(*posed(combination.to_workspace(all_modifiers=True)))
    assert (result.statistical, result.groups) == (pytest.approx(0.3 / 2**0.5), pytest.approx({"scale": 0.4}))


def test_the_widening_goes_to_the_source_that_has_epsilon():
    sources = [
        {"shifts": 0.3, "correlation": 1, "epsilon": 1e-9},
        {"shifts": 0.8, "correlation": 1, "epsilon": 0.5},
    ]
    result = gvm.infer.breakdown(*average([1, 2], 0.5, *sources))
    assert (result.statistical, result.groups["syst0"]) == pytest.approx((0.5 / 2**0.5, 0.3))
    assert result.groups["syst1"] > 0.8


def test_a_parameter_counts_once_and_a_correlated_term_adds_up():
    data, model = posed(gvm.Workspace.load(MEASUREMENT).with_correlation("both", ["btag", "lumi"], 0.6))
    apart = gvm.infer.breakdown(data, model, groups={"b": "btag", "l": ["lumi", "btag"], "others": "*"})
    assert np.hypot(apart.groups["b"], apart.groups["l"]) == pytest.approx(
        gvm.infer.breakdown(data, model).groups["both"]
    )
    assert (list(apart.groups), in_quadrature(apart)) == (["b", "l", "others"], pytest.approx(apart.total))
    with pytest.raises(gvm.InputError, match='group "b": "bjets" matches no parameter'):
        gvm.infer.breakdown(data, model, groups={"b": "bjets"})
