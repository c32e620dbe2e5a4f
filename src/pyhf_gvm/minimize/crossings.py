"""Where a costly curve crosses a level. The caller evaluates it, at the positions that this asks for."""

import math
from bisect import bisect_left
from typing import NamedTuple

_PATIENCE = 5
_RESOLUTION = 1e-9
"""How closely a jump is located, relative to its own distance from the origin."""
_WIDE_BRACKET = 10
"""Over a larger ratio of distances a heavy tail is nothing like straight, so the bracket is halved."""
_FLAT_ALLOWANCE = 2
"""In tolerances: the relative precision of a crossing, however flat the curve is."""


class Crossing(NamedTuple):
    """The best estimate so far. If it isn't settled, the curve should be evaluated there next."""

    position: float
    settled: bool


class Curve:
    """A nearly straight function, in units of σ."""

    def __init__(self, tolerance: float, origin: float, width: float) -> None:
        """The curve is 0 at the `origin`, and rises by about 1 over a `width`."""
        self.tolerance, self.origin, self.width = tolerance, origin, width
        self.positions: list[float] = []
        self.heights: list[float] = []

    def add(self, position: float, height: float) -> None:
        """A position that is known already gets the new height."""
        place = bisect_left(self.positions, position)
        if place < len(self.positions) and self.positions[place] == position:
            self.heights[place] = height
        else:
            self.positions.insert(place, position)
            self.heights.insert(place, height)

    def steepness(self, position: float) -> float:
        """The size of the slope, from the nearest points whose heights clearly differ."""
        near = sorted(
            zip(self.positions, self.heights, strict=True), key=lambda point: abs(point[0] - position)
        )
        other = next(point for point in near[1:] if abs(point[1] - near[0][1]) > 10 * self.tolerance)
        return abs((other[1] - near[0][1]) / (other[0] - near[0][0]))

    def crossings(self, level: float, attempt: int) -> list[Crossing]:
        """Every crossing between known points, from left to right."""
        above = [height > level for height in self.heights]
        return [self._refine(i, level, attempt) for i in range(len(above) - 1) if above[i] != above[i + 1]]

    def last_crossing(self, level: float, attempt: int) -> Crossing:
        """Where a curve that starts at 0 rises through the level for good."""
        if self.heights[-1] <= level:
            return Crossing(self.beyond(level, -1), settled=False)
        return self.crossings(level, attempt)[-1]

    def beyond(self, level: float, side: int) -> float:
        """Where to look next, if the outermost point on a side (0 or -1) is still below the level.

        It is infinite once the curve has levelled off, as where other parameters absorb this one.
        """
        position = self.positions[side]
        height = self.heights[side]
        origin = self.origin
        inner = side + 1 if side == 0 else side - 1
        farthest = 4 * (position - origin)
        rise = height - self.heights[inner]
        is_long_step = abs(position - origin) > 3 * abs(self.positions[inner] - origin) > 0
        if is_long_step and height > 0.01 and abs(rise) < 1e-4 * height:
            return math.copysign(math.inf, farthest)
        if not 0 < rise < math.inf:
            return position + farthest
        # A little past the estimate, so that the next point usually closes the bracket.
        miss = level - height
        overshoot = max(min(miss, 0.05) * miss, self.tolerance / 2)
        step = (position - self.positions[inner]) * (miss + overshoot) / rise
        return position + min(step, farthest, key=abs)

    def _refine(self, left: int, level: float, attempt: int) -> Crossing:
        low, high = self.positions[left : left + 2]
        below, above = self.heights[left : left + 2]
        rising = above > below
        trend = 1 if rising else -1
        middle = (low + high) / 2
        near, far = sorted(max(abs(end - self.origin), self.width) for end in (low, high))
        if high - low <= _RESOLUTION * near or middle in (low, high):
            return Crossing(low if rising else high, True)
        if far > _WIDE_BRACKET * near and (low - self.origin) * (high - self.origin) >= 0:
            return Crossing(self.origin + math.copysign(math.sqrt(near * far), middle - self.origin), False)
        if math.isinf(above - below):
            return Crossing(middle, False)
        slope = (high - low) / (above - below)
        miss = min(abs(below - level), abs(above - level))
        # A heavy tail can be so flat that a small miss in height is a large one in position.
        settled = miss < self.tolerance and miss * abs(slope) < _FLAT_ALLOWANCE * self.tolerance * far
        if not settled and attempt > _PATIENCE and attempt % 2:
            return Crossing(middle, False)
        position = low + (level - below) * slope
        # Inverse quadratic interpolation, with the nearest further point that continues the trend.
        others = [
            (self.positions[i], self.heights[i])
            for i, inner, sign in ((left - 1, below, -1), (left + 2, above, 1))
            if 0 <= i < len(self.heights) and 1e-4 < sign * (self.heights[i] - inner) * trend < math.inf
        ]
        if others:
            third, height = min(others, key=lambda point: abs(point[1] - level))
            curvature = ((third - high) / (height - above) - slope) / (height - below)
            if low < (curved := position + curvature * (level - below) * (level - above)) < high:
                position = curved
        return Crossing(position, settled)
