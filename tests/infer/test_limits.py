"""Every limit is the last value at which CLs crosses the level."""

import pickle

import numpy as np
import pytest
from models import counting, example, fault
from scipy import optimize, stats

import pyhf_gvm as gvm
from pyhf_gvm.infer.profiling import trace
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.search.minimum import local_minimum

TOYS = {"calctype": "toybased"}


def exact_limit(background, observed):
    def cls(signal):
        return stats.poisson.cdf(observed, background + signal) / stats.poisson.cdf(observed, background)

    return optimize.brentq(lambda signal: cls(signal) - 0.05, 0, 10 * (background + observed + 1))


@pytest.mark.parametrize("epsilon", [0.5, 0.71, 1.0])
def test_each_expected_limit_is_a_crossing_however_far_the_top_one_is(epsilon):
    data, model = fault("signal_tail", {"sig_theory": epsilon})
    limit = gvm.infer.upper_limit(data, model)
    for place, value in enumerate(limit.expected):
        if np.isfinite(value):
            assert gvm.infer.cls(value, data, model).expected[place] == pytest.approx(0.05, rel=5e-3)
            above = gvm.infer.cls_scan(value * np.geomspace(1.01, 30, 60), data, model)
            assert (above.expected[:, place] < 0.05).all()


@pytest.mark.parametrize("epsilon", [0.6, 0.7, 0.8, 0.9, 1.0])
def test_everything_above_a_limit_is_excluded(epsilon):
    data, model = fault("signal_tail_excess", {"sig_theory": epsilon})
    limit = gvm.infer.upper_limit(data, model).observed
    scan = gvm.infer.cls_scan(limit * np.array([1, *np.geomspace(1.005, 100, 200)]), data, model)
    assert scan.observed[0] == pytest.approx(0.05, rel=5e-3)
    assert (scan.observed[1:] < 0.05).all()


def test_a_huge_count_has_a_limit():
    assert gvm.infer.upper_limit(*fault("huge_count")).observed == pytest.approx(1e18 / 3, rel=1e-6)


def test_a_limit_unpacks_pickles_and_prints_its_digits():
    limit = pickle.loads(pickle.dumps(gvm.infer.upper_limit(*fault("signal_tail", {"sig_theory": 0.71}))))
    observed, expected = limit
    assert (observed, expected) == (limit.observed, limit.expected)
    assert f"{observed:.4g}" in str(limit)
    assert any("no end" in doubt for doubt in limit.doubts) == np.isinf(expected[4])


def test_a_scan_that_misses_the_outer_band_keeps_every_limit():
    data, model = example()
    searched = gvm.infer.upper_limit(data, model, calc_base_dist="clipped_normal", rtol=1e-6)
    scanned = gvm.infer.upper_limit(data, model, np.linspace(0.8, 1.05, 30) * searched.observed)
    assert [scanned.observed, *scanned.expected] == pytest.approx(
        [searched.observed, *searched.expected], rel=1e-3
    )
    with pytest.raises(gvm.InputError, match="lies above the scan"):
        gvm.infer.upper_limit(data, model, [0, 0.1])


def test_a_clipped_band_is_the_one_that_cls_gives():
    data, model = example()
    options = {"calc_base_dist": "clipped_normal"}
    for place, value in enumerate(gvm.infer.upper_limit(data, model, level=0.8, **options).expected):
        assert gvm.infer.cls(value, data, model, **options).expected[place] == pytest.approx(0.8, rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("background", "observed"), [(10, 2), (0, 0), (3, 0), (3, 9), (100, 160)])
def test_a_toy_limit_is_the_exact_poisson_one(background, observed, seed):
    limit = gvm.infer.upper_limit(*counting(1, background, observed), seed=seed, **TOYS)
    assert limit.observed_error <= 0.02 * limit.observed
    assert limit.observed == pytest.approx(
        exact_limit(background, observed), abs=3.5 * limit.observed_error + 0.015
    )
    median = exact_limit(background, stats.poisson.median(background) if background else 0)
    assert limit.expected[2] == pytest.approx(median, rel=0.08)
    assert limit.doubts == []


def test_a_toy_limits_error_is_its_scatter():
    limits = [gvm.infer.upper_limit(*counting(1, 10, 2), seed=s, ntoys=300, **TOYS) for s in range(20)]
    pulls = [(limit.observed - exact_limit(10, 2)) / limit.observed_error for limit in limits]
    assert 0.5 < np.sqrt(np.mean(np.square(pulls))) < 1.4


def test_a_toy_limit_says_if_its_toys_were_too_few():
    limit = gvm.infer.upper_limit(*counting(1, 10, 2), seed=0, ntoys=50, **TOYS)
    assert "toys stopped at 50" in limit.doubts[0]
    assert "Monte Carlo error" in str(limit)


def test_a_toy_limit_with_a_heavy_tail_is_where_plain_toys_put_it():
    data, model = fault("signal_tail_wide", {"sig_theory": 0.5})
    limit = gvm.infer.upper_limit(data, model, seed=0, ntoys=2000, **TOYS)
    assert limit.observed == pytest.approx(3.8, rel=0.06)
    plain = gvm.infer.cls(limit.observed, data, model, seed=1, ntoys=10000, **TOYS)
    assert plain.cls == pytest.approx(0.05, abs=0.008)


def test_what_toys_cannot_reach_is_a_bound():
    data, model = fault("strong_signal")
    result = gvm.infer.significance(*counting(10, 0, 2), seed=0, **TOYS)
    assert (result.observed_is_bound, result.expected_is_bound) == (True, True)
    assert stats.binom.pmf(0, 2000, result.p_value) == pytest.approx(0.05)
    assert result.observed == pytest.approx(stats.norm.isf(result.p_value))
    assert "> 2.97" in str(result)
    assert "< 0.0015" in str(result)
    test = gvm.infer.cls(2.0, data, model, seed=0, ntoys=200, **TOYS)
    assert all(test.is_upper_bound)
    assert min(test.cls, *test.expected) > 0


def test_a_failed_fit_far_out_costs_only_the_top_of_the_band(monkeypatch):
    data, model = fault("signal_tail", {"*": 0.71})
    whole, minimise = gvm.infer.upper_limit(data, model, bartlett="conditional"), Fitter.minimise

    def fails_far_out(self, problem, start, margin=0.0):
        if problem.lower[model.config.poi_index] > 1e4:
            raise gvm.FitError("the fit did not converge.")
        return minimise(self, problem, start, margin)

    def stalls_far_out(likelihood, problem, start):
        found = local_minimum(likelihood, problem, start)
        return found._replace(converged=False) if problem.lower[model.config.poi_index] > 1e4 else found

    monkeypatch.setattr(Fitter, "minimise", fails_far_out)
    monkeypatch.setattr(trace, "local_minimum", stalls_far_out)
    cut_short = gvm.infer.upper_limit(data, model, bartlett="conditional")
    assert cut_short.observed == pytest.approx(whole.observed, rel=1e-3)
    assert cut_short.expected == pytest.approx([*whole.expected[:4], np.inf], rel=1e-3)
    assert any("does not converge" in doubt for doubt in cut_short.doubts)
