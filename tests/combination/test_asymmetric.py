"""Asymmetric errors and private parts, against their likelihoods written out."""

import numpy as np
import pytest
from scipy.optimize import brentq, minimize, minimize_scalar

import pyhf_gvm as gvm
from pyhf_gvm import Combination

VALUES = np.array([10.0, 12.5, 9.1])
UP, DOWN = np.array([1.5, 0.6, 1.1]), np.array([0.7, 0.9, 0.0])
PAIRS = [{"up": up, "down": -down} for up, down in zip(UP, DOWN, strict=True)]
OTHER = np.array([0.5, 0.8, 0.6])


def combine(*sources, values=VALUES, **keys):
    measurements = [{"name": name, "value": value} for name, value in zip("ABC", values, strict=False)]
    return Combination({"measurements": measurements, "sources": list(sources), **keys})


def histosys(z):
    modulus = np.where(np.abs(z) < 1, z**2 * (15 - 10 * z**2 + 3 * z**4) / 8, np.abs(z))
    return (UP + DOWN) / 2 * z + (UP - DOWN) / 2 * modulus


def best_and_interval(profile):
    """Of the piece that holds the lowest minimum."""
    grid = np.arange(8.5, 13.1, 0.25)
    heights = np.array([profile(mu) for mu in grid])
    start = grid[heights.argmin()]
    best = minimize_scalar(profile, bounds=(start - 0.25, start + 0.25), options={"xatol": 1e-4})
    outside = grid[heights > best.fun + 1]
    ends = outside[outside < best.x].max(), outside[outside > best.x].min()
    return [best.x, *(brentq(lambda mu: profile(mu) - best.fun - 1, best.x, end, xtol=1e-4) for end in ends)]


def found(combination, **options):
    mu = combination.average(**options).observables["mu"]
    return [mu.value, *next(piece for piece in mu.intervals if piece[0] < mu.value < piece[1])]


def test_a_statistical_error_has_a_variance_that_is_linear():
    def profile(mu):
        """The shared error moves the truth that each measurement sees."""

        def chi_square(theta):
            d = mu + theta * OTHER - VALUES
            variances = UP * DOWN + (UP - DOWN) * d
            return theta**2 + np.sum(d**2 / variances) if (variances > 0).all() else 1e6 - theta

        return minimize_scalar(chi_square, bounds=(-8, 8), options={"xatol": 1e-8}).fun

    combination = combine(
        {"name": "stat", "shifts": PAIRS}, {"name": "shared", "shifts": OTHER, "correlation": 1}
    )
    assert found(combination) == pytest.approx(best_and_interval(profile), abs=2e-3)


@pytest.mark.parametrize("epsilon", [0, 0.4])
@pytest.mark.parametrize("rho", [0, 0.4, 1])
def test_any_other_error_follows_each_side_as_a_histosys_does(rho, epsilon):
    root = np.ones((3, 1)) if rho == 1 else np.linalg.cholesky(rho + (1 - rho) * np.eye(3))

    def constraint(theta):
        squares, size = (theta**2, 1) if rho == 0 else (theta @ theta, len(theta))
        k = 2 * epsilon**2
        return np.sum((size + 1 / k) * np.log1p(k * squares) if k else squares)

    def profile(mu):
        def twice_nll(theta):
            return np.sum(((VALUES + histosys(root @ theta) - mu) / OTHER) ** 2) + constraint(theta)

        starts = [np.full(root.shape[1], each) for each in (-1.5, 0.0, 1.5)]
        return min(minimize(twice_nll, start).fun for start in starts)

    syst = {"name": "syst", "shifts": PAIRS, "correlation": rho, "epsilon": epsilon}
    combination = combine({"name": "stat", "shifts": OTHER}, syst)
    assert found(combination, bartlett="none") == pytest.approx(best_and_interval(profile), abs=3e-3)


def test_the_workspace_has_the_same_likelihood_in_pyhfs_terms():
    combination = combine(
        {"name": "stat", "shifts": PAIRS},
        {"name": "a b", "shifts": PAIRS, "correlation": 0.5},
        {"name": "c", "shifts": OTHER},
    )
    workspace = gvm.Workspace(dict(combination.to_workspace()))
    model = workspace.model()
    fit = gvm.infer.fit(workspace.data(model), model)
    assert fit.bestfit[model.config.poi_index] == pytest.approx(found(combination)[0], abs=1e-3)
    assert -2 * model.logpdf(fit.bestfit, workspace.data(model))[0] == pytest.approx(fit.twice_nll)


def test_a_derived_quantity_and_leaving_one_out_use_the_likelihood():
    combination = combine(
        {"name": "stat", "shifts": PAIRS}, {"name": "syst", "shifts": OTHER}, derived={"d": "1 - 2*mu"}
    )
    result, (value, low, high) = combination.average(), found(combination)
    derived = result.derived["d"]
    assert [derived.value, *derived.intervals[0]] == pytest.approx(
        1 - 2 * np.array([value, high, low]), abs=3e-3
    )
    for each in result.measurements:
        assert each.left_out.values["mu"] == pytest.approx(found(combination.without(each.name))[0], abs=1e-3)


def test_a_plot_shows_each_input_as_it_was_quoted():
    (axes,) = gvm.plot.measurements(combine({"name": "stat", "shifts": PAIRS}).average()).axes
    (bars,) = next(each for each in axes.containers if each.get_label() == "total error").lines[2]
    assert np.array(bars.get_segments())[:, :, 0] == pytest.approx(
        np.column_stack([VALUES - DOWN, VALUES + UP])
    )
    assert "10.00 +1.50 −0.70" in [text.get_text() for text in axes.texts]


def test_likelihoods_that_hardly_overlap_are_doubted():
    shifts = [{"up": 69, "down": -22}, {"up": 41, "down": -58}]
    result = combine({"name": "stat", "shifts": shifts}, values=[2046, 1868]).average()
    assert "short side" in result.doubts[-1]


@pytest.mark.parametrize("rho", [1e-6, 0.3, -0.2])
def test_independent_is_two_sources_written_out(rho):
    stat, values = {"name": "stat", "shifts": OTHER}, [10.0, 16.0, 9.1]
    matrix = rho + (1 - rho) * np.eye(3)
    private = np.linalg.eigvalsh(matrix)[0]
    rest = np.outer(UP, UP) * (matrix - private * np.eye(3))
    written_out = combine(
        stat, {"name": "a", "shifts": UP * private**0.5}, {"name": "b", "covariance": rest}, values=values
    )
    joined = combine(stat, {"name": "syst", "shifts": UP, "correlation": rho}, values=values)
    split = joined.with_epsilon({"syst": 0.5}, independent=True)
    assert found(split) == pytest.approx(found(written_out.with_epsilon({"?": 0.5})), abs=1e-3)
    assert split.scale_counts == {"syst": 4}
    assert found(Combination(split.spec)) == pytest.approx(found(split))
    assert split.with_epsilon({"syst": 0.5}, independent=False).scale_counts == {"syst": 1}


def test_a_full_correlation_has_no_private_part_and_says_so():
    combination = combine({"name": "stat", "shifts": OTHER}, {"name": "syst", "shifts": UP, "correlation": 1})
    assert (
        "no measurement has a private part"
        in combination.with_epsilon({"syst": 0.5}, independent=True).notes[0]
    )
