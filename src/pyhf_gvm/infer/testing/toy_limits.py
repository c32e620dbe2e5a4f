"""Upper limits from toys: add values until each crossing is bracketed, then toys until it is precise."""

import math
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.asymptotics import BAND, cls_height
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.toy_runs import MOST_DEFAULT_TOYS, ToyOptions
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.testing.calculator import Hypotheses
from pyhf_gvm.infer.testing.limit_search import asymptotic_limit
from pyhf_gvm.infer.testing.weighted_toys import ToyPoint, WeightedToys
from pyhf_gvm.results.hypotheses import BAND_COLUMNS, ClsScan, Limit

_ROUNDS = 60
_FARTHEST = 1e3
"""A limit this many times the first guesses is infinite."""
_FURTHER = (1.5, 3.0)
"""Multiples of the observed limit that must be excluded too, where heavy tails could bring CLs back."""
_HIGHEST = 10.0
"""In σ: what a CLs that no toy reaches counts for in an interpolation."""


class _Goal(NamedTuple):
    """For one of the six limits."""

    sigmas: float
    ratio: float
    """How wide a bracket may be, in height and in the POI, for a straight line to cross it."""
    precision: float
    """The relative Monte Carlo error that the default number of toys reaches."""


# The brackets bias the observed limit by under 0.5%, and an expected one by under 2%.
_GOALS = [_Goal(0.35, 1.35, 0.02), *(_Goal(0.7, 1.7, 0.03 if abs(n) == 2 else 0.02) for n in BAND)]


def toy_limit(
    hypotheses: Hypotheses,
    calibration: Calibration,
    options: ToyOptions,
    level: float,
    scan: Array | None = None,
) -> Limit:
    """The search starts from the values of `scan`, or from the asymptotic limits."""
    toys = WeightedToys(hypotheses, calibration, options)
    first = _first_values(hypotheses, level) if scan is None else scan[scan > 0].tolist() or [1.0]
    if hypotheses.fitter.model.signal_path:
        # The toys' CLs may come back above the level where that of the formulae only comes near it.
        minima = toys.calculator.observed.other_minima() + toys.calculator.asimov.other_minima()
        first += [x[hypotheses.poi] for x in minima if x[hypotheses.poi] > 0]
    curves = _Curves(cls_height(level))
    wanted = dict.fromkeys(map(float, first), options.ntoys)
    for _ in range(_ROUNDS):
        for ntoys in sorted(set(wanted.values())):
            curves.add(toys.at(sorted(value for value in wanted if wanted[value] == ntoys), ntoys))
        wanted = curves.wanted(options) or curves.further(hypotheses, options)
        wanted = {value: ntoys for value, ntoys in wanted.items() if value < _FARTHEST * max(first)}
        if not wanted:
            break
    observed, *expected = limits = [curves.crossing(curve) for curve in range(len(_GOALS))]
    if math.isinf(observed):
        raise FitError(
            f'the toys\' CLs does not fall to {level:g} for any "{hypotheses.name}" up to '
            f"{curves.values[-1]:.3g}, so there is no limit. Check that no parameter can absorb the signal."
        )
    nearest = curves.points[curves.below(0)]
    errors = [curves.error(curve) for curve in range(len(_GOALS))]
    return Limit(
        observed,
        expected,
        doubts=toys.calculator.doubts([nearest.fit]) + _of_precision(limits, errors, options),
        at_bound=hypotheses.fitter.at_bound(nearest.fit, [hypotheses.poi]),
        observed_error=errors[0],
        expected_errors=errors[1:],
        toys=toys.drawer.count,
        scan=curves.as_scan(hypotheses.name, toys.calibration.recipe, scan),
    )


def _of_precision(limits: list[float], errors: list[float], options: ToyOptions) -> list[str]:
    columns = zip(BAND_COLUMNS, limits, errors, _GOALS, strict=True)
    rough = [
        f"{error / limit:.1%} ({name})"
        for name, limit, error, goal in columns
        if error > goal.precision * limit
    ]
    ntoys = MOST_DEFAULT_TOYS if options.may_draw_more else options.ntoys
    cause = "the most that are drawn by default" if options.may_draw_more else "as asked"
    if not rough:
        return []
    return [
        f"The toys stopped at {ntoys}, {cause}, where a limit's Monte Carlo error is {', '.join(rough)}. "
        "Raise ntoys for a better one."
    ]


def _first_values(hypotheses: Hypotheses, level: float) -> list[float]:
    """The uncorrected asymptotic limits, which heavy tails disturb least."""
    observed, expected = asymptotic_limit(hypotheses, Calibration("none"), level)
    median = min(expected[2], 3 * observed)
    half_bracket = 0.07 * min(median, observed)
    band = np.minimum(expected, 3 * median) * [0.9, 1, 1, 1, 1.1]
    band = band[np.abs(band - observed) > 2 * half_bracket]
    return [observed - half_bracket, observed + half_bracket, *band.tolist()]


