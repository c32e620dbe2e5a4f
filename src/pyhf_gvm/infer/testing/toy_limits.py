"""Upper limits from toys: add values until each crossing is bracketed, then toys until it is precise."""

import math
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.asymptotics import cls_height
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.toy_runs import MOST_DEFAULT_TOYS, ToyOptions
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.testing.calculator import Hypotheses
from pyhf_gvm.infer.testing.limit_search import asymptotic_limit
from pyhf_gvm.infer.testing.weighted_toys import ToyPoint, WeightedToys
from pyhf_gvm.results.hypotheses import ClsScan, Limit

PRECISION = 0.02
"""The relative Monte Carlo error of the observed limit that the default number of toys reaches."""
_ROUNDS = 40
_FARTHEST = 1e3
"""A limit this many times the first guesses is infinite."""
_FURTHER = (1.5, 3.0)
"""Multiples of the observed limit that must be excluded too, where heavy tails could bring CLs back."""
_LEAST_RISE = 0.1
"""In σ: a slope is taken over at least this much on each side of a crossing, to stand out from the noise."""


class _Bracket(NamedTuple):
    """How wide a bracket may be for a straight line to cross it."""

    sigmas: float
    ratio: float


# These bias the observed limit by under 0.5%, and an expected one by under 2%.
_WIDEST = [_Bracket(0.35, 1.35), *[_Bracket(0.7, 1.7)] * 5]


def toy_limit(
    hypotheses: Hypotheses,
    calibration: Calibration,
    options: ToyOptions,
    level: float,
    scan: Array | None = None,
) -> Limit:
    """The search starts from the values of `scan`, or from the asymptotic limits."""
    toys = WeightedToys(hypotheses, calibration, options)
    height = cls_height(level)
    wanted = _first_values(hypotheses, level) if scan is None else scan[scan > 0].tolist()
    curves = _Curves(height)
    farthest = _FARTHEST * max(wanted, default=1.0)
    for _ in range(_ROUNDS):
        curves.add(toys.at(sorted(set(wanted or [1.0])), options.ntoys))
        wanted = [value for value in curves.wanted(hypotheses) if value < farthest]
        while not wanted and options.may_draw_more and (imprecise := curves.imprecise()):
            curves.add(toys.at(*imprecise))
            wanted = [value for value in curves.wanted(hypotheses) if value < farthest]
        if not wanted:
            break
    observed, *expected = (curves.crossing(curve) for curve in range(len(_WIDEST)))
    if math.isinf(observed):
        raise FitError(
            f'the toys\' CLs does not fall to {level:g} for any "{hypotheses.name}" up to '
            f"{curves.values[-1]:.3g}, so there is no limit. Check that no parameter can absorb the signal."
        )
    fitter = hypotheses.fitter
    nearest = curves.points[curves.below(0)]
    error = curves.error()
    found = toys.calculator.doubts([nearest.fit])
    if error > PRECISION * observed:
        cause = "the most that are drawn by default" if options.may_draw_more else "as asked"
        found.append(
            f"The toys stopped at {nearest.ntoys}, {cause}, where the observed limit's Monte Carlo error is "
            f"{error / observed:.1%}. Raise ntoys for a better one."
        )
    return Limit(
        observed,
        expected,
        doubts=found,
        at_bound=fitter.at_bound(nearest.fit, [hypotheses.poi]),
        observed_error=error,
        toys=toys.drawer.count,
        scan=curves.as_scan(hypotheses.name, toys.calibration.recipe, scan),
    )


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
        rows = [
            np.where(p.is_upper_bound, np.inf, list(map(cls_height, p.cls.tolist()))) for p in self.points
        ]
        self.heights = np.array([np.zeros(len(_WIDEST)), *rows])

    def below(self, curve: int) -> int:
        """The place in `values` of the last one that is not excluded; in `points`, that of the next."""
        return int(np.flatnonzero(self.heights[:, curve] <= self.height)[-1])

    def crossing(self, curve: int) -> float:
        place = self.below(curve)
        if place == len(self.points):
            return math.inf
        return float(
            np.interp(
                self.height,
                self.heights[place : place + 2, curve].clip(max=10),
                self.values[place : place + 2],
            )
        )

    def wanted(self, hypotheses: Hypotheses) -> list[float]:
        wanted = []
        for curve, widest in enumerate(_WIDEST):
            if (place := self.below(curve)) == len(self.points):
                wanted.append(
                    self.values[-1] * min(max(1.2 * self.height / max(self.heights[-1, curve], 0.1), 1.5), 3)
                )
                continue
            low, high = self.values[place : place + 2]
            rise = self.heights[place + 1, curve] - self.heights[place, curve]
            # A jump of CLs, as counts give, is located no better than this.
            is_located = high - low < 0.005 * min(high, self.crossing(3))
            if not is_located and (rise > widest.sigmas or high > widest.ratio * low):
                wanted.append(math.sqrt(low * high) or high / 2)
        if not wanted and hypotheses.fitter.likelihood.terms.count:
            further = [multiple * self.crossing(0) for multiple in _FURTHER]
            wanted = [each for each in further if not any(0.8 < value / each < 1.25 for value in self.values)]
        return wanted

    def error(self) -> float:
        """Of the observed limit. The two ends share most toys, so their errors are taken to add linearly."""
        place = self.below(0)
        heights = self.heights[:, 0].clip(max=10)
        low = max((i for i in range(place + 1) if heights[i] < self.height - _LEAST_RISE), default=0)
        rising = [i for i in range(place + 1, len(heights)) if heights[i] > self.height + _LEAST_RISE]
        high = min(rising, default=len(heights) - 1)
        slope = (heights[high] - heights[low]) / (self.values[high] - self.values[low])
        errors = [0.0, *(point.relative_error for point in self.points)]
        # d ln CLs / d height, at the level.
        steepness = (
            math.sqrt(2 / math.pi) * math.exp(-(self.height**2) / 2) / math.erfc(self.height / math.sqrt(2))
        )
        return float(np.interp(self.crossing(0), self.values, errors) / steepness / slope)

    def imprecise(self) -> tuple[list[float], int] | None:
        """The values around the observed limit, and the toys that they need, if they have too few."""
        place = self.below(0)
        if place == len(self.points) or (excess := self.error() / (PRECISION * self.crossing(0))) <= 1:
            return None
        ends = self.points[max(place - 1, 0) : place + 1]
        fewest = min(point.ntoys for point in ends)
        needed = min(math.ceil(fewest * min(max(1.3 * excess**2, 2), 16) / 1000) * 1000, MOST_DEFAULT_TOYS)
        return ([p.value for p in ends if p.ntoys < needed], needed) if fewest < MOST_DEFAULT_TOYS else None

    def as_scan(self, poi: str, recipe: str, values: Array | None) -> ClsScan:
        """At every value tried, or at just these. At 0, CLs is 1."""
        cls = np.array([np.ones(len(_WIDEST)), *(point.cls for point in self.points)])
        is_bound = np.array([np.zeros(len(_WIDEST), bool), *(point.is_upper_bound for point in self.points)])
        values = np.array(self.values) if values is None else values
        rows = np.searchsorted(self.values, values)
        return ClsScan(poi, values, cls[rows, 0], cls[rows, 1:], recipe, is_bound[rows])
