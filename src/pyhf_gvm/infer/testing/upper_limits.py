"""Upper limits, and the curve of CLs behind them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import probability
from pyhf_gvm.infer.profiling.setup import Procedure, Setup, set_up
from pyhf_gvm.infer.testing.band import Band
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.limit_search import TOLERANCE, asymptotic_limit
from pyhf_gvm.infer.testing.toy_limits import toy_limit
from pyhf_gvm.infer.testing.toy_tests import draw_toy_set, result_of
from pyhf_gvm.results.hypotheses import ClsScan, Limit
from pyhf_gvm.results.result import log_doubts, reported

LIMIT_STATS = ("qtilde", "q")


def cls_scan(
    values: Sequence[float] | Array,
    data: Any,
    model: Any,
    *,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    calc_base_dist: str = "normal",
    **options: Any,
) -> ClsScan:
    """Observed and expected CLs at each value of the parameter of interest."""
    method = Procedure.of(test_stat, calctype, calc_base_dist, statistics=LIMIT_STATS)
    fitter, calibration, toy_options = set_up(data, model, **options)
    hypotheses = Hypotheses.of(fitter, test_stat)
    values = _checked(hypotheses, values)
    if calctype == "asymptotics":
        return reported(asymptotic_scan(hypotheses, values, calibration, method.clipped))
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


def _checked(hypotheses: Hypotheses, values: Sequence[float] | Array) -> Array:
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
        (q.raw and (q.fit.deviance - lowest) / q.factor, q_asimov.corrected) for q, q_asimov in pairs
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


def upper_limit(
    data: Any,
    model: Any,
    scan: Sequence[float] | Array | None = None,
    level: float = 0.05,
    return_results: bool = False,
    *,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    calc_base_dist: str = "normal",
    rtol: float = 1e-4,
    atol: float = 0.0,
    **options: Any,
) -> Any:
    """The observed limit and five expected ones, as a `Limit`: above each, every value is excluded.

    An expected limit that heavy tails put out of reach is infinite; an observed one raises `FitError`.
    With `scan`, asymptotic limits are interpolated between those values, and toys start from them.
    Without `ntoys`, toys are drawn until the observed limit's Monte Carlo error is 2% or less.
    `rtol` can tighten the search; `atol` is pyhf's and loosens nothing.
    `return_results` adds the values and their (CLs, band), as in pyhf.
    """
    method = Procedure.of(test_stat, calctype, calc_base_dist, statistics=LIMIT_STATS)
    if not (rtol >= 0 and atol >= 0):
        raise InputError(f"rtol is {rtol} and atol is {atol}, but neither may be negative.")
    tolerance = TOLERANCE * min(max(rtol / 1e-4, 0.01), 1)
    setup = set_up(data, model, **options)
    limit = find_limit(setup, method, probability("level", level), scan, tolerance)
    log_doubts(limit.doubts)
    if not return_results:
        return limit
    curves = limit.scan or scan_past(limit, setup, method, points=21)
    results = [(value, band.tolist()) for value, band in zip(curves.observed, curves.expected, strict=True)]
    return (*limit, (curves.values, results))


def find_limit(
    setup: Setup,
    method: Procedure,
    level: float,
    scan: Sequence[float] | Array | None = None,
    tolerance: float = TOLERANCE,
) -> Limit:
    fitter, calibration, toy_options = setup
    hypotheses = Hypotheses.of(fitter, method.test_stat).without_upper_bound()
    values = None if scan is None else np.sort(_checked(hypotheses, scan))
    if method.calctype == "toybased":
        limit = toy_limit(hypotheses, calibration, toy_options, level, values)
    elif values is None:
        limit = asymptotic_limit(hypotheses, calibration, level, clipped=method.clipped, tolerance=tolerance)
    else:
        limit = _interpolated(hypotheses, calibration, level, values, method.clipped)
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


def scan_past(limit: Limit, setup: Setup, method: Procedure, points: int) -> ClsScan:
    """Asymptotic CLs from 0 to a little past the largest of the six limits."""
    values = np.linspace(0, 1.15 * max(filter(math.isfinite, [limit.observed, *limit.expected])), points)
    hypotheses = Hypotheses.of(setup.fitter, method.test_stat).without_upper_bound()
    return asymptotic_scan(hypotheses, values, setup.calibration, method.clipped)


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
