"""Toy limits on one count, against sums of Poisson probabilities."""

import numpy as np
import pytest
from models import misjudged, posed
from scipy import optimize, stats

from pyhf_gvm import infer


def exact_limit(signal, background, count):
    def tail(mean):
        return stats.poisson.cdf(count, mean) if signal > 0 else stats.poisson.sf(count - 1, mean)

    highest = 100 if signal > 0 else -background / signal
    return optimize.brentq(lambda mu: tail(background + mu * signal) / tail(background) - 0.05, 0, highest)


def toy_limit(name):
    return infer.upper_limit(*posed(misjudged(name)), calctype="toybased", seed=0)


def test_a_signal_that_removes_events_has_a_limit():
    result, exact = toy_limit("toy_negative_one_bin"), exact_limit(-3, 8, 9)
    assert exact == pytest.approx(1.345, abs=5e-4)
    assert abs(result.observed - exact) < 3 * result.observed_error < 0.05 * exact


def test_each_edge_of_a_band_is_within_its_own_error():
    counts = stats.poisson.ppf(stats.norm.cdf(np.arange(-2, 3)), 14)
    exact = np.array([exact_limit(1, 14, count) for count in counts])
    assert exact[1] == pytest.approx(6.383, abs=5e-4)
    result = toy_limit("toy_band_jump")
    assert (np.abs(result.expected - exact) < 3 * np.array(result.expected_errors)).all()
    assert result.expected[1] == pytest.approx(exact[1], rel=0.02)


def test_edges_that_share_a_count_stay_in_order():
    band = list(toy_limit("five_events").expected)
    assert band == sorted(band)
    assert band[:3] == pytest.approx([exact_limit(2.5, 0.46, 0)] * 3, rel=0.06)


def test_a_background_without_parameters_has_limits_and_a_fit_test():
    data, model = posed(misjudged("regions_exact_small"))
    counts, backgrounds = np.array([0, 5, 2]), np.array([1.4, 0.9, 4.1])
    exact = [exact_limit(1, *each) for each in zip(backgrounds, counts, strict=True)]
    assert exact == pytest.approx([2.996, 9.614, 4.163], abs=5e-4)
    rows = infer.region_limits(data, model, calctype="toybased", seed=0).regions
    assert [row.events for row in rows] == pytest.approx(exact, rel=0.03)
    saturated = 2 * np.sum(stats.poisson.logpmf(counts, counts) - stats.poisson.logpmf(counts, backgrounds))
    assert infer.goodness_of_fit(data, model).statistic == pytest.approx(saturated)
