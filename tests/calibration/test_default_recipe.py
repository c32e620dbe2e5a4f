"""The default recipe away from the exact case."""

import json

import numpy as np
import pytest
from hard_models import hard_workspace
from models import average, example, fault, posed, published
from scipy import optimize, stats

import pyhf_gvm as gvm
from pyhf_gvm.calibration.marginal_ratio import marginal_fitter
from pyhf_gvm.infer.profiling.setup import Method

ONE_SCALE = {"shifts": 1.0, "correlation": 0.5}
A_SCALE_EACH = {"shifts": 1.0, "independent": True}


@pytest.mark.parametrize(
    ("count", "stat", "source"), [(4, 0.3, A_SCALE_EACH), (12, 0.3, A_SCALE_EACH), (10, 1.0, ONE_SCALE)]
)
def test_intervals_cover_and_the_fit_test_rejects(count, stat, source):
    """The targets, less one error of 0.5 points. `conditional` covers 55 / 87% on the twelve."""
    epsilon, rng = 0.6, np.random.default_rng(0)
    observed, model = average([0] * count, stat, {**source, "epsilon": epsilon})
    rho, terms = source.get("correlation", 0), count if "independent" in source else 1
    trials = np.tile(np.array(observed, dtype=float), (2000, 1))
    trials[:, :count] = rng.multivariate_normal(
        np.zeros(count), rho + (1 - rho + stat**2) * np.eye(count), 2000
    )
    trials[:, -terms:] = rng.gamma(1 / (4 * epsilon**2), 4 * epsilon**2, (2000, terms))
    at_truth = np.array([gvm.infer.joint_test(data, model, {"mu": 0}).p_value for data in trials])
    of_fit = np.array([gvm.infer.goodness_of_fit(data, model).p_value for data in trials])
    assert 0.64 < (at_truth > 0.3173).mean() < 0.72
    assert 0.93 < (at_truth > 0.05).mean() < 0.965
    assert 0.03 < (of_fit < 0.05).mean() < 0.065


@pytest.mark.parametrize("sources", [1, 6], ids=["more bins", "more parameters"])
def test_the_marginal_likelihood_is_the_integral(sources):
    values, epsilon, rng = np.array([0.4, -1.1, 2.0, 0.7, 1.5, -0.2, 3.1]), 0.15, np.random.default_rng(1)
    shifts, rho = rng.uniform(0.3, 1, (sources, 7)), 1 if sources == 1 else 0.5
    parts = [np.outer(each, each) * (rho + (1 - rho) * np.eye(7)) for each in shifts]

    def twice_nll(log_scales):
        covariance, shape = (
            0.25 * np.eye(7) + np.tensordot(np.exp(log_scales), parts, 1),
            1 / (4 * epsilon**2),
        )
        density = stats.multivariate_normal.logpdf(values, cov=covariance)
        return -2 * (density + stats.gamma.logpdf(1, shape, scale=np.exp(log_scales) / shape).sum())

    listed = [{"shifts": each.tolist(), "correlation": rho, "epsilon": epsilon} for each in shifts]
    fitter = Method.of().set_up(*average(values, 0.5, *listed)).fitter
    problem, fit = fitter.problem.holding(fitter.floating_index(), 0.0), marginal_fitter(fitter.likelihood)
    height = fit.run(problem, fitter.minimise(problem, fitter.start).x) + fit.log_volume(np.ones(sources))
    log_scales, ones = np.log(fit.scales()), np.zeros(sources)
    assert log_scales == pytest.approx(optimize.minimize(twice_nll, ones).x, abs=0.01)
    chi_square = values @ np.linalg.solve(0.25 * np.eye(7) + sum(parts), values)
    assert height == pytest.approx(twice_nll(log_scales) - twice_nll(ones) + chi_square, abs=1e-6)


def test_it_widens_as_bartletts_factor_does_at_a_small_epsilon():
    sources = [{**A_SCALE_EACH, "epsilon": 0.03}, {**ONE_SCALE, "epsilon": 0.03}]
    data, model = average([0.1, -0.1, 0.05, 0.0], 0.5, *sources)
    default, first_order = (gvm.infer.fit(data, model, bartlett=each) for each in ("adjusted", "conditional"))
    assert default.bartlett_factor - 1 == pytest.approx(first_order.bartlett_factor - 1, rel=0.02)
    assert default.uncertainty == pytest.approx(first_order.uncertainty, rel=1e-4)


@pytest.mark.parametrize("epsilon", [1e-30, 1e-6, 1e-3])
def test_a_tiny_epsilon_changes_nothing(epsilon):
    def numbers(posed):
        observed, expected = gvm.infer.upper_limit(*posed)
        tests = gvm.infer.goodness_of_fit(*posed).p_value, gvm.infer.significance(*posed).observed
        return [observed, *expected, *tests, *gvm.infer.interval(*posed).pieces[0]]

    assert numbers(example(epsilon)) == pytest.approx(numbers(example()), rel=3e-4)


def test_a_call_repeats_exactly():
    first, second = (gvm.infer.upper_limit(*example(0.6)) for _ in range(2))
    assert first == second