class _Curves:
    """The six curves of CLs, in σ. At 0 they are all 0, and the points come after that."""

    def __init__(self, height: float) -> None:
        self.height = height
        self.points: list[ToyPoint] = []

    def add(self, points: list[ToyPoint]) -> None:
        by_value = {point.value: point for point in (*self.points, *points)}
        self.points = [by_value[value] for value in sorted(by_value)]
        self.values = [0.0, *sorted(by_value)]
        cls = np.array([np.vstack([np.where(p.is_upper_bound, 0, p.cls), p.replicas]) for p in self.points])
        self._all_heights = np.pad(np.vectorize(cls_height)(cls), ((1, 0), (0, 0), (0, 0)))
        """(values, the toys and then each of their replicas, curves)"""
        self.heights = self._all_heights[:, 0]

    def below(self, curve: int, replica: int = 0) -> int:
        """The place in `values` of the last one that is not excluded; in `points`, that of the next."""
        return int(np.flatnonzero(self._all_heights[:, replica, curve] <= self.height)[-1])

    def crossing(self, curve: int, replica: int = 0) -> float:
        place, heights = self.below(curve, replica), self._all_heights[:, replica, curve].clip(max=_HIGHEST)
        if place == len(self.points):
            # A replica that has left the values tried still has to count.
            return self.values[-1] * self.height / max(heights[-1], 0.1) if replica else math.inf
        return float(np.interp(self.height, heights[place : place + 2], self.values[place : place + 2]))

    def error(self, curve: int) -> float:
        if self.below(curve) == len(self.points):
            return math.inf
        replicas = range(1, self._all_heights.shape[1])
        return float(np.std([self.crossing(curve, replica) for replica in replicas], ddof=1))

    def wanted(self, options: ToyOptions) -> dict[float, int]:
        """The values to test next, each with its number of toys."""
        requests = [each for curve in range(len(_GOALS)) for each in self._wanted_for(curve, options)]
        return dict(sorted(requests))

    def _wanted_for(self, curve: int, options: ToyOptions) -> list[tuple[float, int]]:
        goal, place = _GOALS[curve], self.below(curve)
        if place == len(self.points):
            growth = 1.2 * self.height / max(self.heights[-1, curve], 0.1)
            return [(self.values[-1] * min(max(growth, 1.5), 3), options.ntoys)]
        low, high = self.values[place : place + 2]
        rise = self.heights[place + 1, curve] - self.heights[place, curve]
        # A jump of CLs, as counts give, is located no better than this.
        is_located = high - low < 0.005 * min(high, self.crossing(3))
        if not is_located and (rise > goal.sigmas or high > goal.ratio * low):
            return [
                (math.sqrt(low * high) or high / 2, min(end.ntoys for end in self._between(place, place)))
            ]
        excess = self.error(curve) / (goal.precision * self.crossing(curve))
        if excess <= 1 or not options.may_draw_more:
            return []
        # The error may come from a point that lies outside the bracket only by luck.
        places = [self.below(curve, replica) for replica in range(self._all_heights.shape[1])]
        points = self._between(min(places), max(places))
        ntoys = min(point.ntoys for point in points)
        needed = min(math.ceil(ntoys * min(max(1.3 * excess**2, 2), 16) / 1000) * 1000, MOST_DEFAULT_TOYS)
        return [(point.value, needed) for point in points if point.ntoys < needed]

    def _between(self, first: int, last: int) -> list[ToyPoint]:
        """The ends of the brackets that start at these places in `values`."""
        return self.points[max(first - 1, 0) : last + 1]

    def further(self, hypotheses: Hypotheses, options: ToyOptions) -> dict[float, int]:
        if not hypotheses.fitter.likelihood.terms.count:
            return {}
        further = [multiple * self.crossing(0) for multiple in _FURTHER]
        untried = [each for each in further if not any(0.8 < value / each < 1.25 for value in self.values)]
        return dict.fromkeys(untried, options.ntoys)

    def as_scan(self, poi: str, recipe: str, values: Array | None) -> ClsScan:
        """At every value tried, or at just these. At 0, CLs is 1."""
        cls = np.array([np.ones(len(_GOALS)), *(point.cls for point in self.points)])
        is_bound = np.array([np.zeros(len(_GOALS), bool), *(point.is_upper_bound for point in self.points)])
        values = np.array(self.values) if values is None else values
        rows = np.searchsorted(self.values, values)
        return ClsScan(poi, values, cls[rows, 0], cls[rows, 1:], recipe, is_bound[rows])
