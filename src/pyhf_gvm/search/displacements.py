"""One parameter at a time, moved far from the best fit and held there while the others follow. Compiled.

That crosses ridges which a restart alone would slide back from. Free factors come first: no constraint keeps
them from switching a sample off, or from making it take over.
"""

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import Bool, Index, Memory, Nothing, Positions, Vector

_FACTOR_GROWTH = cython.declare(cython.double, 5.0)
_NEAR_ALPHA = cython.declare(cython.double, 3.0)
_FAR_ALPHA = cython.declare(cython.double, 12.0)
"""Only a term with ε can afford the far one."""


@cython.final
@cython.cclass
class Displacements(Memory):
    """Call `rewind`, and then `advance` for each `parameter` and its `value`."""

    parameter: Index
    value: float
    _count: Index
    _next: Index
    _parameters: Positions
    _values: Vector
    _is_relative: Positions

    def __init__(self, deviance: Deviance) -> None:
        constraints = deviance.constraints
        factors, alphas = [], []
        for i in range(deviance.size):
            if deviance.is_nonlinear[i]:
                alphas += [(i, -_NEAR_ALPHA, False), (i, _NEAR_ALPHA, False)]
                if constraints.term_of[i] < constraints.terms:
                    alphas += [(i, -_FAR_ALPHA, False), (i, _FAR_ALPHA, False)]
            elif constraints.is_free(i) and not deviance.yields.is_linear:
                factors += [(i, 0.0, False), (i, _FACTOR_GROWTH, True)]
        # Spread by the golden ratio, so that a budget that ends early is not all spent on the first αs.
        order = np.argsort(np.arange(len(alphas)) * 0.618034 % 1)
        moves = np.array(factors + [alphas[place] for place in order]).reshape(-1, 3)
        self._count = len(moves)
        self._parameters = self.positions(moves[:, 0])
        self._values = self.vector(moves[:, 1])
        self._is_relative = self.positions(moves[:, 2])

    @cython.cfunc
    def rewind(self) -> Nothing:
        self._next = 0

    @cython.cfunc
    def advance(self, best: Vector, lower: Vector, upper: Vector) -> Bool:
        """To the next move that the bounds allow. False once there is none."""
        while self._next < self._count:
            i = self._parameters[self._next]
            value = self._values[self._next]
            if self._is_relative[self._next]:
                value *= max(best[i], 1.0)
            self._next += 1
            self.parameter, self.value = i, min(max(value, lower[i]), upper[i])
            if self.value != best[i]:
                return True
        return False
