import pickle

import numpy as np
import pytest
from models import ATLAS, MEASUREMENT, average, posed, published
from scipy.optimize import approx_fprime

import pyhf_gvm as gvm


def errors_of(result):
    return np.concatenate([each.uncertainty for each in result.channels.values()])


@pytest.mark.parametrize("prefit", [True, False])
@pytest.mark.parametrize("name", ["atlas_1lbb", "atlas_3l_erjr", "atlas_sbottom_regionA", "atlas_ttz_3l"])
def test_yields_and_their_errors_are_cabinetrys(name, prefit, shared_data):
    cabinetry = pytest.importorskip("cabinetry")
    data, model = published(shared_data, name)
    fit = None if prefit else gvm.to_cabinetry.fit_results(gvm.infer.fit(data, model))
    theirs = cabinetry.model_utils.prediction(model, fit_results=fit)
    result = gvm.infer.yields(data, model, prefit=prefit, propagation="shifts")
    for place, ours in enumerate(result.channels.values()):
        rows = [model.config.samples.index(sample) for sample in ours.samples]
        by_bin, summed = (
            np.array(theirs.total_stdev_model_bins[place]),
            np.array(theirs.total_stdev_model_channels[place]),
        )
        assert np.array([*ours.samples.values()]) == pytest.approx(np.array(theirs.model_yields[place])[rows])
        errors = np.array([*ours.sample_uncertainties.values(), ours.uncertainty])
        assert errors == pytest.approx(by_bin[[*rows, -1]], rel=1e-3, abs=1e-6)
        errors = [*ours.summed_sample_uncertainties.values(), ours.summed_uncertainty]
        assert errors == pytest.approx(summed[[*rows, -1]], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("epsilon", [0, 0.5])
@pytest.mark.parametrize("name", ATLAS)
def test_no_fitted_bin_is_known_much_worse_than_its_count_says(name, epsilon, shared_data):
    result = gvm.infer.yields(*published(shared_data, name, {"*": epsilon}))
    counts = np.concatenate([np.maximum(each.total, each.observed) for each in result.channels.values()])
    is_far_from_linear = name == "atlas_stau" or (name == "atlas_compressed_ewkino" and epsilon > 0)
    assert ("overstated" in " ".join(result.doubts)) == is_far_from_linear
    assert (errors_of(result) < (1.5 if epsilon else 1.1) * np.sqrt(counts + 1)).all() != is_far_from_linear


def test_a_yield_that_its_count_fixes_has_that_counts_error_whatever_epsilon():
    workspace = gvm.Workspace.load(MEASUREMENT).with_mask("SR*").with_parameters(fix="mu")
    plain, uncertain = (gvm.infer.yields(*posed(workspace.with_epsilon({"*": each}))) for each in (0, 0.7))
    for result in (plain, uncertain):
        assert result.channels["CR"].uncertainty == pytest.approx([668**0.5], rel=2e-3)
        assert np.isnan(result.channels["SR_muon"].observed).all()
    assert (uncertain.channels["SR_muon"].uncertainty > plain.channels["SR_muon"].uncertainty).all()
    assert gvm.infer.yields(*posed(workspace), unblind="*muon").channels["SR_muon"].observed[0] == 127


def test_the_covariance_is_the_propagated_one():
    data, model = posed(gvm.Workspace.load(MEASUREMENT).with_correlation("detector", ["btag", "lumi"], 0.6))
    fit, result = gvm.infer.fit(data, model), gvm.infer.yields(data, model, propagation="derivatives")
    slopes = approx_fprime(fit.bestfit, model.expected_actualdata, 1e-7) * fit.uncertainty
    assert pickle.loads(pickle.dumps(result)).covariance == pytest.approx(
        slopes @ fit.corr_mat @ slopes.T, rel=1e-3
    )
    start, correlation = np.array(model.config.suggested_init()), np.eye(len(fit.labels))
    pair = [fit.labels.index(name) for name in ("btag", "lumi")]
    correlation[pair, pair[::-1]] = 0.6
    slopes = approx_fprime(start, model.expected_actualdata, 1e-7) * fit.prefit_width
    prefit = gvm.infer.yields(data, model, prefit=True, propagation="derivatives")
    assert prefit.covariance == pytest.approx(slopes @ correlation @ slopes.T, rel=1e-3)


@pytest.mark.parametrize("bartlett", ["adjusted", "conditional"])
def test_a_gaussian_channels_prediction_has_the_error_of_the_average(bartlett):
    data, model = average([1.0, 2.5, 1.7], 0.5, {"shifts": 0.8, "epsilon": 1e-9}, {"shifts": 0.0})
    (channel,) = gvm.infer.yields(data, model, bartlett=bartlett).channels.values()
    assert channel.samples["mu"] == pytest.approx([5.2 / 3] * 3)
    assert channel.sample_uncertainties["mu"] == pytest.approx([(0.89 / 3) ** 0.5] * 3)
    assert (channel.observed_uncertainty.tolist(), channel.labels) == ([0.5] * 3, ("m0", "m1", "m2"))
    data, model = average([1.0, 2.5, 1.7], 0.5, {"shifts": 0.8, "epsilon": 0.5})
    (channel,) = gvm.infer.yields(data, model, bartlett=bartlett).channels.values()
    error = gvm.infer.fit(data, model, bartlett=bartlett).uncertainty[model.config.poi_index]
    assert channel.sample_uncertainties["mu"] == pytest.approx([error] * 3, rel=0.03)
