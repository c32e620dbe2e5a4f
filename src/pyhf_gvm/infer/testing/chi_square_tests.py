"""Tests whose statistic is a χ²: the goodness of fit, and several parameters at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from pyhf_gvm.calibration.distributions import sigmas
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.calibration.toy_runs import ToySource, run_toys, tail_fraction
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    choice,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fit_quality import chi_square_test, fit_test, toy_fit_statistic
from pyhf_gvm.infer.profiling.setup import CALCTYPES, Method, Setup
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.result import reported


@with_shared_docs
def goodness_of_fit(
    data: Numbers,
    model: AnyModel,
    *,
    calctype: str = "asymptotics",
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> ChiSquareTest:
    """Test whether the model can describe the data.

    The best fit is compared with the saturated model, constraints included. The degrees of freedom are the
    bins less the free parameters that the data determine. The asymptotic test needs about five events in each
    bin, and systematics that are nearly linear.

    Parameters
    ----------
    $data_and_model
    $calctype
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    ChiSquareTest
        The statistic, its degrees of freedom and its p-value. Without degrees of freedom the p-value is 1.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> print(gvm.infer.goodness_of_fit(data, model))
    χ² test
    statistic  ndof  p-value  before the correction     σ
    ---------  ----  -------  ---------------------  ----
        1.981     3   0.5763                  2.268  0.56
    Factor 1.145 from pyhf-gvm's own calibration (adjusted).
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    fitter, calibration, toy_options = setup.about()
    choice("calctype", calctype, CALCTYPES)
    best = fitter.best()
    if calctype == "asymptotics":
        return reported(fit_test(fitter, best, calibration))
    test = fit_test(fitter, best, calibration.analytic)
    if not test.ndof:
        return reported(test)
    source = ToySource.at(fitter.likelihood, fitter.problem, best.x)
    toys = run_toys(
        source, partial(toy_fit_statistic, fitter.model, calibration.analytic, test.ndof), toy_options
    )
    tail = tail_fraction(toys, test.statistic)
    by_toys = replace(
        test,
        p_value=tail.p_value,
        sigma=abs(sigmas(tail.p_value / 2)),
        p_value_error=tail.error,
        toys=toy_options.count(toys),
        is_upper_bound=tail.is_bound,
        doubts=doubts.of_fits(fitter, best) + ([doubts.OUT_OF_TOYS] if tail.is_bound else []),
    )
    return reported(by_toys)


@with_shared_docs
def joint_test(
    data: Numbers,
    model: AnyModel,
    values: Mapping[str, float],
    *,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> ChiSquareTest:
    """Test given values of several parameters at once.

    The statistic is their profile likelihood ratio, with one degree of freedom for each. It is valid where
    the values are away from their bounds, and the bins have enough events.

    Parameters
    ----------
    $data_and_model
    values : mapping
        The value to test for each parameter, by name.
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    ChiSquareTest
        The statistic, its degrees of freedom and its p-value.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> print(f"{gvm.infer.joint_test(data, model, {'mu': 1, 'top_norm': 1}).p_value:.2f}")
    0.57
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    return reported(test_values(setup.about(*values), values))


def test_values(setup: Setup, values: Mapping[str, float]) -> ChiSquareTest:
    fitter, calibration, _ = setup
    point = np.array(list(values.values()), dtype=float)
    if not point.size or not np.isfinite(point).all():
        raise InputError(
            f"values is {dict(values)}, but must give a finite value for at least one parameter."
        )
    tested = [fitter.floating_index(name) for name in values]
    for index, value in zip(tested, point, strict=True):
        fitter.require_within_bounds(index, [value])
    profile = Profile(fitter, np.array(tested), calibration, fitter.best())
    ratio = profile.at(point)
    ndof = len(tested)
    found = doubts.of_fits(fitter, profile.best, [ratio.fit], tested)
    found += doubts.of_counts(fitter, profile.best.x, ratio.fit.x)
    return chi_square_test(ratio.raw, ratio.calibrated, ndof, calibration.recipe, found)
