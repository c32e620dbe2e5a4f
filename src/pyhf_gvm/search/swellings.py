"""Where a normsys, far out in its term's tail, could swell a small sample to explain an excess. Compiled.

A normsys grows exponentially and a log term only logarithmically. `Valleys` and `Tails` both take the
response as straight out there, so neither sees such a minimum.
"""

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import log_term
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.likelihood.interpolation import parameter_of
    from pyhf_gvm.linalg.memory import Index, Memory, Nothing, Vector, dot, exp, fabs, fill
    from pyhf_gvm.search.shortlist import Shortlist

_STRIDE = cython.declare(cython.double, 3.0)
_STRIDES = cython.declare(Index, 10)
"""Each α is tried at ±3, ±6 and so on."""
_LEAST_GROWTH = cython.declare(cython.double, 0.03)
"""The logarithm of a factor that still is all but straight at the last of those."""


@cython.final
@cython.cclass
class Swellings(Memory):
    _deviance: Deviance
    _change: Vector
    """(parameters, 2 sides, steps): of Σ score × yield, as one α alone moves there."""

    def __init__(self, deviance: Deviance) -> None:
        self._deviance = deviance
        if deviance.constraints.terms:
            self._change = self.zeros(deviance.size * 2 * _STRIDES)

    @cython.cfunc
    def propose(self, lower: Vector, upper: Vector, highest: float, shortlist: Shortlist) -> Nothing:
        """From the last minimum: αs and their values, cheapest first, that cost less than `highest`."""
        constraints = self._deviance.constraints
        self._sum_changes()
        for i in range(self._deviance.size):
            term = constraints.term_of[i]
            if term == constraints.terms or not self._deviance.is_nonlinear[i]:
                continue
            estimate = constraints.estimates[term]
            k = constraints.k[term]
            present = log_term(constraints.pull_squared[term], estimate, k, constraints.term_size[term])
            for side in range(2):
                for step in range(_STRIDES):
                    alpha = (2 * side - 1) * (step + 1) * _STRIDE
                    square = (alpha - constraints.auxiliary[i]) ** 2 * constraints.inverse_variance[i]
                    cost = log_term(square, estimate, k, constraints.term_size[term])
                    if cost > highest or not lower[i] <= alpha <= upper[i]:
                        break
                    # With the scores held, the gain is overrated: by a factor 2 where it is at its best.
                    gain = -self._change[(2 * i + side) * _STRIDES + step]
                    if gain > cost - present > 0 and fabs(alpha - constraints.x[i]) > _STRIDE:
                        shortlist.offer(i, alpha, cost - present)
                        break

    @cython.cfunc
    def _sum_changes(self) -> Nothing:
        deviance = self._deviance
        yields, jacobian, norms = deviance.yields, deviance.jacobian, deviance.yields.norms
        scores = deviance.plain_scores()
        fill(deviance.size * 2 * _STRIDES, self._change, 0)
        for channel in range(jacobian.channels):
            score = scores + jacobian.first_bin[channel]
            for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
                total = dot(jacobian.rows_in(channel), score, yields.cells + yields.first_cell[sample])
                for e in range(norms.first[sample], norms.first[sample + 1]):
                    odd = norms.odd[e]
                    even = norms.even[e]
                    alpha = yields.alpha[norms.source[e]]
                    if fabs(odd) + fabs(even) < _LEAST_GROWTH:
                        continue
                    at_zero = total * exp(-odd * alpha - even * fabs(alpha))
                    for side in range(2):
                        own = self._change + (2 * parameter_of(norms.source[e]) + side) * _STRIDES
                        moved = at_zero
                        growth = exp(_STRIDE * (even + (2 * side - 1) * odd))
                        for step in range(_STRIDES):
                            moved *= growth
                            own[step] += moved - total
