"""Where a formula could give the same yields at another value of a parameter. Compiled.

The yields are a parabola in an EFT coefficient, or in the root of an interfering signal's strength. So a
second minimum can lie on its far side.
"""

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import (
        Bool,
        Flags,
        Index,
        Memory,
        Nothing,
        Positions,
        Vector,
        copy,
        fabs,
        sqrt,
    )
    from pyhf_gvm.search.scatter import Scatter

_STEP = cython.declare(cython.double, 0.05)
"""Of the finite differences, relative to 1 + |x|. A parabola is exact at any step."""
_STRAIGHT = cython.declare(cython.double, 1e-16)
"""Yields whose squared second difference is this share of the first are linear, but for rounding."""
_PARABOLIC = cython.declare(cython.double, 0.01)
"""The relative error up to which a parabola describes the yields at its vertex."""


@cython.final
@cython.cclass
class Mirrors(Memory):
    count: Index
    """Of the parameters that formulae use."""
    _parameters: Positions
    _is_rooted: Flags
    _deviance: Deviance
    _at_best: Vector
    _reach: Vector
    """From each one's best value to its mirror image."""
    _slope: Vector
    _second_difference: Vector
    """Of the yields, per step of the parameter in hand."""
    _is_parabola: Flags

    def __init__(self, deviance: Deviance) -> None:
        self._deviance = deviance
        parameters = deviance.yields.formula_parameters
        self.count = len(parameters)
        self._parameters = self.positions(np.fromiter(parameters, np.intp))
        self._reach = self.zeros(self.count)
        self._is_rooted = self.flags(np.fromiter(parameters.values(), bool))
        self._is_parabola = self.zero_flags(self.count)
        bins = deviance.jacobian.bins
        self._at_best = self.zeros(bins)
        self._slope = self.zeros(bins)
        self._second_difference = self.zeros(bins)

    @cython.cfunc
    def note_best(self) -> Nothing:
        """The likelihood must be at the best point."""
        copy(self._deviance.jacobian.bins, self._deviance.yields.totals, self._at_best)

    @cython.cfunc
    def propose(self, which: Index, lower: Vector, upper: Vector, lowest: float, x: Vector) -> Bool:
        """Move one parameter of x, the best point, to its mirror image. True if that is another basin."""
        deviance = self._deviance
        i = self._parameters[which]
        is_squared: Bool = self._is_rooted[which] and x[i] >= 0
        start: float = sqrt(x[i]) if is_squared else x[i]
        low: float = sqrt(max(lower[i], 0.0)) if is_squared else lower[i]
        high: float = sqrt(upper[i]) if is_squared else upper[i]
        room: float = high - start if high - start >= start - low else low - start
        step: float = min(_STEP * (1 + fabs(start)), fabs(room) / 2) * (1 if room > 0 else -1)
        self._reach[which], self._is_parabola[which] = 0, False
        if step == 0:
            return False
        x[i] = _parameter(start + step, is_squared)
        deviance.yields.evaluate(x)
        copy(deviance.jacobian.bins, deviance.yields.totals, self._slope)
        x[i] = _parameter(start + 2 * step, is_squared)
        deviance.yields.evaluate(x)
        steps, is_near_vertex = self._steps_to_mirror()
        mirror: float = min(max(start + steps * step, low), high)
        if mirror == start:
            return False
        self._reach[which] = _parameter(mirror, is_squared) - _parameter(start, is_squared)
        x[i] = _parameter((start + mirror) / 2, is_squared)
        halfway = 2 * deviance.value(x)
        self._is_parabola[which] = self._is_as_predicted((mirror - start) / (2 * step))
        x[i] = _parameter(mirror, is_squared)
        return is_near_vertex or 2 * deviance.value(x) < max(halfway, lowest)

    @cython.cfunc
    def parabolas(self) -> Index:
        """How many parameters the yields were a parabola in. In a ratio they are curved, but never turn."""
        found: Index = 0
        for which in range(self.count):
            found += self._is_parabola[which]
        return found

    @cython.cfunc
    def scatter(self, random: Scatter, x: Vector) -> Nothing:
        """Move them all at once, each to somewhere around its vertex."""
        for which in range(self.count):
            i = self._parameters[which]
            reach = self._reach[which]
            if reach != 0:
                x[i] += reach / 2 + (fabs(reach) + fabs(x[i])) * (4 * random.uniform() - 2)

    @cython.cfunc
    def _is_as_predicted(self, steps: float) -> Bool:
        error, change = 0.0, 0.0
        for b in range(self._deviance.jacobian.bins):
            moved = self._deviance.yields.totals[b] - self._at_best[b]
            error += fabs(moved - steps * (self._slope[b] + steps * self._second_difference[b] / 2))
            change += fabs(moved)
        return error < _PARABOLIC * change

    @cython.cfunc
    def _steps_to_mirror(self) -> tuple[float, Bool]:
        """From the yields after 0, 1 (in `_slope`) and 2 steps: 0 if linear; and whether they are flat."""
        slopes, mixed, seconds = 0.0, 0.0, 0.0
        for b in range(self._deviance.jacobian.bins):
            weight = 1 / max(fabs(self._at_best[b]), 1.0)
            second = self._deviance.yields.totals[b] - 2 * self._slope[b] + self._at_best[b]
            slope = self._slope[b] - self._at_best[b] - second / 2
            self._slope[b], self._second_difference[b] = slope, second
            slopes += weight * slope * slope
            mixed += weight * slope * second
            seconds += weight * second * second
        if not seconds > _STRAIGHT * slopes:
            return 0, False
        # From the vertex itself, which may be a saddle, go as far as changes the yields by 1σ.
        steps = -2 * mixed / seconds
        least = sqrt(2 / sqrt(seconds))
        return (steps, False) if fabs(steps) > least else (least, True)


@cython.cfunc
@cython.exceptval(check=False)
def _parameter(coordinate: float, is_squared: Bool) -> float:
    return coordinate * coordinate if is_squared else coordinate
