"""Asymptotic upper limits: the last value at which CLs falls to a level."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyhf_gvm.errors import FitError
from pyhf_gvm.infer import asymptotics, doubts
from pyhf_gvm.infer.calculator import ASIMOV, OBSERVED, Calculator, Hypotheses
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.numerics.crossings import Curve
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.hypotheses import Limit

TOLERANCE = 3e-3
"""In σ. The last interpolation leaves a limit about a hundred times closer."""
_ROUNDS = 120
_UNLIMITED = 1e11
"""A limit this many widths above the best fit is infinite."""
_LOOK_BEYOND = 1e3
"""Up to this multiple of a crossing, a growing Bartlett factor may bring CLs back above the level."""
_SMOOTH_FACTOR = 1.02
"""Between two points whose factors differ by less than this, the factor is taken to have no jump."""
_NARROWEST_ISLAND = 1e-3
"""Relative to its position."""


class _Correction(NamedTuple):
    """What the Bartlett factor does at one point of a curve."""

    factors: Array
    lowest_height: float
    """The height there under the largest factor possible."""


class _LimitCurve(Curve):
    """A curve whose raw statistic only rises, but whose correction can pull it back below a level."""

    def __init__(self, tolerance: float, width: float, at_zero: Array) -> None:
        super().__init__(tolerance, 0.0, width)
        self.add(0.0, 0.0, at_zero.copy())
        self.corrections: dict[float, _Correction] = {}

    def unchecked(self, level: float, crossing: float) -> list[float]:
        """Values above the crossing to evaluate, before all of them can be called excluded."""
        above = [point for point in zip(self.positions, self.heights, strict=True) if point[0] >= crossing]
        if not above or not self.corrections:
            return []
        wanted = []
        for (low, height), (high, _) in pairwise(above):
            growth = max(self.corrections[high].factors / self.corrections[low].factors)
            may_dip = growth > _SMOOTH_FACTOR and height / math.sqrt(growth) <= level
            if may_dip and high - low > _NARROWEST_ISLAND * high:
                wanted.append(math.sqrt(low * high))
        last = above[-1][0]
        if (lowest := self.corrections[last].lowest_height) <= level and last < _LOOK_BEYOND * crossing:
            longest = 2 if last < 10 * crossing else 5
            wanted.append(last * min(max(1.1 * level / max(lowest, 1e-3), 1.3), longest))
        return wanted


def asymptotic_limit(
    hypotheses: Hypotheses,
    correction: Correction,
    level: float,
    *,
    clipped: bool = False,
    tolerance: float = TOLERANCE,
) -> Limit:
    """Each expected limit is where √q_A reaches a known height, so one curve serves all five."""
    search = _Search(hypotheses, correction, level, clipped, 1e-2 if correction.toys else tolerance)
    both, expected_only = search.first_values()
    for attempt in range(1, _ROUNDS):
        search.evaluate(both, expected_only)
        (limit,), both = search.progress(search.observed, [search.observed_height], attempt)
        expected, expected_only = search.progress(search.asimov, search.heights, attempt)
        if math.isinf(limit):
            break
        if not both and not expected_only:
            return search.result(limit, expected)
    raise FitError(
        f'CLs does not fall to {level:g} for good at any "{hypotheses.name}" up to '
        f"{search.observed.positions[-1]:.3g}, so there is no limit. Check that the signal is not empty, and "
        "that no free or heavy-tailed parameter can absorb it."
    )


class _Search:
    """The observed CLs and the Asimov √q_A, as far as they are known."""

    def __init__(
        self, hypotheses: Hypotheses, correction: Correction, level: float, clipped: bool, tolerance: float
    ) -> None:
        self.hypotheses, fitter = hypotheses, hypotheses.fitter
        self.observed_height = asymptotics.cls_height(level)
        self.heights = [
            asymptotics.separation_to_exclude(level, n, clipped=clipped) for n in asymptotics.BAND
        ]
        self.largest_factor = 1.0
        if correction.recipe != "none":
            self.largest_factor = float(correction.largest_factor(fitter.likelihood, fitter.problem)[0])
        margin = self.observed_height**2 * self.largest_factor + 1
        self.first, self.rivals = hypotheses.first_fits(margin=margin)
        self.calculator = Calculator(hypotheses, correction, self.first)
        self.widths = self.calculator.profile.widths()[:, 0].tolist()
        at_zero = self.first.x[1]
        self.observed = _LimitCurve(tolerance * min(self.observed_height, 1), self.widths[OBSERVED], at_zero)
        self.asimov = _LimitCurve(tolerance * min(*self.heights, 1), self.widths[ASIMOV], at_zero)
        self._anchor_at_best_fit()

    def _anchor_at_best_fit(self) -> None:
        """Up to the best fit q is 0, and CLs is at least a half."""
        self.bestfit = max(float(self.calculator.bestfit[OBSERVED]), 0)
        self.far = _UNLIMITED * max(self.widths) + 2 * self.bestfit
        if self.observed_height > asymptotics.cls_height(0.5):
            self.observed = _LimitCurve(self.observed.tolerance, self.observed.width, self.first.x[1])
            self.observed.add(self.bestfit, 0.0, self.calculator.profile.best.x[OBSERVED].copy())
            self.observed.origin = self.bestfit

    def first_values(self) -> tuple[list[float], list[float]]:
        guess = self.bestfit + max(self.widths) * self.observed_height
        # Another minimum above the best fit can keep larger values from being excluded.
        others = self.rivals.x[self.rivals.item == 0]
        self._rival_starts = {x[self.hypotheses.poi]: x for x in others if x[self.hypotheses.poi] > guess}
        return [guess, *self._rival_starts], [self.widths[ASIMOV] * height for height in self.heights[::2]]

    def evaluate(self, both: list[float], expected_only: list[float]) -> None:
        values = [*both, *both, *expected_only]
        items = np.repeat([OBSERVED, ASIMOV], [len(both), len(both) + len(expected_only)])
        starts = [self._rival_starts.get(value, self.observed.start_at(value)) for value in both]
        starts += map(self.asimov.start_at, values[len(both) :])
        ratios = self.calculator.at(items, np.array(values), np.array(starts))
        if ratios.is_lower:
            self.observed = _LimitCurve(self.observed.tolerance, self.observed.width, self.first.x[1])
            self._anchor_at_best_fit()
        for point, (item, value) in enumerate(zip(items, values, strict=True)):
            curve, own = (
                (self.asimov, [point]) if item == ASIMOV else (self.observed, [point, point + len(both)])
            )
            curve.add(value, self._height(ratios.corrected[own]), ratios.x[point])
            if self.largest_factor > 1:
                lowest = self._height(ratios.raw[own] / self.largest_factor)
                curve.corrections[value] = _Correction(ratios.factor.value[own], lowest)

    def _height(self, statistics: Array) -> float:
        """From q_A alone, or from q and q_A."""
        if len(statistics) == 1:
            return math.sqrt(statistics[0])
        q, q_asimov = statistics.tolist()
        return asymptotics.cls_height(asymptotics.observed(q, q_asimov, self.hypotheses.test_stat).cls)

    def progress(
        self, curve: _LimitCurve, heights: list[float], attempt: int
    ) -> tuple[list[float], list[float]]:
        """The last crossing of each height so far, and the values to evaluate next."""
        limits, wanted = [], []
        for height in heights:
            position, settled = curve.last_crossing(height, attempt)
            limits.append(position if position < self.far else math.inf)
            if position < self.far:
                wanted += curve.unchecked(height, position) if settled else [position]
        return limits, list(dict.fromkeys(wanted))

    def result(self, limit: float, expected: list[float]) -> Limit:
        hypotheses, fitter, at_limit = (
            self.hypotheses,
            self.hypotheses.fitter,
            self.observed.nearest_fit(limit),
        )
        asimov_fits = [self.asimov.nearest_fit(value) for value in expected if math.isfinite(value)]
        found = hypotheses.doubts(self.first, self.rivals, [at_limit, *asimov_fits])
        found += doubts.of_counts(fitter, self.first.x[1], at_limit)
        at_bound = fitter.at_bound(fitter.problem.holding(hypotheses.poi, limit), at_limit)
        return Limit(limit, expected, doubts=found, at_bound=at_bound)
