"""Asimov data, masks, and parameters by name."""

import re

import numpy as np
import pyhf
import pytest
from models import ATLAS, EXAMPLE, MEASUREMENT, posed, published
from random_workspaces import random_workspace
from scipy.stats import poisson

import pyhf_gvm as gvm


@pytest.fixture(scope="module")
def workspace():
    return gvm.Workspace.load(MEASUREMENT)


def by_name(fit):
    return dict(zip(fit.labels, zip(fit.bestfit, fit.uncertainty, strict=True), strict=True))


@pytest.mark.parametrize("name", ATLAS)
def test_asimov_data_are_cabinetrys(name, shared_data):
    cabinetry = pytest.importorskip("cabinetry")
    data, model = published(shared_data, name)
    expected = cabinetry.model_utils.asimov_data(model, poi_value=0.5)
    assert gvm.infer.asimov_data(model, 0.5) == pytest.approx(expected, rel=1e-9)
    fit = gvm.infer.fit(data, model)
    expected = cabinetry.model_utils.asimov_data(model, fit_results=gvm.to_cabinetry.fit_results(fit))
    assert gvm.infer.asimov_data(model, fit=fit) == pytest.approx(expected, rel=1e-9)


def test_asimov_v_restores_the_missing_scatter():
    """Each of n equal measurements with its own scale has 1 − A = (1 − 1/n) σ²/(σ² + stat²)."""
    sources = [{"name": "stat", "shifts": [0.5] * 4}, {"name": "own", "shifts": [1] * 4, "epsilon": 0.5}]
    sources[1]["independent"] = True
    measurements = [{"name": name, "value": value} for name, value in zip("abcd", (1, 2, 4, 8), strict=True)]
    combination = gvm.Combination({"measurements": measurements, "sources": sources})
    model = combination.to_workspace().model()
    for data in (gvm.infer.asimov_data(model, 3.0), combination.with_asimov(3.0).compiled()[1]):
        assert data == pytest.approx([3] * 4 + [0] * 4 + [1 + 0.5 * 0.75 / 1.25] * 4)


def test_an_asimov_workspace_has_the_right_v_for_any_later_epsilon(workspace, tmp_path):
    workspace.with_asimov(0.5).save(tmp_path / "blind.json")
    blind, errors = gvm.Workspace.load(tmp_path / "blind.json"), []
    for epsilon in (0, 0.3, 0.6):
        data, model = posed(blind.with_epsilon({"*": epsilon}))
        assert data == pytest.approx(gvm.infer.asimov_data(model, 0.5), rel=1e-4)
        errors.append(gvm.infer.interval(data, model).half_width)
    assert errors == sorted(errors)
    scan = gvm.infer.epsilon_scan(blind, "*", [0, 0.3, 0.6], together=True)
    assert [point.interval.half_width for point in scan.curves["all"]] == pytest.approx(errors, rel=1e-3)
    for row in gvm.infer.sensitivity(*posed(blind), epsilon=0.6, target="interval", top=None).rows:
        alone = gvm.infer.interval(*posed(blind.with_epsilon({row.name: 0.6})))
        assert row.uncertainty == pytest.approx(alone.half_width, rel=1e-3)


def test_asimov_data_from_a_fit_give_that_fit_back(workspace):
    control = gvm.infer.fit(*posed(workspace.with_mask("SR*").with_parameters(fix={"mu": 0})))
    again = gvm.infer.fit(*posed(workspace.with_asimov(2.0, fit=control)))
    assert again.bestfit == pytest.approx(
        np.where(np.array(control.labels) == "mu", 2, control.bestfit), abs=1e-3
    )
    assert by_name(again)["top_norm"][0] == pytest.approx((668 - 14) / 620, abs=1e-3)


def test_an_injected_signal_adds_to_the_counts(workspace):
    assert workspace.with_injected(2.0).observations["SR_muon"] == pytest.approx([149, 139, 118, 71])
    with pytest.raises(gvm.InputError, match="cannot be -1, outside its bounds"):
        workspace.with_asimov(-1.0)


@pytest.mark.parametrize("epsilon", [0, 0.5])
@pytest.mark.parametrize(("name", "pattern"), [("atlas_1lbb", "SR[LM]"), ("atlas_sbottom_regionA", "VRt")])
def test_a_masked_fit_is_the_fit_to_the_pruned_workspace(name, pattern, epsilon, shared_data):
    whole = gvm.Workspace.load(shared_data / "workspaces" / f"{name}.json").with_epsilon({"*": epsilon})
    channels = [each for each in whole.channels if re.match(pattern, each)]
    masked, pruned = posed(whole.with_mask(channels)), posed(whole.prune(channels=channels))
    fitted = by_name(gvm.infer.fit(*masked))
    for label, expected in by_name(gvm.infer.fit(*pruned)).items():
        assert fitted[label] == pytest.approx(expected, abs=5e-3)
    assert gvm.infer.cls(1, *masked).cls == pytest.approx(gvm.infer.cls(1, *pruned).cls, rel=1e-3)
    tests = [gvm.infer.goodness_of_fit(*case) for case in (masked, pruned)]
    assert (tests[0].ndof, tests[0].p_value) == pytest.approx((tests[1].ndof, tests[1].p_value), rel=1e-3)


