"""Where a formula could give the same yields at another value of a parameter. Compiled.

An EFT coefficient or an interference makes the yields a parabola, so a second minimum lies on its far side.
"""

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import Bool, Index, Memory, Nothing, Positions, Vector, copy, fabs, sqrt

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
    _deviance: Deviance
    _at_best: Vector
    _one_step_on: Vector

    def __init__(self, deviance: Deviance) -> None:
        self._deviance, parameters = deviance, deviance.yields.formula_parameters
        self.count, self._parameters = len(parameters), self.positions(np.array(parameters, dtype=np.intp))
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
        start: float = x[i]
        room: float = upper[i] - start if upper[i] - start >= start - lower[i] else lower[i] - start
        step: float = min(_STEP * (1 + fabs(start)), fabs(room) / 2) * (1 if room > 0 else -1)
        if step == 0:
            return False
        x[i] = start + step
        deviance.yields.evaluate(x)
        copy(deviance.jacobian.bins, deviance.yields.totals, self._one_step_on)
        x[i] = start + 2 * step
        deviance.yields.evaluate(x)
        slopes, mixed, bends = 0.0, 0.0, 0.0
        for b in range(deviance.jacobian.bins):
            bend = deviance.yields.totals[b] - 2 * self._one_step_on[b] + self._at_best[b]
            slope, weight = (
                self._one_step_on[b] - self._at_best[b] - bend / 2,
                1 / max(fabs(self._at_best[b]), 1.0),
            )
            slopes, mixed, bends = (
                slopes + weight * slope * slope,
                mixed + weight * slope * bend,
                bends + weight * bend * bend,
            )
        if not bends > _STRAIGHT * slopes:
            return False
        # At the vertex, which may be a saddle, go as far as changes the yields by 1σ.
        steps: float = -2 * mixed / bends
        if steps * steps * sqrt(bends) < 2:
            steps = sqrt(2 / sqrt(bends)) * (-1 if steps < 0 and lower[i] < start < upper[i] else 1)
        mirror: float = min(max(start + steps * step, lower[i]), upper[i])
        x[i] = (start + mirror) / 2
        halfway = 2 * deviance.value(x)
        x[i] = mirror
        return mirror != start and 2 * deviance.value(x) < max(halfway, lowest)
