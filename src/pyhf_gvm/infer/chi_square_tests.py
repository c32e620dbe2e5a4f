"""Tests whose statistic is a χ²: the goodness of fit, and several parameters at once."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.distributions import chi_square_tail
from pyhf_gvm.infer.fitter import Fitter, choice
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.infer.profile import Profile
from pyhf_gvm.infer.toy_runs import ToySource, run_toys, tail_fraction
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.minimise import minimise
from pyhf_gvm.numerics.problem import Minimum, Problem
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.hypotheses import ChiSquareTest

CALCTYPES = ("asymptotics", "toybased")


def goodness_of_fit(
    data: Any,
    model: Any,
    *,
    calctype: str = "asymptotics",
    **options: Any,
) -> ChiSquareTest:
    """Compare the best fit with the saturated model. With few events in a bin, use `calctype="toybased"`."""
    fitter, correction, toy_options = set_up(data, model, **options)
    best = fitter.best()
    if not degrees_of_freedom(fitter):
        logging.getLogger(__name__).warning(
            "There are no more bins than free parameters, so the fit cannot be tested."
        )
    if choice("calctype", calctype, CALCTYPES) == "asymptotics":
        return fit_tests(fitter, best, correction)[0]
    (test,) = fit_tests(fitter, best, correction.analytic)
    (source,) = ToySource.each(fitter.likelihood, fitter.problem, best.x)
    toys = run_toys(source, partial(_toy_statistic, correction.analytic, test.ndof), toy_options)
    p_value, error = tail_fraction(toys, test.statistic)
    return replace(test, p_value=p_value, p_value_error=error, toys=toy_options.count(toys))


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
    best = fitter.best()
    ratios = Profile(fitter, tested, correction, best).at(np.array([0]), point, best.x)
    raw, statistic, factor = float(ratios.raw[0]), float(ratios.corrected[0]), ratios.factor
    p_value = chi_square_tail(statistic, len(tested))
    return ChiSquareTest(
        statistic, len(tested), p_value, raw, correction.recipe, float(factor.value[0]), factor.error_of(0)
    )


def degrees_of_freedom(fitter: Fitter) -> int:
    """Bins that can hold anything, less the free parameters that float. A constraint pays for its own."""
    likelihood, problem = fitter.likelihood, fitter.problem
    live = ~likelihood.bins.is_poisson | (problem.data.counts[0] > 0)
    if not live.all():
        live |= np.abs(fitter.model.expected(np.where(fitter.start[0] == 0, 0.1, fitter.start[0]))) > 1e-20
    free = problem.lower[0] < problem.upper[0]
    free[likelihood.constraints.constrained] = False
    return max(int(live.sum() - free.sum()), 0)


def fit_tests(fitter: Fitter, best: Minimum, correction: Correction) -> list[ChiSquareTest]:
    """The goodness of fit for each of the fitter's problems."""
    ndof = degrees_of_freedom(fitter)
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
