import numpy as np
import pytest
from command_line import signal_workspace

import pyhf_gvm as gvm

cabinetry = pytest.importorskip("cabinetry")

COVARIANCE = np.array([[16.0, 6.0, -1.0], [6.0, 9.0, 1.0], [-1.0, 1.0, 4.0]])
FIRST, SECOND = np.array([5.0, 3.0, 1.0]), np.array([2.0, -2.0, 2.0])
NOMINAL = np.array([100.0, 50.0, 20.0])


def linear_workspace():
    """Yields that are linear in every parameter, so that their covariance has a closed form."""
    shapes = [
        {
            "name": name,
            "type": "histosys",
            "data": {"hi_data": list(NOMINAL + by), "lo_data": list(NOMINAL - by)},
        }
        for name, by in (("first", FIRST), ("second", SECOND))
    ]
    signal = {
        "name": "signal",
        "data": [1, 5, 10],
        "modifiers": [{"name": "mu", "type": "normfactor", "data": None}],
    }
    background = {"name": "background", "data": list(NOMINAL), "modifiers": shapes}
    spec = {
        "channels": [{"name": "SR", "samples": [background, signal]}],
        "observations": [{"name": "SR", "data": [108, 52, 33]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    correlated = gvm.Workspace(spec).with_correlation("pair", ["first", "second"], 0.6, epsilon=0.2)
    return correlated.with_covariance("model", COVARIANCE, channels=["SR"], sample="background", epsilon=0.3)


def test_the_prefit_prediction_has_the_nominal_yields_and_the_whole_covariance():
    workspace = linear_workspace()
    model = workspace.model()
    prediction = gvm.to_cabinetry.prediction(model)
    responses = np.array([FIRST, SECOND])
    total = COVARIANCE + responses.T @ [[1, 0.6], [0.6, 1]] @ responses
    np.testing.assert_allclose(prediction.model_yields[0], [NOMINAL, [1, 5, 10]])
    np.testing.assert_allclose(prediction.total_stdev_model_bins[0][-1], np.sqrt(np.diag(total)))
    tables = cabinetry.tabulate.yields(prediction, workspace.data(model), per_channel=True, save_tables=False)
    *_, predicted, observed = tables["yields_per_channel"]
    assert (predicted["SR"], observed["SR"]) == (f"186.00 ± {total.sum() ** 0.5:.2f}", "193.00")


def test_on_a_plain_model_predictions_are_cabinetrys_own():
    spec = signal_workspace()
    spec["channels"][0]["samples"][0]["modifiers"].append({"name": "mc", "type": "shapesys", "data": [20.0]})
    # Near a bound, Minuit's change of variables distorts its errors.
    spec["measurements"][0]["config"]["parameters"] = [{"name": "mu", "bounds": [[-10, 10]]}]
    model, data = cabinetry.model_utils.model_and_data(spec)
    ours, theirs = gvm.to_cabinetry.prediction(model), cabinetry.model_utils.prediction(model)
    np.testing.assert_allclose(ours.total_stdev_model_channels, theirs.total_stdev_model_channels)
    ours = gvm.to_cabinetry.prediction(model, gvm.infer.fit(data, model))
    theirs = cabinetry.model_utils.prediction(
        model, fit_results=cabinetry.fit.fit(model, data, tolerance=1e-5)
    )
    assert ours.label == theirs.label
    np.testing.assert_allclose(ours.model_yields[1], theirs.model_yields[1], rtol=5e-3)
    np.testing.assert_allclose(ours.total_stdev_model_channels, theirs.total_stdev_model_channels, rtol=2e-2)


def test_cabinetrys_own_fit_of_our_model_is_our_uncorrected_fit():
    workspace = linear_workspace()
    model = workspace.model()
    data = workspace.data(model)
    ours = gvm.infer.fit(data, model, bartlett="none")
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (-10, 10)  # near a bound, Minuit distorts its errors
    theirs = cabinetry.fit.fit(model, data, par_bounds=bounds, tolerance=1e-5)
    assert theirs.labels == ours.labels
    assert theirs.best_twice_nll == pytest.approx(ours.twice_nll, abs=1e-5)
    np.testing.assert_allclose(theirs.bestfit, ours.bestfit, atol=2e-3)
    np.testing.assert_allclose(theirs.uncertainty, ours.uncertainty, rtol=1e-2)


def test_cabinetrys_plots_take_our_results():
    workspace, adapt = linear_workspace(), gvm.to_cabinetry
    model = workspace.model()
    data = workspace.data(model)
    fit, interval = gvm.infer.fit(data, model), gvm.infer.interval(data, model)
    results = adapt.fit_results(fit, intervals=[interval])
    assert fit.bestfit[model.config.poi_index] + results.minos_uncertainty["mu"][1] == pytest.approx(
        interval.pieces[0][1]
    )
    scan = adapt.scan_results(gvm.infer.likelihood_scan(data, model, {"mu": interval.pieces[0]}), fit)
    np.testing.assert_allclose(scan.delta_nlls, 1, atol=2e-3)
    limit = adapt.limit_results(
        gvm.infer.upper_limit(data, model), gvm.infer.cls_scan([0, 2, 4, 6], data, model)
    )
    assert limit.confidence_level == 0.95
    significance = gvm.infer.significance(data, model)
    assert adapt.significance_results(significance).observed_significance == significance.observed
    visualize = cabinetry.visualize
    figures = [
        visualize.pulls(results, save_figure=False),
        visualize.correlation_matrix(results, save_figure=False),
        visualize.ranking(adapt.ranking_results(gvm.infer.impacts(data, model)), save_figure=False),
        visualize.scan(scan, save_figure=False),
        visualize.limit(limit, save_figure=False),
        visualize.data_mc(adapt.prediction(model, fit), data, save_figure=False)[0]["figure"],
    ]
    assert all(figure.axes for figure in figures)
    assert "model[2]" in [label.get_text() for label in figures[2].axes[0].get_yticklabels()]
