"""How often intervals cover and tests reject, on toys from the user's own model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.distributions import ONE_SIGMA, chi_square_tail, sigmas
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.recipes import ANALYTIC_RECIPES, DEFAULT_RECIPE, analytic_calibration
from pyhf_gvm.calibration.toy_runs import ToySource, fraction_with_error, run_toys, successful
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    choice,
    probability,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fit_quality import degrees_of_freedom, fit_statistic
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.likelihood.problem import Problem, Truth
from pyhf_gvm.results.hypotheses import Coverage, CoverageRow, Rate
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.names import as_list


@with_shared_docs
def coverage(
    data: Numbers,
    model: AnyModel,
    *,
    parameter: str | None = None,
    true_value: float | None = None,
    cl: Sequence[float] = (ONE_SIGMA, 0.95),
    level: float = 0.05,
    exclusion: bool = False,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str | Sequence[str] = ANALYTIC_RECIPES,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Coverage:
    """Measure with toys how often intervals cover and tests reject, on your own model.

    The truth is the fit to the data, with every uncertainty at its quoted size. Each toy is analysed with the
    asymptotic formulae, once for each calibration. Use this to check a result with a large ε or few events.

    Parameters
    ----------
    $data_and_model
    $parameter
    true_value : float, optional
        The value of that parameter to draw toys at. The default is its best fit.
    cl : sequence of float, default (0.6827, 0.95)
        The confidence levels of the intervals.
    level : float, default 0.05
        The p-value below which the fit test rejects, and the CLs below which a signal is excluded.
    exclusion : bool, default False
        Whether also to count how often CLs excludes the true signal, which must then be positive.
    $fit_settings
    bartlett : str or list of str, optional
        The calibrations to check. The default is "adjusted", "conditional", "published" and "none".
    $optimizer
    $toy_options

    Returns
    -------
    Coverage
        A row for each calibration, with each rate and its Monte Carlo error.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> (row,) = gvm.infer.coverage(data, model, cl=[0.95], bartlett="adjusted", ntoys=500, seed=1).rows
    >>> print(f"{row.intervals[0].measured:.2f} ± {row.intervals[0].error:.2f}")
    0.95 ± 0.01
    """
    method = Method.of(DEFAULT_RECIPE, optimizer, ntoys, seed, executor, track_progress)
    fitter, _, toy_options = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    recipes = [choice("bartlett", name, ANALYTIC_RECIPES) for name in as_list(bartlett)]
    thresholds = [sigmas((1 - probability("cl", each)) / 2) ** 2 for each in cl]
    probability("level", level)
    index = fitter.floating_index(parameter)
    best = truth = fitter.best()
    if true_value is not None:
        if not math.isfinite(true_value):
            raise InputError(f"true_value is {true_value}, but must be finite.")
        fitter.require_within_bounds(index, [true_value])
        truth = fitter.possible(fitter.minimise(fitter.problem.holding(index, true_value), truth.x))
    value = float(truth.x[index])
    if exclusion and value <= 0:
        raise InputError(
            f"the true value is {value:g}, so there is no signal to exclude. Give a positive true_value."
        )
    ndof = degrees_of_freedom(fitter, best)
    scales = np.ones(fitter.likelihood.terms.count)
    source = ToySource(
        fitter.likelihood, fitter.problem, Truth(truth.x, scales, fitter.model.expected(truth.x), scales)
    )
    statistic = _Statistics(
        fitter.model,
        index,
        [analytic_calibration(recipe, fitter.likelihood) for recipe in recipes],
        ndof,
        exclusion,
    )
    toys = run_toys(source, statistic, toy_options, columns=3 * len(recipes))
    by_recipe = successful(toys).T.reshape(len(recipes), 3, -1)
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
        for recipe, (ratio, fit_p, true_cls) in zip(recipes, by_recipe, strict=True)
    ]
    found = doubts.of_fits(fitter, best, [truth], [index])
    return reported(
        Coverage(fitter.model.labels[index], value, tuple(rows), toy_options.count(toys), doubts=found)
    )


@dataclass(frozen=True)
class _Statistics:
    """For each toy and recipe: w* at the true value, the fit's p-value, and CLs of the true value."""

    model: CompiledModel
    index: int
    calibrations: list[Calibration]
    ndof: int
    exclusion: bool

    def __call__(self, toy: Problem, truth: Array) -> list[float]:
        fitter = Fitter(self.model, toy, truth)
        value = float(truth[self.index])
        row = []
        profile = Profile(fitter, np.array([self.index]), Calibration("none"), fitter.best_of_toy())
        conditional = profile.conditional(value)
        for calibration in self.calibrations:
            ratio = profile.under(calibration).of(conditional)
            p_value = chi_square_tail(
                fit_statistic(fitter, profile.best, calibration, self.ndof).chi_square, self.ndof
            )
            row += [
                ratio.corrected,
                p_value,
                self._cls(profile, calibration, value) if self.exclusion else 1.0,
            ]
        return row

    def _cls(self, profile: Profile, calibration: Calibration, value: float) -> float:
        hypotheses = Hypotheses.of(profile.fitter, "qtilde", self.index)
        best = profile.best if profile.bestfit >= 0 else hypotheses.fitter.best_of_toy()
        observed, expected = Calculator(hypotheses, calibration, best).pair(value)
        return asymptotics.observed(observed.corrected, expected.corrected, "qtilde").cls
