"""Inputs with clusters and outliers. PYHF_GVM_BRUTE_FORCE=200 runs that many; the default is a quick few."""

import os

import numpy as np
import pytest
from brute_force import Search, random_case
from scipy import stats

from pyhf_gvm import Combination, infer

CASES = int(os.environ.get("PYHF_GVM_BRUTE_FORCE", 9))


def confidence_set(spec, cl=None, bartlett="conditional"):
    model, data = Combination(spec).compiled()
    return infer.interval(data, model, cl, bartlett=bartlett)


@pytest.mark.parametrize("seed", range(CASES))
def test_the_minimum_and_every_piece_match_a_grid_search(seed):
    case = random_case(seed)
    recipe, cl = [("conditional", 0.6827), ("conditional", 0.95), ("published", 0.6827), ("published", 0.95)][
        seed % 4
    ]
    value, lowest, pieces = Search(case).solve(recipe, stats.chi2.ppf(cl, 1))
    result = Combination(case.spec).average(cl, bartlett=recipe, leave_one_out=False)
    tolerance = 0.002 * max(high - low for low, high in pieces) / 2
    assert result.goodness_of_fit.raw_statistic == pytest.approx(lowest, abs=1e-4)
    assert result.observables["mu"].value == pytest.approx(value, abs=tolerance)
    assert np.array(result.observables["mu"].intervals) == pytest.approx(np.array(pieces), abs=tolerance)


@pytest.mark.parametrize("seed", range(100, 100 + CASES))
def test_order_and_unit_change_nothing(seed):
    spec, rng = random_case(seed).spec, np.random.default_rng(seed)
    expected = confidence_set(spec)
    width = max(high - low for low, high in expected.pieces)
    for unit in (1e-12, 1e-3, 1e12):
        order = rng.permutation(len(spec["measurements"]))
        measurements = [
            spec["measurements"][i] | {"value": spec["measurements"][i]["value"] * unit} for i in order
        ]
        sources = [
            each | {"shifts": np.array(each["shifts"])[order] * unit} for each in spec["sources"][::-1]
        ]
        for source in sources:
            if isinstance(source.get("epsilon"), list):
                source["epsilon"] = np.array(source["epsilon"])[order]
        found = confidence_set({"measurements": measurements, "sources": sources})
        assert found.value / unit == pytest.approx(expected.value, abs=1e-4 * width)
        assert np.array(found.pieces) / unit == pytest.approx(np.array(expected.pieces), abs=1e-3 * width)


def outliers_with_several_sources(seed):
    """Three clusters. Each measurement has a few uncorrelated sources, of different sizes and ε."""
    rng = np.random.default_rng(seed)
    count, sources = rng.integers(8, 120), rng.integers(2, 5)
    stat, shifts = rng.uniform(0.2, 1, count), rng.uniform(0.1, 1, (sources, count))
    epsilons = rng.choice([0.2, 0.3, 0.5, 0.7, 1], sources)
    centres = np.r_[0, rng.uniform(4, 30, 2) * rng.choice([-1, 1], 2)]
    values = rng.choice(centres, count, p=rng.dirichlet([3, 2, 1]))
    return (
        values + rng.normal(size=count) * np.sqrt(stat**2 + (shifts**2).sum(axis=0)),
        stat,
        shifts,
        epsilons,
    )


def profile_by_trying_each_source(means, values, stat, shifts, epsilons):
    """At a given mean the measurements are independent. Each blames none of its sources, or each in turn."""
    k, variances = 2 * epsilons[:, None, None] ** 2, shifts[:, None] ** 2
    residuals, lowest = values - means[:, None], np.inf
    for blamed in range(-1, len(shifts)):
        scales = np.where(np.arange(len(shifts))[:, None, None] == blamed, 1e5, 1 / (1 + k))
        for _ in range(60):
            weighted = residuals / (stat**2 + (scales * variances).sum(axis=0))
            pulls = (weighted * scales) ** 2 * variances
            scales = (1 + k * pulls) / (1 + k)
        lowest = np.minimum(lowest, (weighted * stat) ** 2 + ((1 + 1 / k) * np.log1p(k * pulls)).sum(axis=0))
    return lowest.sum(axis=1)


@pytest.mark.parametrize("seed", [2, 21, 23, 35, 74, 77])
def test_each_outlier_is_blamed_on_its_cheapest_source(seed):
    values, stat, shifts, epsilons = inputs = outliers_with_several_sources(seed)
    means = np.linspace(values.min(), values.max(), 150)
    for _ in range(3):
        heights = profile_by_trying_each_source(means, *inputs)
        best = means[heights.argmin()]
        means = best + np.linspace(-1, 1, 21) * (means[1] - means[0])
    sources = [
        {"name": f"syst{i}", "shifts": own.tolist(), "epsilon": epsilon}
        for i, (own, epsilon) in enumerate(zip(shifts, epsilons.tolist(), strict=True))
    ]
    measurements = [{"name": f"m{i}", "value": value} for i, value in enumerate(values.tolist())]
    spec = {"measurements": measurements, "sources": [{"name": "stat", "shifts": stat.tolist()}, *sources]}
    result = Combination(spec).average(leave_one_out=False)
    assert result.goodness_of_fit.raw_statistic == pytest.approx(heights.min(), abs=0.01)
    assert result.observables["mu"].value == pytest.approx(best, abs=0.01)
