"""Where a log term could explain a tension with a large scale, or leave it to the others. Compiled."""

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import Constraints, freed_share, scale_penalty
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import INFINITY, Bool, Flags, Index, Memory, Nothing, Vector, exp, log
    from pyhf_gvm.search.shortlist import Shortlist

_SCALE_STEPS = cython.declare(Index, 16)
LOOSE = cython.declare(cython.double, 100.0)
"""A scale at which a term takes on a tension."""
TIGHT = cython.declare(cython.double, 0.01)
"""One at which it stays out."""
_FEWEST_OUTVOTED = cython.declare(Index, 3)
_STAND_IN = cython.declare(cython.double, 0.02)
"""The squared correlation from which one term could take over another's pull."""
_SHOULDER = cython.declare(cython.double, 0.3)
"""Where a rise slows to this share of its steepest, other scales that move too can make it a dip."""


@cython.final
@cython.cclass
class Tails(Memory):
    """It works at the minimum where the likelihood was last evaluated, which may have held some scales."""

    temptation: float
    """After `propose`: the most that a term would gain by being free, over the price of entering its tail."""
    _deviance: Deviance
    _constraints: Constraints
    _factor_temptation: float
    _is_inverted: Bool
    _held: Flags
    _k: Vector
    _estimates: Vector

    def __init__(self, deviance: Deviance, factor_temptation: float) -> None:
        self._deviance, self._constraints = deviance, deviance.constraints
        self._factor_temptation = factor_temptation
        self._held = self.zero_flags(deviance.size)

    @cython.cfunc
    def use_terms(self, k: Vector, estimates: Vector) -> Nothing:
        self._k, self._estimates = k, estimates

    @cython.cfunc
    def forget(self) -> Nothing:
        """The likelihood has moved to another minimum."""
        self._is_inverted = False

    @cython.cfunc
    def propose(self, held: Flags, deviance: float, highest: float, shortlist: Shortlist) -> Nothing:
        """Terms, and the scales at which the deviance may dip to less than `highest` above this one."""
        constraints = self._constraints
        shortlist.count = 0
        self.temptation = 0
        self._is_inverted = False
        factor: Index = -1
        factor_temptation = self._factor_temptation
        for g in range(constraints.terms):
            # A log term is convex while kQ < v, so a fit that can't afford to leave there has one minimum.
            price = self._price(g)
            if price > deviance + highest:
                continue
            self.invert(held)
            cost = constraints.pull_squared[g] / constraints.scales[g]
            measured = self._deviance.measured_share(g)
            gain = min(cost / measured, deviance)
            self.temptation = max(self.temptation, (gain + self._excess_penalty(g)) / price)
            if gain > price - highest:
                rise, scale = self._dip(g, cost, measured)
                if rise < highest:
                    shortlist.offer(g, scale, rise)
                elif gain > factor_temptation * price and self._is_of_factors(g):
                    factor, factor_temptation = g, gain / price
        # A factor that shrinks takes its samples' other uncertainties along, which no linear model shows.
        if factor >= 0:
            shortlist.offer(factor, LOOSE, INFINITY)

    @cython.cfunc
    def propose_strained(
        self, held: Flags, least_depth: float, highest: float, shortlist: Shortlist
    ) -> Nothing:
        """After `propose`: the terms deepest in their tails, of those that another could relieve."""
        shortlist.count = 0
        for g in range(self._constraints.terms):
            depth = self.depth(g)
            if depth > least_depth:
                self.invert(held)
                if self._constraints.term_size[g] > 1 or self._lowest_without(g, highest) < highest:
                    shortlist.offer(g, 0, -depth)

    @cython.cfunc
    def list_heavy(self, heavy_k: float, shortlist: Shortlist) -> Nothing:
        """The terms with a larger k than this that are in their tails, deepest first."""
        shortlist.count = 0
        for g in range(self._constraints.terms):
            if self._k[g] > heavy_k and self.depth(g) > 1:
                shortlist.offer(g, 0, -self.depth(g))

    @cython.cfunc
    def propose_outvoted(self, least_share: float, most: Index, shortlist: Shortlist) -> Nothing:
        """If this share of the bins needs a term in its tail, those may agree: an even sample of them."""
        terms = self._constraints.terms
        count: Index = 0
        for g in range(terms):
            count += self.depth(g) > 1
        shortlist.count = 0
        if count < max(least_share * min(terms, self._deviance.jacobian.bins), _FEWEST_OUTVOTED):
            return
        seen: Index = 0
        for g in range(terms):
            if self.depth(g) > 1:
                if seen * most >= shortlist.count * count:
                    shortlist.offer(g, 0, 0)
                seen += 1

    @cython.cfunc
    def believe_only(self, term: Index, held: Flags) -> Nothing:
        """Hold it tight, with the terms that could stand in for it, and all the others loose."""
        constraints, information = self._constraints, self._deviance.information
        # Through a free parameter every term is correlated with every other, so those are held.
        for i in range(self._deviance.size):
            self._held[i] = held[i] or not constraints.inverse_variance[i]
        self._is_inverted = False
        self.invert(self._held)
        information.invert()
        own = constraints.members[constraints.first_member[term]]
        column = information.column(own)
        for g in range(constraints.terms):
            i = constraints.members[constraints.first_member[g]]
            stands_in: Bool = column[i] ** 2 > _STAND_IN * column[own] * information.variance[i]
            constraints.hold_scale(g, TIGHT if stands_in else LOOSE * constraints.terms)

    @cython.cfunc
    @cython.exceptval(check=False)
    def depth(self, term: Index) -> float:
        """kQ/v. The tail begins at 1."""
        return self._k[term] * self._constraints.pull_squared[term] / self._estimates[term]

    @cython.cfunc
    def invert(self, held: Flags) -> Nothing:
        if not self._is_inverted:
            deviance = self._deviance
            deviance.differentiate()
            deviance.densities.secant_weights(deviance.yields.totals, deviance.information.weight)
            deviance.factorise_at_scales(self._constraints.scales, held)
            deviance.information.invert_unbundled()
            self._is_inverted = True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_of_factors(self, term: Index) -> Bool:
        return self._deviance.is_factor[self._constraints.members[self._constraints.first_member[term]]]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _price(self, term: Index) -> float:
        """Of entering the tail."""
        return (self._constraints.term_size[term] + 1 / self._k[term]) * log(2)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _excess_penalty(self, term: Index) -> float:
        """What a term already pays for its scale; nothing to speak of below 1."""
        scale = self._constraints.scales[term]
        estimate = self._estimates[term]
        if not scale > estimate:
            return 0
        return scale_penalty(scale, estimate, self._k[term], self._constraints.term_size[term])

    @cython.cfunc
    def _lowest_without(self, term: Index, enough: float) -> float:
        """The rise if a term's one parameter went back to its auxiliary value, and another took over."""
        constraints, information = self._constraints, self._deviance.information
        own = constraints.members[constraints.first_member[term]]
        column = information.column(own)
        pull = constraints.x[own] - constraints.auxiliary[own]
        if not column[own] > 0:
            return INFINITY
        held_rise = pull * pull / column[own] - self._excess_penalty(term)
        # Short of its tail a term is convex, so alone it would only slide back.
        lowest: float = held_rise if self.depth(term) > 1 else INFINITY
        for g in range(constraints.terms):
            if lowest < enough:
                break
            if g == term:
                continue
            if constraints.term_size[g] > 1:
                if self._price(g) < held_rise:
                    lowest = min(lowest, self._price(g) - self._price(term))
                continue
            i = constraints.members[constraints.first_member[g]]
            cost = (
                constraints.x[i] - constraints.auxiliary[i] - pull * column[i] / column[own]
            ) ** 2 * information.precision[i]
            variance = information.variance[i] - column[i] * column[i] / column[own]
            measured = max(1 - variance * information.precision[i], 1e-9)
            if cost / measured > held_rise - enough:
                lowest = min(lowest, held_rise + self._dip(g, cost, measured)[0])
        return lowest

    @cython.cfunc
    @cython.exceptval(check=False)
    def _dip(self, term: Index, cost: float, measured: float) -> tuple[float, float]:
        """The rise and the scale of a dip in the term's tail; ∞ if it has none."""
        fitted = self._constraints.scales[term]
        size = self._constraints.term_size[term]
        ratio = 1.0
        previous = 0.0
        steepest = -INFINITY
        lowest = INFINITY
        scale = 0.0
        if cost < measured * measured / 2:
            return lowest, scale
        growth = exp(log(2 + cost / (measured * measured)) / _SCALE_STEPS)
        present = scale_penalty(fitted, self._estimates[term], self._k[term], size)
        for _ in range(_SCALE_STEPS):
            ratio *= growth
            penalty = scale_penalty(ratio * fitted, self._estimates[term], self._k[term], size) - present
            rise = penalty - cost * freed_share(ratio, measured)
            steepest = max(steepest, rise - previous)
            if rise - previous < _SHOULDER * steepest and rise < lowest:
                lowest = rise
                scale = ratio * fitted
            previous = rise
        return lowest, scale
