"""Neyman's construction, and significances beyond the reach of plain toys."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models import average, counting, published
from scipy import stats

import pyhf_gvm as gvm

TOYS = {"calctype": "toybased", "seed": 1}


@pytest.mark.parametrize(
    ("background", "observed", "ends"),
    [
        (0, 0, (0, 2.44)),
        (0, 1, (0.11, 4.36)),
        (0, 3, (1.10, 7.42)),
        (1, 2, (0, 4.91)),
        (3, 1, (0, 1.88)),
        (3, 6, (0.15, 8.47)),
        (3, 10, (2.63, 13.50)),
    ],
)
def test_the_poisson_table_of_feldman_and_cousins(background, observed, ends):
    """Table IV of arXiv:physics/9711021, at 90% CL."""
    found = gvm.infer.interval(*counting(1, background, observed), 0.9, **TOYS)
    assert found.pieces == [pytest.approx(ends, abs=0.05)]
    assert found.half_width_error < 0.01 * found.half_width
    assert (found.doubts, found.at_bound) == ([], ends[0] == 0)


def test_an_accepted_stretch_beyond_a_gap_is_in_the_interval():
    signals, counts = np.arange(0, 5, 0.002)[:, None], np.arange(60)
    chances = stats.poisson.pmf(counts, signals + 8)
    ratios = chances / stats.poisson.pmf(counts, np.maximum(counts, 8))
    accepted = (chances * (ratios <= ratios[:, [3]] * (1 + 1e-9))).sum(axis=1) > 0.1
    assert np.count_nonzero(np.diff(accepted)) > 1
    found = gvm.infer.interval(*counting(1, 8, 3), 0.9, **TOYS)
    assert found.pieces == [pytest.approx((0, signals[accepted].max()), abs=0.02)]


def test_the_gaussian_table_of_feldman_and_cousins():
    """Table X: a mean that cannot be negative, measured as 0.5 ± 1, at 68.27% CL."""
    found = gvm.infer.interval(*average([0.5], 1.0), par_bounds=[(0, 100)], **TOYS)
    assert found.pieces == [pytest.approx((0.02, 1.50), abs=0.03)]


def test_the_error_is_the_scatter_between_seeds():
    data, model = average([0.0], 1.0)
    runs = [gvm.infer.interval(data, model, calctype="toybased", ntoys=500, seed=seed) for seed in range(30)]
    widths = [run.half_width for run in runs]
    assert np.mean(widths) == pytest.approx(1, abs=0.025)
    assert 0.5 < np.std(widths) / np.mean([run.half_width_error for run in runs]) < 1.5


def test_an_executor_changes_nothing():
    data, model = average([0.0, 1.0], 0.5, {"shifts": 1.0, "epsilon": 0.4})
    with ThreadPoolExecutor(2) as pool:
        spread = gvm.infer.interval(data, model, ntoys=300, executor=pool, **TOYS)
    assert spread == gvm.infer.interval(data, model, ntoys=300, **TOYS)
    assert "Monte Carlo error" in str(spread)


def test_too_few_toys_for_the_confidence_level_are_refused():
    with pytest.raises(gvm.InputError, match="too few for a confidence level"):
        gvm.infer.interval(*counting(1, 3, 3), 0.999, ntoys=1000, **TOYS)


@pytest.mark.parametrize(("background", "observed"), [(0.1, 5), (3, 15), (100, 155), (10, 60)])
def test_a_toy_significance_is_the_poisson_tail(background, observed):
    found = gvm.infer.significance(*counting(10, background, observed), **TOYS)
    exact = stats.poisson.sf(observed - 1, background)
    assert found.observed == pytest.approx(stats.norm.isf(exact), abs=0.04)
    assert found.p_value == pytest.approx(exact, abs=4 * found.p_value_error)
    assert not found.observed_is_bound


def test_toys_reach_five_sigma_on_a_published_search(shared_data):
    data, model = published(shared_data, "atlas_sbottom_regionA")
    injected = gvm.infer.fit(data, model).bestfit.copy()
    injected[model.config.poi_index] = 2.6
    data = [*np.round(model.expected_actualdata(injected)), *data[model.config.nmaindata :]]
    found = gvm.infer.significance(data, model, **TOYS)
    assert found.observed > 4.9
    assert found.observed == pytest.approx(gvm.infer.significance(data, model).observed, abs=0.35)
    assert found.p_value_error / stats.norm.pdf(found.observed) < 0.05
