"""Upper limits, and the curve of CLs behind them."""

from __future__ import annotations

import math

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    probability,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.setup import Method, Procedure, Setup
from pyhf_gvm.infer.testing.band import Band
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.limit_search import TOLERANCE, asymptotic_limit
from pyhf_gvm.infer.testing.toy_limits import toy_limit
from pyhf_gvm.infer.testing.toy_tests import draw_toy_set, result_of
from pyhf_gvm.results.hypotheses import ClsScan, Limit
from pyhf_gvm.results.result import log_doubts, reported

LIMIT_STATS = ("qtilde", "q")


@with_shared_docs
def cls_scan(
    values: Numbers,
    data: Numbers,
    model: AnyModel,
    *,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    calc_base_dist: str = "normal",
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> ClsScan:
    """Compute the observed and the expected CLs at each of several signal strengths.

    These are the curves of a Brazil plot. For the limit itself, `upper_limit` is faster and more precise.

    Parameters
    ----------
    values : array_like
        The signal strengths.
    $data_and_model
    $limit_statistic
    $calctype
    $calc_base_dist
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    ClsScan
        One observed and five expected values for each.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.cls_scan([0.5, 1.0, 2.0], data, model).observed.round(3)
    array([0.594, 0.21 , 0.005])
    """
    procedure = Procedure.of(test_stat, calctype, calc_base_dist, statistics=LIMIT_STATS)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    fitter, calibration, toy_options = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    hypotheses = Hypotheses.of(fitter, test_stat)
    values = _checked(hypotheses, values)
    if calctype == "asymptotics":
        return reported(asymptotic_scan(hypotheses, values, calibration, procedure.clipped))
    results = [
        result_of(draw_toy_set(hypotheses, value, calibration, toy_options)) for value in values.tolist()
    ]
    scan = ClsScan(
        hypotheses.name,
        values,
        np.array([result.cls for result in results]),
        np.array([result.expected for result in results]),
        calibration.recipe,
        np.array([result.is_upper_bound for result in results]),
        doubts=doubts.one_of_each_kind(*(result.doubts for result in results)),
    )
    return reported(scan)


def _checked(hypotheses: Hypotheses, values: Numbers) -> Array:
    if not len(values := [hypotheses.checked(value) for value in values]):
        raise InputError("there are no values to scan.")
    return np.array(values)


def asymptotic_scan(
    hypotheses: Hypotheses, values: Array, calibration: Calibration, clipped: bool
) -> ClsScan:
    calculator = Calculator(hypotheses, calibration)
    pairs = [calculator.pair(value) for value in values.tolist()]
    # A lower best fit met on the way changes the ratios before it.
    lowest = calculator.observed.best.deviance
    statistics = [
        ((q.fit.deviance - lowest) / q.factor if q.raw else 0.0, q_asimov.corrected) for q, q_asimov in pairs
    ]
    observed = np.array(
        [asymptotics.observed(q, q_asimov, hypotheses.test_stat).cls for q, q_asimov in statistics]
    )
    band = Band(calculator.asimov, hypotheses.test_stat, clipped)
    expected = [
        [each.cls for each in band.at(value, q_asimov)]
        for value, (_, q_asimov) in zip(values.tolist(), pairs, strict=True)
    ]
    # What is read off a scan is where it crosses a level, and that is usually 0.05.
    decisive = pairs[np.abs(observed - 0.05).argmin()][0].fit
    found = calculator.doubts(ratio.fit for pair in pairs for ratio in pair)
    found += doubts.of_counts(hypotheses.fitter, calculator.at_alternative.x, decisive.x)
    is_bound = np.zeros((len(values), 6), dtype=bool)
    return ClsScan(
        hypotheses.name, values, observed, np.array(expected), calibration.recipe, is_bound, doubts=found
    )


@with_shared_docs
def upper_limit(
    data: Numbers,
    model: AnyModel,
    scan: Numbers | None = None,
    level: float = 0.05,
    return_results: bool = False,
    *,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    calc_base_dist: str = "normal",
    rtol: float = 1e-4,
    atol: float = 0.0,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Limit:
    """Find the CLs upper limit on the signal strength, and the five expected limits.

    A limit is the last crossing of the level, so every larger value is excluded. That matters with ε, where
    heavy tails can bring CLs back up. With ε of 0.5 or more, the outer edges of the band can be off by 25%
    and more. The search goes past an upper bound of the parameter, with a doubt.

    Parameters
    ----------
    $data_and_model
    scan : array_like, optional
        Values to interpolate between, as in pyhf, or for toys to start from. By default the limits are
        searched for, which is more precise.
    $level
    return_results : bool, default False
        Whether to return pyhf's triple instead: the observed limit, the expected ones, and a pair of the
        values and their (CLs, band).
    $limit_statistic
    $calctype
    $calc_base_dist
    rtol : float, default 1e-4
        The relative precision of an asymptotic search. A larger value changes nothing.
    atol : float, default 0
        It is accepted for pyhf's sake, and changes nothing.
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Limit
        It unpacks to the observed limit and the list of expected ones, from −2σ to +2σ. An expected limit
        that heavy tails put out of reach is infinite.

    Raises
    ------
    InputError
        If an argument is wrong, or the observed limit lies outside the `scan`.
    FitError
        If a fit does not converge, or there is no limit because a parameter can absorb the signal.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> observed, expected = gvm.infer.upper_limit(data, model)
    >>> print(f"mu < {observed:.2f}, with {expected[2]:.2f} expected")
    mu < 1.44, with 1.01 expected
    """
    procedure = Procedure.of(test_stat, calctype, calc_base_dist, statistics=LIMIT_STATS)
    if not (rtol >= 0 and atol >= 0):
        raise InputError(f"rtol is {rtol} and atol is {atol}, but neither may be negative.")
    tolerance = TOLERANCE * min(max(rtol / 1e-4, 0.01), 1)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    limit = find_limit(setup, procedure, probability("level", level), scan, tolerance)
    log_doubts(limit.doubts)
    if not return_results:
        return limit
    curves = limit.scan or scan_past(limit, setup, procedure, points=21)
    results = [(value, band.tolist()) for value, band in zip(curves.observed, curves.expected, strict=True)]
    # The annotation is for the usual call. pyhf's flag changes the shape of the result.
    return (*limit, (curves.values, results))  # type: ignore[return-value]


def find_limit(
    setup: Setup,
    procedure: Procedure,
    level: float,
    scan: Numbers | None = None,
    tolerance: float = TOLERANCE,
) -> Limit:
    fitter, calibration, toy_options = setup
    hypotheses = Hypotheses.of(fitter, procedure.test_stat).without_upper_bound()
    values = None if scan is None else np.sort(_checked(hypotheses, scan))
    if procedure.calctype == "toybased":
        limit = toy_limit(hypotheses, calibration, toy_options, level, values)
    elif values is None:
        limit = asymptotic_limit(
            hypotheses, calibration, level, clipped=procedure.clipped, tolerance=tolerance
        )
    else:
        limit = _interpolated(hypotheses, calibration, level, values, procedure.clipped)
    bound = fitter.problem.upper[hypotheses.poi]
    found = list(limit.doubts)
    if any(bound < value < math.inf for value in (limit.observed, *limit.expected)):
        which = "The observed limit" if limit.observed > bound else "An expected limit"
        found.append(
            f"{which} lies above the bound {bound:g} of {hypotheses.name}, which the search ignored."
        )
    if math.inf in limit.expected:
        found.append("The expected band has no end: a free or heavy-tailed parameter can absorb the signal.")
    return Limit(limit.observed, limit.expected, **vars(limit) | {"doubts": found})


def scan_past(limit: Limit, setup: Setup, procedure: Procedure, points: int) -> ClsScan:
    """Asymptotic CLs from 0 to a little past the largest of the six limits."""
    values = np.linspace(0, 1.15 * max(filter(math.isfinite, [limit.observed, *limit.expected])), points)
    hypotheses = Hypotheses.of(setup.fitter, procedure.test_stat).without_upper_bound()
    return asymptotic_scan(hypotheses, values, setup.calibration, procedure.clipped)


def _interpolated(
    hypotheses: Hypotheses, calibration: Calibration, level: float, values: Array, clipped: bool
) -> Limit:
    """An expected limit that the scan misses is searched for."""
    curves = asymptotic_scan(hypotheses, values, calibration, clipped)
    observed, *expected = (
        last_crossing(values, each, level) for each in (curves.observed, *curves.expected.T)
    )
    if observed is None:
        side = "above" if curves.observed[-1] > level else "below"
        raise InputError(
            f"the observed limit lies {side} the scan from {values[0]:g} to {values[-1]:g}. Widen the scan."
        )
    searched = asymptotic_limit(hypotheses, calibration, level, clipped=clipped)
    band = [
        found if value is None else value for value, found in zip(expected, searched.expected, strict=True)
    ]
    found = list(searched.doubts)
    if searched.observed > values[-1]:
        found.append(f"CLs rises again above the scan: the last crossing is at {searched.observed:.4g}.")
    return Limit(observed, band, doubts=found, at_bound=searched.at_bound, scan=curves)


def last_crossing(values: Array, curve: Array, level: float) -> float | None:
    allowed = np.flatnonzero(curve > level)
    if not len(allowed) or allowed[-1] == len(values) - 1:
        return None
    bracket = [allowed[-1] + 1, allowed[-1]]
    return float(np.interp(level, curve[bracket], values[bracket]))
