"""Where many normsys, each pulled a little, could together swell a sample to explain an excess. Compiled.

Their factors multiply, so along their common direction the sample grows exponentially. `Valleys` and
`Swellings` move one α at a time, and miss that.
"""

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.likelihood.interpolation import parameter_of
    from pyhf_gvm.linalg.memory import Index, Memory, Nothing, Vector, dot, exp, fabs, sqrt
    from pyhf_gvm.search.shortlist import Shortlist

_SURGE = cython.declare(cython.double, 1.5)
"""In σ: the length of the move, over all the αs of a sample."""


@cython.final
@cython.cclass
class Surges(Memory):
    _deviance: Deviance
    _moves: Vector
    """For each norm: that of its α, to the side where the factor grows."""
    _gains: Vector
    """For each sample: its growth beyond the linear one, over the cost of the move."""

    def __init__(self, deviance: Deviance) -> None:
        self._deviance = deviance
        norms = deviance.yields.norms
        samples = deviance.yields.first_sample[deviance.jacobian.channels]
        self._moves, self._gains = self.zeros(norms.first[samples]), self.zeros(samples)
        for sample in range(samples):
            first, count = norms.first[sample], norms.first[sample + 1] - norms.first[sample]
            moves = self._moves + first
            for e in range(count):
                growth = max(fabs(norms.odd[first + e]) + norms.even[first + e], 0)
                moves[e] = growth if norms.odd[first + e] > 0 else -growth
            length = sqrt(dot(count, moves, moves))
            if count > 1 and length > 0:
                exponent = min(_SURGE * length, 30)
                self._gains[sample] = 2 * (exp(exponent) - 1 - exponent) / (_SURGE * _SURGE)
                for e in range(count):
                    moves[e] *= _SURGE / length

    @cython.cfunc
    def propose(self, least_gain: float, shortlist: Shortlist) -> Nothing:
        """From the last minimum: the samples whose surge would gain most, with each bin's score held."""
        yields, jacobian = self._deviance.yields, self._deviance.jacobian
        scores = self._deviance.plain_scores()
        shortlist.count = 0
        for channel in range(jacobian.channels):
            score = scores + jacobian.first_bin[channel]
            for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
                total = dot(jacobian.rows_in(channel), score, yields.cells + yields.first_cell[sample])
                if -total * self._gains[sample] > least_gain:
                    shortlist.offer(sample, 0, total * self._gains[sample])

    @cython.cfunc
    def swell(self, sample: Index, x: Vector) -> Nothing:
        norms = self._deviance.yields.norms
        for e in range(norms.first[sample], norms.first[sample + 1]):
            x[parameter_of(norms.source[e])] += self._moves[e]
