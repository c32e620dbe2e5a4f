"""Where a log term could explain a tension with a large scale, or leave it to the others. Compiled."""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import Constraints, scale_penalty
    from pyhf_gvm.likelihood.deviance import LEAST_YIELD, Deviance
    from pyhf_gvm.linalg.memory import (
        INFINITY,
        Flags,
        Index,
        Memory,
        Nothing,
        exp,
        log,
    )
    from pyhf_gvm.search.shortlist import Shortlist

_SCALE_STEPS = cython.declare(Index, 16)


@cython.final
@cython.cclass
class Tails(Memory):
    _deviance: Deviance
    _constraints: Constraints
    _slack: float
    _strain: float

    def __init__(self, deviance: Deviance, settings: Any) -> None:
        self._deviance, self._constraints = deviance, deviance.constraints
        self._slack, self._strain = settings.tail_slack, settings.strain

    @cython.cfunc
    def propose(self, fixed: Flags, deviance: float, margin: float, growing: Shortlist, shrinking: Shortlist) -> Nothing:
        """Terms and scales, from the minimum at which the likelihood was last evaluated."""
        c, gaussian, is_inverted = self._constraints, deviance, False
        growing.count = shrinking.count = 0
        for g in range(c.terms):
            gaussian -= self._penalty(g, c.scales[g])
        for g in range(c.terms):
            size, k, fitted = c.term_size[g], c.k[g], c.scales[g]
            # A log term is convex while kQ < v, so a likelihood that can't afford to leave there has one minimum.
            if (size + 1 / k) * log(2) > deviance + margin:
                continue
            depth = k * c.pull_squared[g] / c.estimates[g]
            if depth > self._strain:
                shrinking.offer(g, c.estimates[g] / (1 + k * size), -depth)
            # The Gaussian part is convex in s, and can fall no further than to 0.
            cost = max(c.pull_squared[g] / fitted, 1e-12)
            if self._penalty(g, fitted * (1 + gaussian / cost)) - self._penalty(g, fitted) - gaussian > margin + self._slack:
                continue
            if not is_inverted:
                self._deviance.differentiate()
                self._deviance.factorise_fisher(c.scales, fixed, LEAST_YIELD)
                self._deviance.information.invert()
                is_inverted = True
            self._offer_dip(g, cost, margin, growing)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _penalty(self, term: Index, scale: float) -> float:
        c = self._constraints
        return scale_penalty(scale, c.estimates[term], c.k[term], c.term_size[term])

    @cython.cfunc
    def _offer_dip(self, term: Index, cost: float, margin: float, shortlist: Shortlist) -> Nothing:
        """In the linearised model, a scale r times larger gains cost × (r − 1) / (1 + measured × (r − 1))."""
        fitted, measured = self._constraints.scales[term], self._deviance.measured_share(term)
        farthest = 2 + cost / measured**2
        if farthest < 2.5:
            return
        growth, ratio, present = exp(log(farthest) / _SCALE_STEPS), 1.0, self._penalty(term, fitted)
        previous, steepest, lowest, scale = 0.0, -INFINITY, INFINITY, 0.0
        for _ in range(_SCALE_STEPS):
            ratio *= growth
            rise = self._penalty(term, ratio * fitted) - present - cost * (ratio - 1) / (1 + measured * (ratio - 1))
            steepest = max(steepest, rise - previous)
            # A shoulder counts as a dip: with other scales moving too, it can become one.
            if rise - previous < 0.3 * steepest and rise < lowest:
                lowest, scale = rise, ratio * fitted
            previous = rise
        if lowest < margin + self._slack:
            shortlist.offer(term, scale, lowest)
