import io
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from command_line import (
    AWKWARD_NAMES,
    BACKGROUND,
    PATCHSET,
    SIGNAL,
    awkward_combination,
    awkward_workspace,
    refusal,
    succeeds,
)
from scipy import stats

import pyhf_gvm as gvm
from pyhf_gvm import infer
from pyhf_gvm.results.grids import Grid, GridPoint
from pyhf_gvm.spec.edits import with_epsilon
from pyhf_gvm.spec.workspaces import compile_workspace

matplotlib = pytest.importorskip("matplotlib")
POI = "<i>$mu^$"


@pytest.fixture(scope="module")
def case():
    model, data = compile_workspace(with_epsilon(awkward_workspace(), {"bkg_theory": 0.4, "a&b": 0.2}))
    return data, model


def texts(figure):
    """What is drawn, as plain strings. Mathematics would be broken into single glyphs."""
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(stream, format="svg")
    elements = ElementTree.fromstring(stream.getvalue()).iterfind(".//{*}text")
    return {(element.text or "").removeprefix("\u200b") for element in elements}


def lines(axes, label):
    return [line for line in axes.lines if line.get_label() == label]


def test_pulls_are_in_nominal_widths_beside_the_fitted_widths(case):
    fit = infer.fit(*case)
    figure = gvm.plot.pulls(fit)
    pulls, widths = figure.axes
    rows = {label.get_text(): round(label.get_position()[1]) for label in pulls.get_yticklabels()}
    drawn = pulls.containers[0].lines[0].get_xdata()
    gamma = fit.bestfit[fit.labels.index("staterror_SR[2]")]
    assert drawn[rows["staterror_SR[2]"]] == pytest.approx((gamma - 1) / (1 / 14))
    (term,) = (term for term in fit.terms if term.name == "bkg_theory")
    assert (1 + widths.containers[0][rows["bkg_theory"]].get_width()) ** 2 == pytest.approx(
        term.unbiased_scale
    )
    assert sorted(rows, key=rows.get)[-3:] == sorted(
        (name for name in rows if "staterror" in name), key=rows.get
    )
    assert {*AWKWARD_NAMES, "MC statistics"} <= texts(figure)
    assert "The 4 largest pulls of 11" in texts(gvm.plot.pulls(fit, top=2))
    chosen = texts(gvm.plot.pulls(fit, include=["staterror_SR", "JET*"], exclude="*[1]"))
    assert chosen & set(fit.labels) == {"JET_scale", "staterror_SR[0]", "staterror_SR[2]"}


def test_rankings_and_correlations_keep_names_as_text(case):
    marked = {*AWKWARD_NAMES, f"change of {POI}", "a&b (ε = 0.2)"} - {"a&b"}
    assert marked <= texts(gvm.plot.ranking(infer.impacts(*case)))
    assert set(AWKWARD_NAMES) <= texts(gvm.plot.sensitivity(infer.sensitivity(*case, top=None)))
    assert set(AWKWARD_NAMES) - {"a&b"} <= texts(gvm.plot.breakdown(infer.breakdown(*case)))
    assert {*AWKWARD_NAMES, POI} <= texts(gvm.plot.correlations(infer.fit(*case)))


def test_the_corrected_threshold_meets_the_curve_at_the_ends_of_the_interval(case):
    (ends,) = infer.interval(*case, parameter="bkg_theory").pieces
    (axes,) = gvm.plot.likelihood_scan(infer.likelihood_scan(*case, {"bkg_theory": ends})).axes
    (curve,), (one_sigma, _) = lines(axes, "likelihood ratio"), lines(axes, "corrected threshold")
    np.testing.assert_allclose(curve.get_ydata(), one_sigma.get_ydata(), rtol=2e-3)
    raw = [line.get_ydata()[0] for line in lines(axes, "raw threshold")]
    assert raw == pytest.approx([1, stats.chi2.ppf(0.95, 1)])


def test_contours_and_the_brazil_band_name_their_axes(case):
    plane = infer.likelihood_scan(*case, {POI: None, "$x_1": None}, points=7)
    assert {POI, "$x_1", "corrected", "raw"} <= texts(gvm.plot.likelihood_scan(plane))
    scan = infer.cls_scan([2.0, 0.0, 1.0], *case)
    figure = gvm.plot.brazil(scan)
    assert POI in texts(figure)
    np.testing.assert_array_equal(lines(figure.axes[0], "observed")[0].get_ydata(), scan.observed[[1, 2, 0]])


def test_measurements_and_scans_of_a_combination_keep_names_as_text():
    combination = gvm.Combination(awkward_combination())
    drawn = texts(gvm.plot.measurements(combination.average()))
    assert {*AWKWARD_NAMES, "<i>$m^$ [<u>$^$]", "fitted error", f"10.000 ± {1.89**0.5:.3f}"} <= drawn
    scan = infer.epsilon_scan(combination, ["<b>$_$", "_a&b"], [0, 0.3])
    assert {"<b>$_$", "_a&b"} <= texts(gvm.plot.epsilon_scan(scan))


