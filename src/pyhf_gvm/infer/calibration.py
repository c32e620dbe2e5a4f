"""How often intervals cover and tests reject, on toys from the user's own model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.infer import asymptotics, doubts
from pyhf_gvm.infer.calculator import asimov_data, one_sided
from pyhf_gvm.infer.chi_square_tests import degrees_of_freedom
from pyhf_gvm.infer.correction import RECIPES, Correction
from pyhf_gvm.infer.distributions import ONE_SIGMA, chi_square_tail, sigmas
from pyhf_gvm.infer.fitter import choice, probability
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.infer.toy_runs import (
    ToySource,
    fit_pair,
    fraction_with_error,
    run_toys,
    successful,
)
from pyhf_gvm.numerics.likelihood import Likelihood, Truth
from pyhf_gvm.numerics.minimise import minimise
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array, Indices
from pyhf_gvm.results.hypotheses import Coverage, CoverageRow, Rate
from pyhf_gvm.results.result import reported

_ANALYTIC = tuple(recipe for recipe in RECIPES if recipe != "toys")


def coverage(
    data: Any,
    model: Any,
    *,
    parameter: str | None = None,
    true_value: float | None = None,
    cl: Sequence[float] = (ONE_SIGMA, 0.95),
    level: float = 0.05,
    exclusion: bool = False,
    bartlett: str | Sequence[str] = _ANALYTIC,
    **options: Any,
) -> Coverage:
    """Draw toys and count, for each recipe, how often its intervals hold the true value.

    The truth is the fit to the data at `true_value` (by default the best fit), with every variance scale
    at 1. The fit test, and with `exclusion` the CLs of the true value, are counted at `level`.
    """
    fitter, _, toy_options = set_up(data, model, **options)
    recipes = [
        choice("bartlett", name, _ANALYTIC)
        for name in ([bartlett] if isinstance(bartlett, str) else bartlett)
    ]
    thresholds = [sigmas((1 - probability("cl", each)) / 2) ** 2 for each in cl]
    probability("level", level)
    index = fitter.floating_index(parameter)
    best = truth = fitter.best()
    if true_value is not None:
        if not math.isfinite(true_value):
            raise InputError(f"true_value is {true_value}, but must be finite.")
        fitter.require_within_bounds(index, true_value)
        truth = fitter.conditional(fitter.problem.holding(index, true_value), truth.x)
        fitter.require_possible(fitter.problem, truth)
    value = float(truth.x[0, index])
    if exclusion and value <= 0:
        raise InputError(
            f"the true value is {value:g}, so there is no signal to exclude. Give a positive true_value."
        )
    ndof = degrees_of_freedom(fitter, best.x[0])
    source = ToySource(
        fitter.likelihood,
        fitter.problem,
        Truth(truth.x[0], np.ones(fitter.likelihood.terms.count), fitter.model.expected(truth.x[0])),
    )
    statistic = _Statistics(np.array([index]), [Correction(recipe) for recipe in recipes], ndof, exclusion)
    toys = run_toys(source, statistic, toy_options)
    rows = [
        CoverageRow(
            recipe,
            tuple(
                Rate(each, *fraction_with_error(ratio <= top))
                for each, top in zip(cl, thresholds, strict=True)
            ),
            Rate(level, *fraction_with_error(fit_p < level)) if ndof else None,
            Rate(level, *fraction_with_error(true_cls < level)) if exclusion else None,
        )
        for recipe, (ratio, fit_p, true_cls) in zip(recipes, successful(toys).transpose(1, 2, 0), strict=True)
    ]
    found = doubts.of_fits(fitter, best.x[0], truth.x, [index])
    return reported(
        Coverage(fitter.model.labels[index], value, tuple(rows), toy_options.count(toys), doubts=found)
    )


@dataclass(frozen=True)
class _Statistics:
    """For each toy and recipe: w* at the true value, the fit's p-value, and CLs of the true value."""

    tested: Indices
    corrections: list[Correction]
    ndof: int
    exclusion: bool

    def __call__(self, likelihood: Likelihood, toys: Problem, truth: Array) -> Array:
        tested, value = self.tested, truth[0, self.tested]
        best, conditional, ratio = fit_pair(likelihood, toys, truth, tested, value)
        columns = np.ones((len(truth), len(self.corrections), 3))
        if self.exclusion:
            null = minimise(likelihood, toys.holding(tested, 0.0), best.x)
            asimov = toys._replace(data=asimov_data(likelihood, toys, null.x))
            at_value = minimise(likelihood, asimov.holding(tested, value), null.x)
            ratio[~(null.converged & at_value.converged)] = np.nan
            tilde = np.where(best.x[:, tested[0]] < 0, conditional.deviance - null.deviance, ratio).clip(0)
            tilde = one_sided("qtilde", tilde, best.x[:, tested[0]], value)
        for row, correction in zip(columns.swapaxes(0, 1), self.corrections, strict=True):
            factor = correction.ratio(likelihood, toys, tested, conditional.x, best.x).value
            quality = best.deviance.clip(0) / correction.fit(likelihood, toys, best.x, self.ndof).value
            row[:, 0], row[:, 1] = (
                ratio / factor,
                [chi_square_tail(each, self.ndof) for each in quality.tolist()],
            )
            if self.exclusion:
                separation = (
                    at_value.deviance.clip(0)
                    / correction.ratio(likelihood, asimov, tested, at_value.x, null.x).value
                )
                pairs = np.nan_to_num([tilde / factor, separation]).T.tolist()
                row[:, 2] = [asymptotics.observed(q, q_asimov, "qtilde").cls for q, q_asimov in pairs]
        return columns
