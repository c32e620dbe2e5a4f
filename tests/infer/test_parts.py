"""Several parameters of interest, and signal regions one by one."""

import copy
import json

import numpy as np
import pyhf
import pytest
from models import EXAMPLE, MEASUREMENT, counting, posed
from scipy.stats import chi2

import pyhf_gvm as gvm

infer = gvm.infer


def test_intervals_are_each_parameters_own_with_the_fits_correlation():
    data, model = posed(gvm.Workspace.load(MEASUREMENT).with_epsilon({"*": 0.4}))
    result, fit = infer.intervals(data, model, ["mu", "top_*"], 0.9), infer.fit(data, model)
    names = [each.parameter for each in result.intervals]
    assert names == ["mu", "top_norm", "top_modelling"]
    for name in names:
        assert result[name].pieces[0] == pytest.approx(
            infer.interval(data, model, 0.9, parameter=name).pieces[0], rel=1e-3
        )
    places = [fit.labels.index(name) for name in names]
    assert result.correlation == pytest.approx(fit.corr_mat[np.ix_(places, places)], abs=1e-3)


def test_a_split_is_stock_pyhfs_likelihood_ratio():
    workspace = gvm.Workspace.load(MEASUREMENT)
    result = infer.split_poi(*posed(workspace))
    assert result.channels == {"mu_SR_electron": ("SR_electron",), "mu_SR_muon": ("SR_muon", "CR")}
    (apart, lower), (_, higher) = (
        pyhf.infer.mle.fit(*posed(each.to_pyhf()), return_fitted_val=True)
        for each in (workspace.with_split_poi(), workspace)
    )
    labels = workspace.with_split_poi().model().config.par_names
    assert [each.value for each in result.intervals] == pytest.approx(
        [apart[labels.index(n)] for n in result.channels], abs=5e-3
    )
    assert result.compatibility.p_value == pytest.approx(chi2.sf(higher - lower, 1), abs=2e-3)


@pytest.mark.parametrize("second", [130, 190])
def test_with_epsilon_two_channels_agree_as_well_as_their_common_fit_is_good(second):
    """With a bin each, the split model is the saturated one."""
    spec = {
        "channels": [
            {
                "name": name,
                "samples": [
                    {
                        "name": "signal",
                        "data": [1e5],
                        "modifiers": [
                            {"name": "mu", "type": "normfactor", "data": None},
                            {
                                "name": name,
                                "type": "histosys",
                                "data": {"hi_data": [1e5 + 900], "lo_data": [1e5 - 900]},
                            },
                        ],
                    }
                ],
            }
            for name in "ab"
        ],
        "observations": [{"name": "a", "data": [1e5]}, {"name": "b", "data": [1e5 + 20 * second]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    case = posed(gvm.Workspace(spec).with_epsilon({"*": 0.3}))
    test, fit = infer.split_poi(*case).compatibility, infer.goodness_of_fit(*case)
    assert (test.raw_statistic, test.ndof) == (pytest.approx(fit.raw_statistic, abs=1e-4), 1)
    assert test.statistic**0.5 == pytest.approx(fit.statistic**0.5, abs=0.05)
    assert test.statistic < 0.95 * test.raw_statistic


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"all": "*"}, "nothing to split"),
        ({"a": "SR*", "b": "*muon"}, 'is in group "a" too'),
        ({"a": "SRX"}, "matches no channel"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(groups, message):
    with pytest.raises(gvm.InputError, match=message):
        infer.split_poi(*posed(gvm.Workspace.load(MEASUREMENT)), groups)


def test_a_region_is_the_workspace_that_one_would_write_by_hand():
    background = gvm.Workspace.load(EXAMPLE.parent / "pipeline" / "BkgOnly.json").prune(
        modifiers=["staterror_SR"]
    )
    for name, bins in (("SR", [0, 1, 2]), ("SR[1]", [1])):
        spec = copy.deepcopy(dict(background))
        (sample,), observed = spec["channels"][1]["samples"], spec["observations"][1]
        for holder, key in [(sample, "data"), (observed, "data")] + [
            (m["data"], k) for m in sample["modifiers"] for k in m["data"] or ()
        ]:
            holder[key] = [sum(holder[key][i] for i in bins)]
        factor = {"name": "mu", "type": "normfactor", "data": None}
        spec["channels"][1]["samples"].append({"name": "any", "data": [1], "modifiers": [factor]})
        by_hand = posed(gvm.Workspace(spec).with_epsilon({"bkg_theory": 0.5}))
        (region,) = infer.region_limits(
            *posed(background.with_epsilon({"bkg_theory": 0.5})), name, luminosity=140
        ).regions
        limit = infer.upper_limit(*by_hand)
        assert [region.events, *region.expected_events] == pytest.approx(
            [limit.observed, *limit.expected], rel=2e-3
        )
        assert region.p_value == pytest.approx(infer.significance(*by_hand).p_value, rel=1e-3)
        assert (region.observed, region.cross_section) == (observed["data"][0], region.events / 140)


def test_no_events_exclude_three_with_toys():
    data, model = counting(5.0, 0.5, 0)
    (region,) = infer.region_limits(data, model, "*", calctype="toybased", seed=1).regions
    assert (region.events, region.background, region.p_value) == pytest.approx(
        (-np.log(0.05), 0.5, 0.5), rel=0.04
    )


def test_a_regions_background_is_the_prediction_from_the_control_regions(shared_data):
    workspace = gvm.Workspace.load(shared_data / "workspaces" / "atlas_1lbb.json")
    result = infer.region_limits(*posed(workspace))
    assert not [name for name in result.control if name.startswith("SR")]
    background = json.loads(json.dumps(workspace))
    for channel in background["channels"]:
        channel["samples"] = [each for each in channel["samples"] if "mu_SIG" not in str(each["modifiers"])]
    predicted = infer.yields(*posed(gvm.Workspace(background).with_mask("SR*"))).channels
    for region in result.regions:
        expected = predicted[region.name].total.sum(), predicted[region.name].summed_uncertainty
        assert (region.background, region.background_uncertainty) == pytest.approx(expected, rel=1e-3)
