"""A local minimum in spite of the likelihood's edges: corners, negative yields and empty bins. Compiled."""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.densities import STEEP_BARRIER, Densities
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import INFINITY, Bool, Index, Memory, Vector, copy, fabs
    from pyhf_gvm.minimize.newton import Newton

_FIRST_ROUNDING = cython.declare(cython.double, 1e-2)
_LAST_ROUNDING = cython.declare(cython.double, 1e-8)
"""Of a corner. A fit sharpens it tenfold at a time."""
_GENTLE_BARRIER = cython.declare(cython.double, 0.1)
_WALL_GROWTH = cython.declare(cython.double, 30.0)
_MOST_WALL_MOVES = cython.declare(Index, 12)
_NO_YIELD = cython.declare(cython.double, 1e-20)
_INVERTED = cython.declare(cython.double, 30.0)
"""Shifts can turn a tiny sample negative, and its norms then swell it until it cancels any signal. From this
factor on the valley is taken for an artefact of the interpolation, which published results keep out of."""


@cython.final
@cython.cclass
class LocalFit(Memory):
    deviance: Deviance
    newton: Newton
    _densities: Densities
    _start: Vector
    _unpulled: Vector
    _before_floor: Vector

    def __init__(self, deviance: Deviance, settings: Any) -> None:
        self.deviance, self._densities = deviance, deviance.densities
        self.newton = Newton(deviance, settings)
        self._start, self._unpulled = self.zeros(deviance.size), self.zeros(deviance.size)
        self._before_floor = self.zeros(deviance.size)

    @cython.cfunc
    def run_upright(self, x: Vector, tolerance: float) -> float:
        """As `run`, but it ends with an inverted sample only if the descent from no pull at all does too."""
        size = self.deviance.size
        copy(size, x, self._unpulled)
        deviance = self.run(x, tolerance)
        if not self.is_inverted():
            return deviance
        self.deviance.constraints.centre(self._unpulled)
        upright = self.run(self._unpulled, tolerance)
        if self.is_inverted() or not (self.newton.converged and upright < INFINITY):
            return self.run(x, tolerance)
        copy(size, self._unpulled, x)
        return upright

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_inverted(self) -> Bool:
        """Whether a sample of counts is, where the last fit ended."""
        b = self.deviance.yields.bin_with_negative_sample(_INVERTED)
        return b >= 0 and self._densities.is_poisson[b]

    @cython.cfunc
    def run(self, x: Vector, tolerance: float) -> float:
        """Move x to the nearest minimum with no negative yield. The deviance is ∞ if there is none."""
        copy(self.deviance.size, x, self._start)
        self._densities.reset_edges()
        value = self._across_corners(x, tolerance, self._densities.any_poisson, _FIRST_ROUNDING)
        if self.newton.gave_up or not self._densities.is_past_edge:
            return 2 * value
        self.newton.known_minimum = cython.NULL
        if self._has_events_without_yield(STEEP_BARRIER):
            value = self._over_gentler_barriers(x, tolerance)
        for _ in range(_MOST_WALL_MOVES):
            if not self.newton.converged or not self._move_walls(tolerance):
                break
            value = self._across_corners(x, min(tolerance, 1e-8), False, _LAST_ROUNDING)
        return self._without_walls(2 * value, tolerance)

    @cython.cfunc
    def _across_corners(self, x: Vector, tolerance: float, is_far: Bool, rounding: float) -> float:
        """A rounded floor adds events, which can lead into another valley. So it is sharp unless it acts."""
        yields, newton = self.deviance.yields, self.newton
        yields.rounds_floor = False
        if not yields.is_clipped:
            return self._sharpening(x, tolerance, is_far, rounding)
        copy(self.deviance.size, x, self._before_floor)
        known_minimum = newton.known_minimum
        value = self._sharpening(x, tolerance, is_far, rounding)
        if (newton.converged or newton.gave_up) and not yields.is_below_floor:
            return value
        copy(self.deviance.size, self._before_floor, x)
        newton.known_minimum, yields.rounds_floor = known_minimum, True
        return self._sharpening(x, tolerance, is_far, rounding)

    @cython.cfunc
    def _sharpening(self, x: Vector, tolerance: float, is_far: Bool, rounding: float) -> float:
        """A minimum often lies on a corner of code0, code1 or clipping, so round those, less and less."""
        yields = self.deviance.yields
        if not (yields.has_corners or yields.rounds_floor):
            return self.newton.descend(x, tolerance, is_far)
        while rounding > _LAST_ROUNDING / 2:
            yields.rounding = rounding
            self.newton.descend(x, tolerance, is_far)
            if self.newton.gave_up:
                break
            self.newton.known_minimum = cython.NULL
            rounding = rounding / 10
            is_far = False
        yields.rounding = 0
        return self.deviance.value(x)

    @cython.cfunc
    def _has_events_without_yield(self, share: float) -> Bool:
        densities, totals = self._densities, self.deviance.yields.totals
        for b in range(densities.jacobian.bins):
            if (
                densities.is_poisson[b]
                and densities.counts[b] > 0
                and totals[b] <= share * densities.counts[b] + _NO_YIELD
            ):
                return True
        return False

    @cython.cfunc
    def _over_gentler_barriers(self, x: Vector, tolerance: float) -> float:
        copy(self.deviance.size, self._start, x)
        self._densities.barrier = _GENTLE_BARRIER
        while self._densities.barrier > 1e3 * STEEP_BARRIER:
            self._across_corners(x, tolerance, True, _FIRST_ROUNDING)
            self._densities.barrier /= 300
        was_found = self.newton.converged
        self._densities.barrier = STEEP_BARRIER
        value = self._across_corners(x, tolerance, True, _FIRST_ROUNDING)
        # If even a gentle barrier can't lift a yield above 0, that is the answer, however the steep one ends.
        self.newton.converged |= was_found and self._has_events_without_yield(0)
        return value

    @cython.cfunc
    def _move_walls(self, tolerance: float) -> Bool:
        """The method of multipliers: move and stiffen a wall until its yield is 0. False if all are."""
        densities = self._densities
        totals = self.deviance.yields.totals
        error = 0.0
        for b in range(densities.jacobian.bins):
            if (depth := self._depth(b)) > 0:
                error = max(error, fabs(totals[b]) * max(densities.stiffness[b] * depth, 1))
        if error <= tolerance / 100:
            return False
        for b in range(densities.jacobian.bins):
            depth = self._depth(b)
            densities.wall[b] = depth / _WALL_GROWTH
            densities.stiffness[b] *= _WALL_GROWTH if depth > 0 else 1
        return True

    @cython.cfunc
    def _depth(self, b: Index) -> float:
        is_empty: Bool = self._densities.is_poisson[b] and self._densities.counts[b] == 0
        return max(self._densities.wall[b] - self.deviance.yields.totals[b], 0) if is_empty else 0

    @cython.cfunc
    def _without_walls(self, deviance: float, tolerance: float) -> float:
        for b in range(self._densities.jacobian.bins):
            if self._depth(b) > 0 and self.deviance.yields.totals[b] < -tolerance:
                return INFINITY
            deviance -= self._densities.stiffness[b] * self._depth(b) ** 2
        return INFINITY if self._has_events_without_yield(0) else deviance
