"""Where the curvature means nothing, errors and covariances follow the profile likelihood."""

import numpy as np
import pytest
from models import counting, example, fault, hard, hard_spec, posed, published

import pyhf_gvm as gvm


def reach(data, model, name):
    """From the best fit to the far end of the one-sigma interval."""
    found = gvm.infer.interval(data, model, parameter=name)
    return max(found.pieces[-1][1] - found.value, found.value - found.pieces[0][0])


def yield_errors(fit, model):
    """By linear propagation, on pyhf's own yields."""
    steps = 1e-6 * np.eye(len(fit.bestfit))
    slopes = np.array([model.expected_actualdata(fit.bestfit + step) for step in steps])
    slopes = (slopes - model.expected_actualdata(fit.bestfit)) / 1e-6 * fit.uncertainty[:, None]
    return np.sqrt(np.einsum("ib,ij,jb->b", slopes, fit.corr_mat, slopes))


def test_without_background_the_error_is_where_the_likelihood_has_risen_by_one():
    assert gvm.infer.fit(*fault("zero_background")).uncertainty == pytest.approx([1 / 6], rel=1e-3)


def test_a_deficit_leaves_less_room_than_the_curvature_says():
    posed_ = counting(1, 100, 70)
    (error,) = gvm.infer.fit(*posed_).uncertainty
    assert 2 * (error - 70 * np.log1p(error / 100)) == pytest.approx(1, rel=1e-3)


def test_an_empty_bin_at_zero_yield_holds_the_signal():
    data, model = fault("negative_poi_empty_bin")
    fit = gvm.infer.fit(data, model)
    assert fit.uncertainty[model.config.poi_index] == pytest.approx(0.38, abs=0.03)
    assert yield_errors(fit, model)[0] < 0.6
    data, model = posed(hard("negative_poi_negative_yield"))
    assert gvm.infer.fit(data, model).uncertainty[0] == pytest.approx(reach(data, model, "k_sig"), rel=1e-3)


def test_a_flat_direction_ends_where_a_factor_reaches_zero():
    spec = hard_spec("build_loses_lumi")
    spec["channels"][0]["samples"][1]["modifiers"] = [{"name": "k_bkg", "type": "normfactor", "data": None}]
    data, model = posed(gvm.Workspace(spec))
    fit = gvm.infer.fit(data, model)
    errors = dict(zip(fit.labels, fit.uncertainty, strict=True))
    assert errors["lumi"] == pytest.approx(0.02, rel=0.02)
    for name in ("k_bkg", "k_sig"):
        assert 0.6 < errors[name] / reach(data, model, name) < 1.5
    assert 0.9 < yield_errors(fit, model)[0] / np.sqrt(data[0]) < 1.5
    assert "do not determine k_bkg, k_sig" in fit.doubts[0]


def test_a_direction_that_nothing_ends_has_an_infinite_error():
    spec = hard_spec("toy_cls_nan")
    spec["channels"][0]["samples"][0]["modifiers"].append(
        {"name": "k_too", "type": "normfactor", "data": None}
    )
    spec["observations"][0]["data"] = [15]
    fit = gvm.infer.fit(*posed(gvm.Workspace(spec)))
    assert np.isinf(fit.uncertainty[fit.prefit_width == 0]).all()


@pytest.mark.parametrize("epsilon", [None, {"*": 0.5}])
def test_atlas_ttz_has_a_factor_at_its_bound(shared_data, epsilon):
    data, model = published(shared_data, "atlas_ttz_3l", epsilon)
    fit = gvm.infer.fit(data, model)
    for name in ("mu_WZ", "mu_ZZ", "mu_XS_ttZ"):
        assert fit.uncertainty[fit.labels.index(name)] == pytest.approx(reach(data, model, name), rel=0.2)
    assert (yield_errors(gvm.infer.fit(data, model, bartlett="none"), model) < 2 * np.sqrt(data[:3])).all()
    assert np.linalg.eigvalsh(fit.corr_mat)[0] > -1e-9
    impacts = gvm.infer.impacts(data, model, top=3)
    assert (
        max(abs(impacts.parameters[0].postfit_up), abs(impacts.parameters[0].postfit_down))
        < impacts.uncertainty
    )


def test_a_result_does_not_change_when_its_data_are_reused():
    data, model = example(0.3)
    expected, array = gvm.infer.fit(data, model).uncertainty, np.array(data)
    result = gvm.infer.fit(array, model)
    array[:4] *= 9
    assert result.uncertainty == pytest.approx(expected)
