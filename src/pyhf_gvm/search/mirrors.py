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

_STEP = cython.declare(cython.double, 0.05)
"""Of the finite differences, relative to 1 + |x|. A parabola is exact at any step."""
_STRAIGHT = cython.declare(cython.double, 1e-16)
"""Yields whose squared second difference is this share of the first are linear, but for rounding."""


@cython.final
@cython.cclass
class Mirrors(Memory):
    count: Index
    """Of the parameters that formulae use."""
    _parameters: Positions
    _is_rooted: Flags
    _deviance: Deviance
    _at_best: Vector
    _one_step_on: Vector

    def __init__(self, deviance: Deviance) -> None:
        self._deviance, parameters = deviance, deviance.yields.formula_parameters
        self.count, self._parameters = len(parameters), self.positions(np.fromiter(parameters, np.intp))
        self._is_rooted = self.flags(np.fromiter(parameters.values(), bool))
        self._at_best, self._one_step_on = (
            self.zeros(deviance.jacobian.bins),
            self.zeros(deviance.jacobian.bins),
        )

    @cython.cfunc
    def note_best(self) -> Nothing:
        """The likelihood must be at the best point."""
        copy(self._deviance.jacobian.bins, self._deviance.yields.totals, self._at_best)

    @cython.cfunc
    def propose(self, which: Index, lower: Vector, upper: Vector, lowest: float, x: Vector) -> Bool:
        """Move one parameter of x, the best point, to its mirror image. True if that is another basin."""
        deviance, i = self._deviance, self._parameters[which]
        is_squared: Bool = self._is_rooted[which] and x[i] >= 0
        start: float = sqrt(x[i]) if is_squared else x[i]
        low: float = sqrt(max(lower[i], 0.0)) if is_squared else lower[i]
        high: float = sqrt(upper[i]) if is_squared else upper[i]
        room: float = high - start if high - start >= start - low else low - start
        step: float = min(_STEP * (1 + fabs(start)), fabs(room) / 2) * (1 if room > 0 else -1)
        if step == 0:
            return False
        x[i] = _parameter(start + step, is_squared)
        deviance.yields.evaluate(x)
        copy(deviance.jacobian.bins, deviance.yields.totals, self._one_step_on)
        x[i] = _parameter(start + 2 * step, is_squared)
        deviance.yields.evaluate(x)
        mirror: float = min(max(start + self._steps_to_mirror() * step, low), high)
        if mirror == start:
            return False
        x[i] = _parameter((start + mirror) / 2, is_squared)
        halfway = 2 * deviance.value(x)
        x[i] = _parameter(mirror, is_squared)
        return 2 * deviance.value(x) < max(halfway, lowest)

    @cython.cfunc
    def _steps_to_mirror(self) -> float:
        """From the yields after 0, 1 and 2 steps. It is 0 if they are linear."""
        slopes, mixed, bends = 0.0, 0.0, 0.0
        for b in range(self._deviance.jacobian.bins):
            weight = 1 / max(fabs(self._at_best[b]), 1.0)
            bend = self._deviance.yields.totals[b] - 2 * self._one_step_on[b] + self._at_best[b]
            slope = self._one_step_on[b] - self._at_best[b] - bend / 2
            slopes += weight * slope * slope
            mixed += weight * slope * bend
            bends += weight * bend * bend
        if not bends > _STRAIGHT * slopes:
            return 0
        # From the vertex itself, which may be a saddle, go as far as changes the yields by 1σ.
        steps, least = -2 * mixed / bends, sqrt(2 / sqrt(bends))
        return steps if fabs(steps) > least else least


@cython.cfunc
@cython.exceptval(check=False)
def _parameter(coordinate: float, is_squared: Bool) -> float:
    return coordinate * coordinate if is_squared else coordinate
