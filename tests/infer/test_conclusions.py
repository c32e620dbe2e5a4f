"""What ε does to a significance, a CLs and a limit."""

import pytest
from models import EXAMPLE, MEASUREMENT, fault, posed, published

import pyhf_gvm as gvm

infer = gvm.infer
SEARCH = EXAMPLE.parent / "pipeline"


def search():
    return gvm.Workspace.load(SEARCH / "BkgOnly.json").with_signal(SEARCH / "patchset.json", "signal_400_0")


def test_a_small_systematic_can_decide_an_observation(shared_data):
    data, model = published(shared_data, "atlas_ttz_3l")
    for target in (None, "significance"):
        result = infer.sensitivity(data, model, target=target)
        assert (result.rows[0].name, result.significance) == ("tZ_XS", pytest.approx(7.05, abs=0.01))
    every = infer.sensitivity(data, model, target="significance", top=None)
    assert [row.name for row in result.rows[:3]] == [row.name for row in every.rows[:3]]
    row = infer.sensitivity(data, model, bartlett="conditional").rows[0]
    assert (row.significance, abs(row.shift)) == pytest.approx((3.66, 0.007), abs=0.005)


@pytest.mark.parametrize(
    ("workspace", "targets"),
    [
        (search(), ("interval", "cls", "limit")),
        (gvm.Workspace.load(MEASUREMENT), ("interval", "significance")),
    ],
)
def test_each_row_is_the_result_with_that_epsilon(workspace, targets):
    result = infer.sensitivity(*posed(workspace), epsilon=0.5, top=None)
    assert result.targets == targets
    for row in result.rows:
        case = posed(workspace.with_epsilon({row.name: 0.5}))
        if "cls" in targets:
            expected = infer.cls(1, *case).cls, infer.upper_limit(*case).observed
            assert (row.cls, row.limit) == pytest.approx(expected, rel=2e-3)
        else:
            assert row.significance == pytest.approx(infer.significance(*case).observed, rel=1e-3)


def test_estimates_are_near_the_refits():
    data, model = posed(search())
    estimated, refitted = (infer.sensitivity(data, model, epsilon=0.2, top=top) for top in (1, None))
    exact = {row.name: row for row in refitted.rows}
    for row in estimated.rows[1:]:
        assert row.is_estimate
        assert row.limit - estimated.limit == pytest.approx(
            exact[row.name].limit - estimated.limit, rel=0.5, abs=2e-4
        )


def test_a_claim_is_lost_where_the_result_crosses_its_threshold():
    workspace = gvm.Workspace.load(MEASUREMENT)
    scan = infer.epsilon_scan(workspace, "rare_cross_section", target="significance")
    (lost,) = scan.lost_at.values()
    assert infer.sensitivity(*posed(workspace)).rows[0].lost_at == pytest.approx(lost, abs=3e-3)
    for claim, sigmas in (("5σ", 5), ("3σ", 3)):
        case = posed(workspace.with_epsilon({"rare_cross_section": lost[claim]}))
        assert infer.significance(*case).observed == pytest.approx(sigmas, abs=0.01)
    for target in ("cls", "limit"):
        scan = infer.epsilon_scan(search(), "bkg_theory", [0, 0.4, 0.8], target=target, poi_test=0.8)
        case = posed(search().with_epsilon({"bkg_theory": scan.lost_at["bkg_theory"]["exclusion"]}))
        assert infer.cls(0.8, *case).cls == pytest.approx(0.05, rel=0.01)


def test_the_strain_is_that_of_the_fit_without_signal():
    workspace = gvm.Workspace.load(MEASUREMENT).with_epsilon({"rare_cross_section": 0.3, "JET_*": 0.1})
    first, _ = infer.significance(*posed(workspace)).strained
    fit = infer.fit(*posed(workspace.with_parameters(fix={"mu": 0})))
    (term,) = (term for term in fit.terms if term.name == first.name)
    assert (first.pull, first.width**2) == pytest.approx(
        (fit.pulls[fit.labels.index(first.name)], term.unbiased_scale), rel=1e-3
    )


def test_an_unmeasured_systematic_keeps_its_width():
    (term,) = infer.fit(*fault("signal_tail", {"sig_theory": 0.5})).terms
    assert (term.scale, term.unbiased_scale) == pytest.approx((1 / 1.5, 1), abs=1e-3)


def test_a_target_that_does_not_exist_is_refused():
    with pytest.raises(gvm.InputError, match='Did you mean "limit"'):
        infer.sensitivity(*posed(search()), target="limits")
