import numpy as np
import pytest
from models import EXAMPLE, average, example, posed, published

import pyhf_gvm as gvm


def test_impacts_of_fully_correlated_sources_are_their_shifts():
    sources = [{"shifts": size, "correlation": 1, "epsilon": 1e-6} for size in (0.3, 0.8)]
    result = gvm.infer.impacts(
        *average([1, 2], 0.5, *sources), groups={"both": ["syst*"], "small": ["syst0"]}
    )
    assert [(row.name, abs(row.prefit_up), abs(row.postfit_down)) for row in result.parameters] == [
        ("syst1[0]", pytest.approx(0.8), pytest.approx(0.8)),
        ("syst0[0]", pytest.approx(0.3), pytest.approx(0.3)),
    ]
    assert result.groups == pytest.approx({"both": np.hypot(0.3, 0.8), "small": 0.3})


def test_an_impact_is_a_refit():
    data, model = example(0.3)
    best, (row,) = gvm.infer.fit(data, model), gvm.infer.impacts(data, model, top=1).parameters
    moved = np.array(best.labels) == row.name
    refit = gvm.infer.fit(data, model, best.bestfit + moved * best.uncertainty, fixed_params=moved)
    assert row.postfit_up == pytest.approx((refit.bestfit - best.bestfit)[model.config.poi_index], abs=1e-3)
    assert row == gvm.infer.impacts(data, model).parameters[0]


def test_sensitivity_is_the_result_with_each_epsilon_in_turn():
    workspace = gvm.Workspace.load(EXAMPLE).with_correlation("btag", ["btag_16", "btag_17"], 0.5)
    workspace = workspace.with_epsilon({"bkg_theory": 0.1})
    result = gvm.infer.sensitivity(*posed(workspace), epsilon=0.5)
    assert {row.name for row in result.rows} == {
        "JET_scale",
        "JET_resolution",
        "btag",
        "bkg_theory",
        "lumi",
        "staterror_SR",
    }
    for row in result.rows:
        alone = gvm.infer.interval(*posed(workspace.with_epsilon({row.name: 0.5})))
        ((low, high),) = alone.pieces
        assert (row.value, row.uncertainty) == pytest.approx((alone.value, (high - low) / 2), abs=5e-4)


def test_the_correction_widens_only_the_groups_that_have_epsilon():
    sources = [
        {"shifts": 0.3, "correlation": 1, "epsilon": 1e-9},
        {"shifts": 0.8, "correlation": 1, "epsilon": 0.5},
    ]
    result = gvm.infer.impacts(
        *average([1, 2], 0.5, *sources), groups={"plain": "syst0", "uncertain": "syst1"}
    )
    assert result.groups["plain"] == pytest.approx(0.3)
    assert np.hypot(*result.groups.values()) ** 2 + 0.5**2 / 2 == pytest.approx(result.uncertainty**2)


@pytest.mark.parametrize("name", ["atlas_1lbb", "atlas_sbottom_regionA", "atlas_stau", "atlas_ttz_3l"])
def test_the_leaders_are_those_of_a_full_ranking(name, shared_data):
    data, model = published(shared_data, name)
    few, every = (gvm.infer.impacts(data, model, top=top).parameters for top in (20, None))
    assert [row.name for row in few] == [row.name for row in every[:20]]
    few, every = (gvm.infer.sensitivity(data, model, target="interval", top=top).rows for top in (6, None))
    assert few[:6] == every[:6]
    assert not any(row.is_estimate for row in every)


def test_an_estimated_sensitivity_is_near_the_refitted_one():
    sources = [{"shifts": [0.2 * size, -0.3, 0.1 * size, 0.4], "correlation": 1} for size in (1, 2, -3)]
    data, model = average([0.0, 0.8, -0.5, 0.3], 0.5, *({**source, "epsilon": 1e-6} for source in sources))
    estimated, refitted = (gvm.infer.sensitivity(data, model, epsilon=0.1, top=top).rows for top in (1, None))
    assert [row.is_estimate for row in estimated] == [False, True, True]
    for row, exact in zip(estimated, refitted, strict=True):
        assert (row.shift, row.widening) == pytest.approx((exact.shift, exact.widening), rel=0.1, abs=1e-4)