@pytest.mark.parametrize("seed", range(25))
def test_masked_bins_drop_out_of_both_likelihoods(seed):
    rng, whole = np.random.default_rng(seed), gvm.Workspace(random_workspace(np.random.default_rng(seed)))
    bins = [f"{name}[{i}]" for name in whole.channels for i in range(whole.channel_nbins[name])]
    is_masked = rng.permutation(len(bins)) < len(bins) // 2
    data, model = posed(whole.with_mask(np.array(bins)[is_masked].tolist()))
    x = np.array(model.config.suggested_init()) + 0.05 * rng.random(model.config.npars)
    changed = np.array(data)
    changed[: len(bins)][is_masked] += 7
    at_x = gvm.infer.fit(changed, model, x, fixed_params=[True] * len(x))
    assert at_x.twice_nll == pytest.approx(-2 * model.logpdf(x, data)[0], rel=1e-9)
    assert model.expected_actualdata(x) == pytest.approx(whole.model().expected_actualdata(x))


def test_a_mask_takes_the_poisson_terms_of_its_bins_away(workspace):
    data, model = posed(workspace.with_mask(["SR_muon", "SR_electron[1]"]))
    stock, x = pyhf.Workspace(dict(workspace)).model(), model.config.suggested_init()
    counts, rates = np.array(data)[[2, 5, 6, 7, 8]], stock.expected_actualdata(x)[[2, 5, 6, 7, 8]]
    assert model.logpdf(x, data) == pytest.approx(stock.logpdf(x, data) - poisson.logpmf(counts, rates).sum())


def test_a_mask_follows_its_channels_and_stock_pyhf_refuses_it(workspace):
    masked = workspace.with_mask(["SR_muon", "SR_electron[1]"])
    edited = masked.rename(channels={"SR_electron": "e"}).prune(channels=["SR_muon"])
    assert edited["gvm"] == {"masked": ["e[1]"]}
    with pytest.raises(gvm.InputError, match="would lose the mask on"):
        masked.to_pyhf()
    with pytest.raises(gvm.InputError, match="every bin is masked"):
        workspace.with_mask("*")
    with pytest.raises(gvm.InputError, match=r'"SR_muom" matches no channel or bin\. Did you mean "SR_muon"'):
        workspace.with_mask("SR_muom")


def test_a_signal_that_is_all_masked_is_held_and_cannot_be_tested():
    data, model = posed(gvm.Workspace.load(EXAMPLE).with_mask("SR"))
    assert gvm.infer.fit(data, model).doubts == [
        "The mask hides nearly all the signal, so mu is held at 0. For another value, fix it there."
    ]
    with pytest.raises(gvm.InputError, match='"mu" acts only on masked bins'):
        gvm.infer.cls(1, data, model)


def test_parameters_by_name_are_pyhfs_arguments(workspace):
    edited = workspace.with_parameters(
        fix={"JET_*": 0.5, "staterror_SR_muon[1]": None}, set={"top_norm": 1.1}, bounds={"mu": (None, 1.0)}
    )
    data, model = posed(workspace)
    labels, start = model.config.par_names, model.config.suggested_init()
    start[labels.index("JET_scale")] = 0.5
    bounds = [(-10, 1) if label == "mu" else (-10, 10) for label in labels]
    expected = gvm.infer.fit(
        data, model, start, bounds, np.isin(labels, ["JET_scale", "staterror_SR_muon[1]"])
    )
    fit = gvm.infer.fit(*posed(gvm.Workspace(dict(edited))))
    assert fit.bestfit == pytest.approx(expected.bestfit, abs=1e-3)
    assert (fit.at_bound, fit.prefit[labels.index("top_norm")]) == (("mu",), 1.1)
    assert not gvm.infer.fit(*posed(edited.with_parameters(free="*"))).fixed.any()
    settings = {"fix": ["btag"], "bounds": {"mu": [-1, None]}, "mask": "CR"}
    by_hand = workspace.with_parameters(fix="btag", bounds={"mu": (-1, np.inf)}).with_mask("CR")
    assert workspace.with_settings(settings) == by_hand


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"fix": "jet*"}, r'fix: "jet\*" matches no parameter. Did you mean "JET_scale"'),
        ({"set": {"mu": -1}}, r'"mu" cannot be -1, outside its bounds \[0, inf\]'),
        ({"bounds": {"mu": (2, 1)}}, "must run from low to high"),
        ({"set": {"mu": "1"}}, "must be a finite number"),
    ],
)
def test_a_wrong_edit_names_its_cause(workspace, edit, message):
    with pytest.raises(gvm.InputError, match=message):
        workspace.with_parameters(**edit)


def test_a_background_only_workspace_fits_but_has_nothing_to_test():
    data, model = posed(gvm.Workspace.load(EXAMPLE.parent / "pipeline" / "BkgOnly.json").with_mask("SR"))
    assert by_name(gvm.infer.fit(data, model))["bkg_norm"][0] == pytest.approx(402 / 410, abs=1e-4)
    with pytest.raises(gvm.InputError, match="background-only"):
        gvm.infer.upper_limit(data, model)
