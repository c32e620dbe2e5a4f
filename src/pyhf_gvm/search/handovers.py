"""Where a strained term takes the blame for a tension that another would explain more cheaply. Compiled.

With the other scales held, the linearised deviance lies above the true one. So in a linear model each of
these moves is a sure gain, and those for different outliers can be made at once.
"""

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import (
        Constraints,
        freed_share,
        profiled_scale,
        scale_penalty,
        stretched_pull,
    )
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import Flags, Index, Memory, Nothing, Positions, Vector
    from pyhf_gvm.search.tails import Tails

_LEAST_GAIN = cython.declare(cython.double, 0.005)
_LEAST_LINEAR_DEPTH = cython.declare(cython.double, 0.3)
"""In kQ/v. A term with a small ε carries much of a tension before its tail begins, at 1."""
_SETTLING_STEPS = cython.declare(Index, 8)
_VAST = cython.declare(cython.double, 1e12)


@cython.final
@cython.cclass
class Handovers(Memory):
    """Call `find`, and then `make_all` or `make_best`."""

    count: Index
    _deviance: Deviance
    _constraints: Constraints
    _tails: Tails
    _giver: Positions
    _giver_scale: Vector
    _taker: Positions
    _taker_scale: Vector
    _rise: Vector

    def __init__(self, deviance: Deviance, tails: Tails) -> None:
        self._deviance, self._constraints, self._tails = deviance, deviance.constraints, tails
        terms = deviance.constraints.terms
        self._giver, self._taker = self.zero_positions(terms), self.zero_positions(terms)
        self._giver_scale, self._taker_scale = self.zeros(terms), self.zeros(terms)
        self._rise = self.zeros(terms)

    @cython.cfunc
    def find(self, held: Flags) -> Nothing:
        """At the minimum that `Tails` is at."""
        self.count = 0
        least_depth: float = _LEAST_LINEAR_DEPTH if self._deviance.yields.is_linear else 1
        for g in range(self._constraints.terms):
            if self._tails.depth(g) > least_depth and self._constraints.term_size[g] == 1:
                self._tails.invert(held)
                self._find_taker(g)
                self.count += self._rise[self.count] < -_LEAST_GAIN

    @cython.cfunc
    def make_all(self) -> Nothing:
        """Hold the scales that change."""
        for place in range(self.count):
            self._make(place)

    @cython.cfunc
    def make_best(self) -> Nothing:
        best: Index = 0
        for place in range(self.count):
            best = place if self._rise[place] < self._rise[best] else best
        self._make(best)

    @cython.cfunc
    def _make(self, place: Index) -> Nothing:
        self._constraints.hold_scale(self._giver[place], self._giver_scale[place])
        self._constraints.hold_scale(self._taker[place], self._taker_scale[place])

    @cython.cfunc
    def _find_taker(self, term: Index) -> Nothing:
        """The best of leaving the tail with no taker, and of each other term entering its own."""
        constraints, information, place = self._constraints, self._deviance.information, self.count
        own = constraints.members[constraints.first_member[term]]
        column = information.column(own)
        pull = constraints.x[own] - constraints.auxiliary[own]
        measured = max(1 - column[own] * information.precision[own], 1e-9)
        alone, scale = self._settle(term, pull * pull * information.precision[own], measured, 0)
        self._giver[place] = self._taker[place] = term
        self._giver_scale[place] = self._taker_scale[place] = scale
        self._rise[place] = alone
        if not column[own] > 0:
            return
        # The giver at the scale of a term with no pull, in which it acts as one more measurement.
        least = profiled_scale(0, constraints.estimates[term], constraints.k[term], 1)
        added = constraints.inverse_variance[own] / least - information.precision[own]
        if not added > 0:
            return
        stiffness = 1 / (column[own] + 1 / added)
        given_up = stiffness * pull * pull - self._penalty(term, constraints.scales[term])
        for g in range(constraints.terms):
            if g == term or constraints.term_size[g] > 1:
                continue
            i = constraints.members[constraints.first_member[g]]
            moved = constraints.x[i] - constraints.auxiliary[i] - stiffness * pull * column[i]
            cost = moved * moved * information.precision[i]
            variance = information.variance[i] - stiffness * column[i] * column[i]
            measured = max(1 - variance * information.precision[i], 1e-9)
            if given_up - cost / measured < self._rise[place]:
                rise, scale = self._settle(g, cost, measured, _VAST)
                if given_up + rise < self._rise[place]:
                    self._rise[place], self._giver_scale[place] = given_up + rise, least
                    self._taker[place], self._taker_scale[place] = g, scale

    @cython.cfunc
    @cython.exceptval(check=False)
    def _settle(self, term: Index, cost: float, measured: float, ratio: float) -> tuple[float, float]:
        """The rise and the scale that a term slides to, from this ratio to its present scale."""
        constraints = self._constraints
        present = constraints.scales[term]
        for _ in range(_SETTLING_STEPS):
            growth = stretched_pull(ratio, measured)
            pull_squared = cost * present * growth * growth
            ratio = (
                profiled_scale(pull_squared, constraints.estimates[term], constraints.k[term], 1) / present
            )
        price = self._penalty(term, ratio * present) - self._penalty(term, present)
        return price - cost * freed_share(ratio, measured), ratio * present

    @cython.cfunc
    @cython.exceptval(check=False)
    def _penalty(self, term: Index, scale: float) -> float:
        return scale_penalty(scale, self._constraints.estimates[term], self._constraints.k[term], 1)