def test_several_observables_get_panels_and_a_curve_fit_gets_residuals():
    spec = awkward_combination()
    spec["measurements"][0]["observable"] = "other"
    average = gvm.Combination(spec).average()
    assert len(gvm.plot.measurements(average).axes) == 2
    assert len(gvm.plot.measurements(average, observable="other").axes) == 1
    for measurement in spec["measurements"]:
        del measurement["observable"]
    line = gvm.Combination(spec | {"design": {"a": [1] * 6, "b": list(range(6))}}).average()
    assert "measurement − fit [<u>$^$]" in texts(gvm.plot.measurements(line))


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([(1, 0), (2, 0), (3, 0), (4, 0)], {"$m", "failed"}),
        ([(1, 0), (2, 0), (1, 1), (2, 1)], {"$m", "n$", "failed", "observed", "excluded"}),
        ([(1, 1), (2, 2), (3, 3), (4, 4)], {"$m", "n$", "excluded"}),
        ([("a", 0), ("b", 0), ("c", 0), ("d", 0)], {"<b>", "=1+1 (failed)"}),
    ],
)
def test_a_grid_is_drawn_whatever_its_coordinates(places, expected):
    points = [GridPoint(AWKWARD_NAMES[i], places[i], i / 4, (0.0, 0.01, i / 5, 0.7, 1.0)) for i in range(4)]
    points[3] = replace(points[3], observed=None, expected=None, error="no")
    assert expected <= texts(gvm.plot.exclusion(Grid("cls", ("$m", "n$"), tuple(points), 1.0, 0.05, "none")))


@pytest.mark.parametrize(
    ("command", "suffix", "start"),
    [
        (["fit", *SIGNAL], "png", b"\x89PNG"),
        (["interval", *SIGNAL], "pdf", b"%PDF"),
        (["limit", *SIGNAL], "svg", b"<?xml"),
        (["grid", BACKGROUND, PATCHSET, "--limits"], "PNG", b"\x89PNG"),
    ],
)
def test_commands_save_plots(tmp_path, command, suffix, start):
    succeeds(*command, "--plot", tmp_path / f"plot.{suffix}")
    assert (tmp_path / f"plot.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize("command", [["report"], ["fit", "--plot", "pulls.png"]])
def test_without_matplotlib_the_message_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert '".[plot]"' in refusal(*command, *SIGNAL)


def test_plots_do_without_pyplot():
    script = "import sys, pyhf_gvm; pyhf_gvm.plot.pulls; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_limit_and_scan_plots_state_the_result_that_they_show(case):
    limit, interval = infer.upper_limit(*case), infer.interval(*case)
    drawn = texts(gvm.plot.brazil(infer.cls_scan(np.linspace(0, 3, 61), *case)))
    assert f"{POI} < {limit.observed:.2f} ({limit.expected[2]:#.3g} expected) at 95% CL" in drawn
    ((low, high),), value = interval.pieces, interval.value
    drawn = texts(gvm.plot.likelihood_scan(infer.likelihood_scan(*case, points=201)))
    assert f"{POI} = {value:.3f} +{high - value:.3f} −{value - low:.3f}" in drawn


def test_yields_are_stacked_under_the_data_with_their_ratio(case):
    result = infer.yields(*case)
    style = gvm.plot.Style(axes={"SR": {"label": "mass", "unit": "GeV", "edges": [0, 1, 2, 5]}})
    figure, region = gvm.plot.yields(result, channels="SR", style=style), result.channels["SR"]
    upper, lower = figure.axes
    (signal,) = (patch.get_data() for patch in upper.patches if patch.get_label() == "signal")
    assert signal.edges.tolist() == [0, 1, 2, 5]
    assert (signal.baseline, signal.values) == (
        pytest.approx(region.samples["background"]),
        pytest.approx(region.total),
    )
    assert lower.containers[0].lines[0].get_ydata().astype(float) == pytest.approx(
        [124, 54, 17] / region.total
    )
    assert "mass [GeV]" in texts(figure)
    with pytest.raises(gvm.InputError, match="3 bins, so it needs 4 rising edges"):
        gvm.plot.yields(result, style=gvm.plot.Style(axes={"SR": {"edges": [0, 1]}}))


def test_a_style_signs_the_plot_and_leaves_matplotlib_as_it_was(case):
    before = dict(matplotlib.rcParams)
    style = gvm.plot.Style("ATLAS", "<Internal>", labels={"JET_scale": "jet scale", "bkg_theory": r"$\frac$"})
    assert {"ATLAS", "<Internal>", "jet scale", r"$\frac$"} <= texts(
        gvm.plot.pulls(infer.fit(*case), style=style)
    )
    assert dict(matplotlib.rcParams) == before
