"""Fit the five coefficients of the default calibration, in src/pyhf_gvm/calibration/coefficients.py.

    OPENBLAS_NUM_THREADS=1 python fit_coefficients.py [--jobs N] [--trials FILE]

Each of 500 invented averages gets an ε from 0.35 to 0.71, and 2,000 trials. The loss is the mean square, over
the averages, of how far the rejection rates are from their levels. coverage_tables.py checks the result on
other averages. The trials take about a quarter of an hour on two processes, and are kept in the file.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import coverage_layouts
import numpy as np
from coverage_trials import ONE_SIGMA, linear_trials
from scipy import optimize, special

from pyhf_gvm.calibration.adjusted import marginal_deviance
from pyhf_gvm.calibration.coefficients import FITTED, Coefficients
from pyhf_gvm.calibration.fit_distribution import MarginalDeviance
from pyhf_gvm.calibration.marginal_ratio import MarginalRatio
from pyhf_gvm.calibration.ratio_distribution import RatioDistribution
from pyhf_gvm.infer.profiling.setup import Method

LAYOUTS, TRIALS, SEED = 500, 2000, 1
# Each level, with the miss that counts as 1: half the width of its band in docs/coverage.md.
RATIO_LEVELS = {1 - ONE_SIGMA: 0.04, 0.05: 0.015}
FIT_LEVELS = {0.05: 0.015, 0.2: 0.05, 0.5: 0.05, 0.8: 0.05}
# How many times more it counts to reject too often than too rarely.
RATIO_CAUTION, FIT_CAUTION = 3, 2


def statistics(layout, epsilon, seed):
    """For each trial, all that the coefficients act on: the rise and its 4 sums, then the fit's 7 fields."""
    datasets, model = linear_trials(layout, epsilon, TRIALS, seed)
    ndof = len(layout.combination.measurements) - len(layout.combination.observables)
    rows = []
    for data in datasets:
        fitter = Method.of().set_up(data, model).fitter
        likelihood, problem, tested = fitter.likelihood, fitter.problem, np.array([fitter.floating_index()])
        best = fitter.best().x
        at_truth = fitter.minimise(problem.holding(tested, 0.0), best).x
        ratio = MarginalRatio(likelihood, problem, tested, best)
        rise = ratio.rise_to(at_truth)
        of_fit = marginal_deviance(likelihood, problem, best, ndof)
        rows.append([rise.recentred / ratio.widening, *rise.sums, *of_fit])
    return rows


def draw(jobs):
    """(12 fields, layouts, trials)"""
    epsilons = np.random.default_rng(SEED).uniform(0.35, 0.71, LAYOUTS).tolist()
    with ProcessPoolExecutor(jobs) as pool:
        found = pool.map(statistics, coverage_layouts.random(LAYOUTS, SEED), epsilons, range(LAYOUTS))
        return np.array([np.array(rows) for rows in found]).transpose(2, 0, 1)


def ratio_p_values(fields, coefficients):
    law = RatioDistribution.of(fields[1:5], 1, coefficients)
    beta = np.exp(-fields[0] / (law.stretch * law.freedom))
    return special.betainc((law.freedom - 1) / 2, law.tested_freedom / 2, beta)


def fit_p_values(fields, coefficients):
    deviance = MarginalDeviance(*fields[5:])
    beta = np.exp(-deviance.as_log_beta(coefficients))
    return special.betainc(deviance.freedom / 2, deviance.ndof / 2, beta)


def misses(p_values, levels, caution):
    """(levels, layouts). A trial near a level counts in part, which makes these smooth."""
    rates = [np.clip(0.5 + (level - p_values) / unit, 0, 1).mean(axis=1) for level, unit in levels.items()]
    found = np.array(
        [(rate - level) / unit for rate, (level, unit) in zip(rates, levels.items(), strict=True)]
    )
    return np.where(found > 0, caution * found, found)


def fit(fields, names, p_values, levels, caution):
    """Starts from 0. The errors are those of choosing other layouts."""

    def residuals(values):
        coefficients = FITTED._replace(**dict(zip(names, values, strict=True)))
        return misses(p_values(fields, coefficients), levels, caution).ravel()

    zeros, in_use = np.zeros(len(names)), [getattr(FITTED, name) for name in names]
    found = optimize.least_squares(residuals, zeros + 0.1, diff_step=0.02, x_scale="jac", ftol=1e-4)
    pushes = (found.jac * found.fun[:, None]).reshape(len(levels), LAYOUTS, -1).sum(axis=0)
    errors = np.linalg.norm(pushes @ np.linalg.inv(found.jac.T @ found.jac), axis=0)
    for name, value, error, used in zip(names, found.x, errors, in_use, strict=True):
        print(f"{name}: {value:.3g} ± {error:.2g}; in use {used:g}")
    for label, values in (("none", zeros), ("fitted", found.x), ("in use", in_use)):
        print(f"  loss with {label}: {np.mean(residuals(values) ** 2):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--trials", type=Path, default=Path("coefficient_trials.npy"))
    arguments = parser.parse_args()
    if not arguments.trials.exists():
        np.save(arguments.trials, draw(arguments.jobs))
    trials = np.load(arguments.trials)
    fit(trials, Coefficients._fields[:3], ratio_p_values, RATIO_LEVELS, RATIO_CAUTION)
    fit(trials, Coefficients._fields[3:], fit_p_values, FIT_LEVELS, FIT_CAUTION)
