"""Where the corrected likelihood ratio of one parameter is below a threshold."""

import math

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.infer.profiling.trace import Trace
from pyhf_gvm.minimize.crossings import Curve
from pyhf_gvm.results.pieces import piece_around

_ROUNDS = 100
_POINTS_AMONG_RIVALS = 41
_UNLIMITED = 1e12
"""A set that reaches this many widths from the best fit has no end."""

Reach = tuple[float, float]
"""The ends of a set, in widths from the best fit. They change little with a small change of the model."""


def highest_piece(largest_factor: float, level: float) -> float:
    """A minimum that lies higher than this has no piece, if no Bartlett factor exceeds `largest_factor`."""
    return level**2 * largest_factor + 0.5


def search_set(profile: Profile, level: float, reach: Reach | None = None) -> SetSearch:
    """Where √w* is below the level. A lower best fit met on the way starts the search again."""
    for _ in range(10):
        if (search := SetSearch(profile, level, reach)).run():
            return search
    raise FitError("the interval search kept finding lower minima. Check the model for a runaway parameter.")


class SetSearch:
    """After `run`, `pieces` is the confidence set."""

    def __init__(self, profile: Profile, level: float, reach: Reach | None = None) -> None:
        """With the `reach` of a similar set, the first try at each end is often the last."""
        self._expected_reach = reach or (-level, level)
        self.profile, self.level, self.best = profile, level, profile.best
        self.index = int(profile.tested[0])
        problem = profile.fitter.problem
        self.centre = profile.bestfit
        _, self.factor, factor_error, _ = profile.at_best()
        self.width = profile.width() * math.sqrt(self.factor)
        self.bounds = float(problem.lower[self.index]), float(problem.upper[self.index])
        tolerance = 1e-3 * min(level, 1) if factor_error is None else 1e-2
        self.curve = Curve(tolerance, self.centre, self.width)
        self.curve.add(self.centre, 0.0)
        self.trace = Trace(profile, self.width)
        self.trace.anchor(self.centre, self.best)
        self.pieces: list[tuple[float, float]] = []
        self.at_bound = False

    def central_piece(self) -> tuple[float, float]:
        return piece_around(self.centre, self.pieces)

    def reach(self) -> Reach | None:
        """A little past the ends, so that they are bracketed. None unless the set is an ordinary one."""
        if len(self.pieces) > 1 or self.at_bound:
            return None
        low, high = ((end - self.centre) / self.width for end in self.pieces[0])
        past = 1 + self.curve.tolerance / 2 / self.level
        return (low * past, high * past) if max(-low, high) < 2 * self.level else None

    def run(self) -> bool:
        """False if the best fit had to be replaced."""
        wanted = self._first_points()
        for attempt in range(1, _ROUNDS):
            for value, start in wanted:
                self._evaluate(value, start)
                if self.profile.best is not self.best:
                    return False
            if not (wanted := [(value, None) for value in self._next_values(attempt)]):
                return True
        raise FitError("the ends of the interval could not be located. Look at the likelihood with a scan.")

    def _evaluate(self, value: float, start: Array | None) -> None:
        if value == self.centre:
            return
        try:
            changed = self.trace.add(value, start)
        except FitError as error:
            raise FitError(
                f"the search for the interval's ends got as far as {value:.4g}, where {error} "
                "If that is far out, the data hardly bound the parameter: give it bounds."
            ) from None
        for each in changed:
            self.curve.add(each, math.sqrt(self.trace.ratios[each].corrected))

    def _first_points(self) -> list[tuple[float, Array | None]]:
        """Both expected ends, and any other minima with a grid among them. Each comes with a start."""
        fitter, level = self.profile.fitter, self.level
        highest = self.best.deviance + highest_piece(
            self.profile.calibration.largest_factor(fitter.likelihood, fitter.problem), level
        )
        rivals = [x for deviance, x in self.best.rivals if deviance < highest]
        anchors = {round((x[self.index] - self.centre) / self.width, 1): x for x in rivals}
        anchors[0] = self.best.x
        offsets = list(self._expected_reach)
        if max(map(abs, anchors)) > level / 2:
            offsets += np.linspace(
                min(anchors) - 2 * level, max(anchors) + 2 * level, _POINTS_AMONG_RIVALS
            ).tolist()
        points: list[tuple[float, Array | None]] = [
            (float(x[self.index]), x) for offset, x in anchors.items() if abs(offset) > level / 2
        ]
        for offset in offsets:
            nearest = min(anchors, key=lambda anchor: abs(anchor - offset))
            points.append(
                (
                    self._within_bounds(self.centre + offset * self.width),
                    anchors[nearest] if nearest else None,
                )
            )
        return points

    def _next_values(self, attempt: int) -> list[float]:
        """Once there are none, `pieces` is final."""
        curve = self.curve
        crossings = curve.crossings(self.level, attempt)
        values = [crossing.position for crossing in crossings if not crossing.settled]
        ends = [crossing.position for crossing in crossings]
        for side in (0, -1):
            outermost = curve.positions[side]
            if curve.heights[side] > self.level:
                continue
            is_open = outermost == self.bounds[side] or abs(outermost - self.centre) > _UNLIMITED * self.width
            if is_open or math.isinf(further := self._within_bounds(curve.beyond(self.level, side))):
                self.at_bound = True
                ends.append(self.bounds[side])
            elif self.level - curve.heights[side] < 1e-9:
                ends.append(outermost)
            else:
                values.append(further)
        if not values:
            ends.sort()
            self.pieces = list(filter(self._holds_a_minimum, zip(ends[::2], ends[1::2], strict=True)))
        return values

    def _holds_a_minimum(self, piece: tuple[float, float]) -> bool:
        """Between two minima the calibration can grow faster than the ratio, and dip below the level."""
        heights = {value: ratio.raw for value, ratio in self.trace.ratios.items()} | {self.centre: 0.0}
        values = sorted(heights)
        raw = [math.inf, *map(heights.__getitem__, values), math.inf]
        return any(
            piece[0] <= value <= piece[1] and raw[place] <= min(raw[place - 1], raw[place + 1])
            for place, value in enumerate(values, 1)
        )

    def _within_bounds(self, value: float) -> float:
        return min(max(value, self.bounds[0]), self.bounds[1])
