"""Tests whose statistic is a χ²: the goodness of fit, and several parameters at once."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyhf_gvm.calibration.distributions import sigmas
from pyhf_gvm.calibration.toy_runs import ToySource, run_toys, tail_fraction
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fit_quality import chi_square_test, fit_test, toy_fit_statistic
from pyhf_gvm.infer.profiling.fitter import choice
from pyhf_gvm.infer.profiling.setup import CALCTYPES, Setup, set_up
from pyhf_gvm.infer.profiling.statistic import Profile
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
    fitter, calibration, toy_options = set_up(data, model, **options)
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


def joint_test(
    data: Any,
    model: Any,
    values: Mapping[str, float],
    **options: Any,
) -> ChiSquareTest:
    """Test values of several parameters at once. Valid where they are away from their bounds."""
    return reported(test_values(set_up(data, model, **options), values))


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
    found = doubts.of_fits(fitter, profile.best, [ratio.fit], tested) + doubts.of_counts(
        fitter, profile.best.x, ratio.fit.x
    )
    return chi_square_test(ratio.raw, ratio.calibrated, ndof, calibration.recipe, found)
