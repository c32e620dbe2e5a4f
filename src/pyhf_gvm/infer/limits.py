"""Upper limits: where CLs falls to a level."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyhf_gvm.errors import FitError, InputError
from pyhf_gvm.infer import asymptotics
from pyhf_gvm.infer.calculator import ASIMOV, OBSERVED, Calculator, Hypotheses
from pyhf_gvm.infer.chi_square_tests import CALCTYPES
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.distributions import sigmas
from pyhf_gvm.infer.fitter import Fitter, choice, probability
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.infer.toy_runs import ToyOptions
from pyhf_gvm.infer.toy_tests import draw_toy_set, toy_result
from pyhf_gvm.numerics.crossings import Curve
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.hypotheses import ClsScan, Limit

_LIMIT_STATS = ("qtilde", "q")
_ROUNDS = 60
_UNLIMITED = 1e11


def cls_scan(
    values: Sequence[float] | Array,
    data: Any,
    model: Any,
    *,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    **options: Any,
) -> ClsScan:
    """Observed and expected CLs at each value of the parameter of interest."""
    fitter, correction, toy_options = set_up(data, model, **options)
    hypotheses = Hypotheses.of(fitter, choice("test_stat", test_stat, _LIMIT_STATS))
    return _scan(hypotheses, values, calctype, correction, toy_options)


def _scan(
    hypotheses: Hypotheses,
    values: Sequence[float] | Array,
    calctype: str,
    correction: Correction,
    toys: ToyOptions,
) -> ClsScan:
    values = np.array([hypotheses.checked(value) for value in values])
    if not len(values):
        raise InputError("there are no values to scan.")
    if choice("calctype", calctype, CALCTYPES) == "asymptotics":
        calculator = Calculator(hypotheses, correction, hypotheses.first_fits())
        items = np.repeat([OBSERVED, ASIMOV], len(values))
        statistics = calculator.at(items, np.tile(values, 2), calculator.profile.best.x[items]).corrected
        pairs = statistics.reshape(2, -1).T.tolist()
        observed = [
            asymptotics.observed(statistic, asimov, hypotheses.test_stat).cls for statistic, asimov in pairs
        ]
        expected = [[each.cls for each in asymptotics.expected_band(asimov)] for _, asimov in pairs]
    else:
        results = [toy_result(draw_toy_set(hypotheses, value, correction, toys)) for value in values.tolist()]
        observed, expected = [result.cls for result in results], [list(result.expected) for result in results]
    name = hypotheses.fitter.model.labels[hypotheses.poi]
    return ClsScan(name, values, np.array(observed), np.array(expected), correction.recipe)


def upper_limit(
    data: Any,
    model: Any,
    scan: Sequence[float] | Array | None = None,
    level: float = 0.05,
    return_results: bool = False,
    *,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    **options: Any,
) -> Any:
    """The observed limit and five expected ones, as a `Limit`. The search goes past the upper bound.

    An expected limit that heavy tails put out of reach is infinite; an observed one raises `FitError`.
    With `scan`, limits are interpolated between those values instead; toys always use a scan.
    `return_results` adds the values and their (CLs, band), as in pyhf.
    """
    probability("level", level)
    fitter, correction, toy_options = set_up(data, model, **options)
    hypotheses = Hypotheses.of(fitter, choice("test_stat", test_stat, _LIMIT_STATS))
    interpolate = scan is not None or calctype != "asymptotics"
    if scan is None:
        limit = _search(hypotheses, correction.analytic if interpolate else correction, level)
        if not interpolate and not return_results:
            return limit
        reach = list(filter(math.isfinite, [limit.observed, *limit.expected]))
        scan = np.geomspace(min(reach) / 2.5, max(reach) * 1.6, 21)
    curves = _scan(hypotheses, np.sort(scan), calctype, correction, toy_options)
    if interpolate:
        observed, *expected = (
            _last_crossing(curves.values, c, level) for c in (curves.observed, *curves.expected.T)
        )
        limit = Limit(observed, expected)
    results = [(value, band.tolist()) for value, band in zip(curves.observed, curves.expected, strict=True)]
    return (*limit, (curves.values, results)) if return_results else limit


def _last_crossing(values: Array, curve: Array, level: float) -> float:
    allowed = np.flatnonzero(curve > level)
    if not len(allowed) or allowed[-1] == len(values) - 1:
        side = "above" if len(allowed) else "below"
        raise InputError(
            f"a limit lies {side} the scan from {values[0]:g} to {values[-1]:g}. Widen the scan."
        )
    bracket = [allowed[-1] + 1, allowed[-1]]
    return float(np.interp(level, curve[bracket], values[bracket]))


def _search(hypotheses: Hypotheses, correction: Correction, level: float) -> Limit:
    """Each expected limit is where √q_A reaches a known height, so one curve serves all five."""
    fitter, index = hypotheses.fitter, hypotheses.poi
    calculator = Calculator(hypotheses, correction, hypotheses.first_fits())
    best = calculator.profile.best
    heights = [asymptotics.separation_to_exclude(level, n) for n in asymptotics.BAND]
    # The observed curve is CLs as two-sided σ, which is nearly straight in μ.
    observed_height = sigmas(level / 2)
    width = float(calculator.profile.widths()[ASIMOV, 0])
    tolerance = 1e-2 if correction.toys else 3e-3
    observed, asimov = Curve(tolerance * min(observed_height, 1)), Curve(tolerance * min(*heights, 1))
    observed.add(0.0, 0.0, best.x[OBSERVED].copy())
    asimov.add(0.0, 0.0, best.x[ASIMOV].copy())
    both = [max(float(calculator.bestfit[OBSERVED]), 0) + width * observed_height]
    if fitter.likelihood.terms.count:
        # Another minimum above the best fit can keep larger values from being excluded.
        around_best = Fitter(fitter.model, fitter.problem, best.x[:1].copy())
        rivals = around_best.best_with_rivals(np.array([observed_height**2 + 1]))[1]
        both += [value for value in set(rivals.x[:, index].tolist()) if value > both[0]]
    expected_only = [width * height for height in heights[::2]]
    far = _UNLIMITED * width
    for attempt in range(1, _ROUNDS):
        values = [*both, *both, *expected_only]
        items = np.repeat([OBSERVED, ASIMOV], [len(both), len(both) + len(expected_only)])
        starts = [
            (asimov if item else observed).start_at(value) for item, value in zip(items, values, strict=True)
        ]
        ratios = calculator.at(items, np.array(values), np.array(starts))
        if ratios.is_lower and attempt > 1:
            observed = Curve(observed.tolerance)
            observed.add(0.0, 0.0, best.x[OBSERVED].copy())
        statistics = ratios.corrected.tolist()
        for point, (item, value) in enumerate(zip(items, values, strict=True)):
            if item == ASIMOV:
                asimov.add(value, math.sqrt(statistics[point]), ratios.x[point])
            else:
                pair = statistics[point], statistics[point + len(both)]
                tail = asymptotics.observed(*pair, hypotheses.test_stat).cls / 2
                observed.add(value, sigmas(tail), ratios.x[point])
        estimates = [asimov.last_crossing(height, attempt) for height in heights]
        limit, settled = observed.last_crossing(observed_height, attempt)
        both = [] if settled else [limit]
        expected_only = [value for value, done in estimates if not done and value < far]
        if not both and not expected_only:
            return Limit(limit, [value if value < far else math.inf for value, _ in estimates])
        if limit > far:
            break
    raise FitError(
        f'CLs does not fall to {level:g} for any "{fitter.model.labels[index]}" up to '
        f"{asimov.positions[-1]:.3g}, so there is no limit. Check that the signal is not empty, and that "
        "no free or heavy-tailed parameter can absorb it."
    )
