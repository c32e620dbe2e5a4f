"""A curve of exclusion against the parameter of interest, whose last crossing of a level is a limit."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import truediv
from typing import NamedTuple

from pyhf_gvm.infer.profiling.statistic import Ratio
from pyhf_gvm.minimize.crossings import Curve

_LOOK_BEYOND = 1e3
"""Up to this multiple of a crossing, a heavier tail may bring CLs back above the level."""
_SMOOTH_FACTOR = 1.02
"""Between two points whose factors differ by less than this, the factor is taken to have no jump."""
_NARROWEST_ISLAND = 1e-3
"""Relative to its position."""

Heights = Callable[..., list[float]]
"""From a χ² for each ratio, to a height for each curve."""


class _Correction(NamedTuple):
    """What the calibration does at one point of a curve."""

    factors: list[float]
    lowest_height: float
    """The height there under the largest factor possible."""


class LimitCurve(Curve):
    """A curve whose raw statistic only rises, but whose calibration can pull it back below a level."""

    def __init__(self, tolerance: float, origin: float, width: float) -> None:
        super().__init__(tolerance, origin, width)
        self.add(origin, 0.0)
        self.corrections: dict[float, _Correction] = {}

    def unchecked(self, level: float, crossing: float) -> list[float]:
        """Values above the crossing to evaluate, before all of them can be called excluded."""
        above = [
            point
            for point in zip(self.positions, self.heights, strict=True)
            if point[0] >= crossing and point[0] in self.corrections
        ]
        if not above:
            return []
        wanted = []
        for (low, height), (high, _) in pairwise(above):
            # Only some points have the ratios of the band's own data.
            before, after = self.corrections[low].factors, self.corrections[high].factors
            growth = max(map(truediv, after, before, strict=False))
            may_dip = growth > _SMOOTH_FACTOR and height / math.sqrt(growth) <= level
            if may_dip and high - low > _NARROWEST_ISLAND * high:
                wanted.append(math.sqrt(low * high))
        last = above[-1][0]
        if (lowest := self.corrections[last].lowest_height) <= level and last < _LOOK_BEYOND * crossing:
            # Far above the crossing the curve is flat, and short steps would take long to get anywhere.
            shortest, longest = (1.15, 2) if last < 1.3 * crossing else (3, 5)
            wanted.append(last * min(max(1.1 * level / max(lowest, 1e-3), shortest), longest))
        return wanted


def add_point(
    curves: Sequence[LimitCurve],
    value: float,
    ratios: Sequence[Ratio],
    heights: Heights,
    largest_factor: float,
) -> None:
    for curve, height in zip(curves, heights(*[ratio.corrected for ratio in ratios]), strict=True):
        curve.add(value, height)
    if largest_factor > 1:
        factors = [ratio.factor for ratio in ratios]
        lowest = heights(*[ratio.raw / largest_factor for ratio in ratios])
        for curve, height in zip(curves, lowest, strict=True):
            curve.corrections[value] = _Correction(factors, height)