def test_a_large_epsilon_is_doubted():
    assert not gvm.infer.interval(*fault("signal_tail", {"sig_theory": 0.71})).doubts
    assert "sig_theory" in gvm.infer.interval(*fault("signal_tail", {"sig_theory": 1.0})).doubts[0]


def test_the_monojet_likelihood_agrees_with_toys(shared_data):
    inputs = json.loads((shared_data / "simplified" / "cms_monojet_66.json").read_text())
    data, model = posed(gvm.Workspace.simplified(**inputs).with_epsilon({"bkg_model": 0.3}))
    assert gvm.infer.goodness_of_fit(data, model).p_value == pytest.approx(0.35, abs=0.03)
    assert gvm.infer.cls(0.55, data, model).cls == pytest.approx(0.04, abs=0.006)


def test_cls_has_no_step_where_a_signal_systematic_enters_its_tail(shared_data):
    data, model = published(shared_data, "atlas_1lbb", {"SigXSec": 0.71})
    heights = stats.norm.isf(gvm.infer.cls_scan(np.linspace(1.4, 2.4, 51), data, model).observed / 2)
    assert -0.01 < np.diff(heights).min() < np.diff(heights).max() < 0.04


def test_a_limit_has_no_step_in_epsilon():
    limits = [
        gvm.infer.upper_limit(*fault("signal_tail", {"*": each})) for each in np.linspace(0.01, 0.71, 71)
    ]
    assert (
        np.abs(np.diff(np.log([[each.observed, each.expected[2]] for each in limits]), axis=0)).max() < 0.025
    )


def test_the_band_of_a_heavy_tailed_signal_is_that_of_the_observed_limit():
    """The quantiles of the observed limit on 500 sets of data without signal."""
    limit = gvm.infer.upper_limit(*fault("signal_tail", {"sig_theory": 0.71}))
    assert limit.expected == pytest.approx([0.93, 1.29, 1.82, 2.64, 3.65], rel=0.04)


@pytest.mark.parametrize("epsilon", [0.2, 0.4, 0.71])
def test_the_band_of_an_uncertain_background_is_that_of_the_observed_limit(epsilon):
    """In a linear model the limit depends only on the measured value, so its quantiles need no toys."""
    source = {"shifts": 1.0, "epsilon": epsilon}
    values = stats.norm.ppf((np.arange(200) + 0.5) / 200) * np.hypot(1, 0.7)
    data, model = average([0.0], 0.7, source)
    observed = [gvm.infer.upper_limit([value, *data[1:]], model).observed for value in values]
    quantiles = np.quantile(observed, stats.norm.cdf([-2, -1, 0, 1, 2]))
    assert gvm.infer.upper_limit(data, model).expected == pytest.approx(quantiles, rel=0.07)


def test_the_expected_limit_of_a_measurement_grows_steadily_with_epsilon(shared_data):
    """Its data are 80σ from no signal, and each ε would fake the signal in another way."""
    posed_at = [
        published(shared_data, "atlas_ttbar_ljets", each)
        for each in (None, {"*": 0.02}, {"*": 0.3}, {"*": 0.5})
    ]
    medians = np.array([gvm.infer.upper_limit(*each).expected[2] for each in posed_at])
    assert (np.diff(medians) > -1e-6).all()
    assert medians[-1] < 1.1 * medians[0]


def test_a_free_factor_at_its_bound_does_not_make_the_ratio_erratic():
    """Two such factors could absorb the signal, if they could be negative."""
    data, model = posed(gvm.Workspace(hard_workspace(11)).with_epsilon({"*": 0.71}))
    scan = gvm.infer.likelihood_scan(data, model, {"mu": np.linspace(1600, 1700, 21)})
    assert np.ptp(scan.corrected) < 0.05


@pytest.mark.parametrize(
    ("count", "epsilon", "is_doubted"), [(10, 0.5, True), (9, 0.5, False), (10, 0.4, False)]
)
def test_the_band_of_many_heavy_tails_is_doubted(count, epsilon, is_doubted):
    limit = gvm.infer.upper_limit(*average([0] * count, 1.0, {**A_SCALE_EACH, "epsilon": epsilon}))
    assert any("outer edges" in doubt for doubt in limit.doubts) == is_doubted


@pytest.mark.parametrize("epsilon", [0.4, 0.5, 0.71])
def test_the_band_of_nearly_empty_bins_stays_near_that_without_epsilon(shared_data, epsilon):
    """A tenth of an event cannot fall by 1σ. The systematics are far smaller than the Poisson errors."""
    quoted, uncertain = (
        gvm.infer.upper_limit(*published(shared_data, "atlas_displaced_leptons", each)).expected
        for each in (None, {"*": epsilon})
    )
    assert uncertain == pytest.approx(quoted, rel=0.04)


def test_a_heavy_tailed_signal_never_improves_the_weak_side_of_the_band():
    quoted = np.array(gvm.infer.upper_limit(*fault("signal_tail_wide")).expected[3:])
    for epsilon in (0.2, 0.3, 0.4, 0.5, 0.6):
        limit = gvm.infer.upper_limit(*fault("signal_tail_wide", {"sig_theory": epsilon}))
        assert (limit.expected[3:] > 0.995 * quoted).all()
