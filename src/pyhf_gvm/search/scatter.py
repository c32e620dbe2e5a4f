"""Starting points at random, for fits so poor that no screen can be trusted. Compiled."""

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import Nothing, Vector, copy


@cython.final
@cython.cclass
class Scatter:
    """The same sequence for every fit, so that a result repeats exactly."""

    _deviance: Deviance
    _state: cython.ulonglong

    def __init__(self, deviance: Deviance) -> None:
        self._deviance = deviance

    @cython.cfunc
    def rewind(self) -> Nothing:
        self._state = 0

    @cython.cfunc
    def draw(self, best: Vector, start: Vector, lower: Vector, x: Vector) -> Nothing:
        """Around the best point or the start: αs by 0.3 to 6, factors by up to 3. Some scales grow."""
        deviance = self._deviance
        copy(deviance.size, best if self.uniform() < 0.5 else start, x)
        reach = 0.3 * 20.0 ** self.uniform()
        for i in range(deviance.size):
            if deviance.is_nonlinear[i]:
                x[i] += reach * (2 * self.uniform() - 1)
            elif lower[i] >= 0:
                x[i] *= 3.0 ** (2 * self.uniform() - 1)
        for term in range(deviance.constraints.terms):
            deviance.constraints.hold_scale(term, 1e4 ** (self.uniform() ** 3))

    @cython.cfunc
    def uniform(self) -> float:
        """The linear congruential generator of the C standard's example."""
        self._state = (self._state * 1103515245 + 12345) & 0x7FFFFFFF
        return self._state / 2147483648.0
