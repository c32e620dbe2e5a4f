"""Tests whose statistic is a χ²: the goodness of fit, and several parameters at once."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.infer import doubts
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.distributions import chi_square_tail
from pyhf_gvm.infer.fitter import Fitter, choice
from pyhf_gvm.infer.options import CALCTYPES, set_up
from pyhf_gvm.infer.profile import Profile
from pyhf_gvm.infer.toy_runs import ToySource, run_toys, tail_fraction
from pyhf_gvm.numerics.covariance import undetermined
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.minimise import minimise
from pyhf_gvm.numerics.problem import Minimum, Problem
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.result import reported


def goodness_of_fit(
    data: Any,
    model: Any,
    *,
    calctype: str = "asymptotics",
    **options: Any,
) -> ChiSquareTest:
    """Compare the best fit with the saturated model. With few events in a bin, use `calctype="toybased"`."""
    fitter, correction, toy_options = set_up(data, model, **options)
    choice("calctype", calctype, CALCTYPES)
    best = fitter.best()
    if calctype == "asymptotics":
        return reported(fit_tests(fitter, best, correction)[0])
    (test,) = fit_tests(fitter, best, correction.analytic)
    if not test.ndof:
        return reported(test)
    (source,) = ToySource.each(fitter.likelihood, fitter.problem, best.x)
    toys = run_toys(source, partial(_toy_statistic, correction.analytic, test.ndof), toy_options)
    tail = tail_fraction(toys, test.statistic)
    by_toys = replace(
        test,
        p_value=tail.p_value,
        p_value_error=tail.error,
        toys=toy_options.count(toys),
        is_upper_bound=tail.is_bound,
        doubts=doubts.of_fits(fitter, best.x[0]) + [doubts.OUT_OF_TOYS] * tail.is_bound,
    )
    return reported(by_toys)


def joint_test(
    data: Any,
    model: Any,
    values: Mapping[str, float],
    **options: Any,
) -> ChiSquareTest:
    """Test values of several parameters at once. Valid where they are away from their bounds."""
    fitter, correction, _ = set_up(data, model, **options)
    point = np.array([list(values.values())], dtype=float)
    if not point.size or not np.isfinite(point).all():
        raise InputError(
            f"values is {dict(values)}, but must give a finite value for at least one parameter."
        )
    tested = np.array([fitter.floating_index(name) for name in values])
    for index, value in zip(tested, point[0], strict=True):
        fitter.require_within_bounds(index, value)
    best = fitter.best()
    ratios = Profile(fitter, tested, correction, best).at(np.array([0]), point, best.x)
    raw, statistic, factor = float(ratios.raw[0]), float(ratios.corrected[0]), ratios.factor
    test = ChiSquareTest(
        statistic,
        len(tested),
        chi_square_tail(statistic, len(tested)),
        raw,
        correction.recipe,
        float(factor.value[0]),
        factor.error_of(0),
        doubts=doubts.of_fits(fitter, best.x[0], ratios.x, tested.tolist())
        + doubts.of_counts(fitter, best.x[0], ratios.x[0]),
    )
    return reported(test)


def degrees_of_freedom(fitter: Fitter, best: Array) -> int:
    """Bins that can hold anything, less the free directions that move them. A constraint pays for its own."""
    likelihood, problem = fitter.likelihood, fitter.problem
    live = ~likelihood.bins.is_poisson | (problem.data.counts[0] > 0)
    if not live.all():
        live |= np.abs(fitter.model.expected(np.where(fitter.start[0] == 0, 0.1, fitter.start[0]))) > 1e-20
    free = problem.lower[0] < problem.upper[0]
    free[likelihood.constraints.constrained] = False
    idle = undetermined(likelihood, fitter.item(0).problem, best[None])[1]
    return max(int(live.sum() - free.sum()) + idle, 0)


def fit_tests(fitter: Fitter, best: Minimum, correction: Correction) -> list[ChiSquareTest]:
    """The goodness of fit for each of the fitter's problems."""
    ndof = degrees_of_freedom(fitter, best.x[0])
    factors = correction.fit(fitter.likelihood, fitter.problem, best.x, ndof)
    return [
        ChiSquareTest(
            raw / factor,
            ndof,
            chi_square_tail(raw / factor, ndof),
            raw,
            correction.recipe,
            factor,
            factors.error_of(item),
            doubts=doubts.of_fits(fitter.item(item), best.x[item])
            + doubts.of_fit_test(fitter, best.x[item], ndof),
        )
        for item, (raw, factor) in enumerate(
            zip(best.deviance.clip(0).tolist(), factors.value.tolist(), strict=True)
        )
    ]


def _toy_statistic(
    correction: Correction, ndof: int, likelihood: Likelihood, toys: Problem, truth: Array
) -> Array:
    best = minimise(likelihood, toys, truth)
    return np.where(
        best.converged, best.deviance / correction.fit(likelihood, toys, best.x, ndof).value, np.nan
    )
