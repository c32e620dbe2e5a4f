"""Where a one-sided or lopsided systematic could explain the data at another value of α. Compiled.

With each bin's score held, the likelihood is nearly a sum of one function for each α. The deviance is convex
in the yields, so if every α is at the lowest point of its function, the minimum is global.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.likelihood.interpolation import parameter_of, smooth_modulus
    from pyhf_gvm.linalg.memory import (
        INFINITY,
        Bool,
        Index,
        Memory,
        Nothing,
        Vector,
        add_scaled,
        as_vector,
        dot,
        exp,
        fabs,
        fill,
        log1p,
    )
    from pyhf_gvm.search.shortlist import Shortlist

_ALPHAS = np.array([-16, -8, -4, -3, -2, *np.linspace(-1.5, 1.5, 19), 2, 3, 4, 8, 16])
_NEARLY_AS_LOW = cython.declare(cython.double, 0.5)
_BASIS = cython.declare(Index, 8)
"""A response is a sum of α, the rounded |α|, and the six powers of a norm's polynomial."""


@cython.final
@cython.cclass
class Valleys(Memory):
    _deviance: Deviance
    _coefficients: Vector
    """(parameters, basis): of Σ score × yield, as one α alone moves."""
    _count: Index
    _alphas: Vector
    _table: Vector
    """(alphas, basis)"""
    _rise: Vector
    _basis: Vector

    def __init__(self, deviance: Deviance) -> None:
        self._deviance = deviance
        self._count = len(_ALPHAS)
        self._alphas = self.vector(_ALPHAS)
        self._coefficients = self.zeros(deviance.size * _BASIS)
        self._basis = self.zeros(_BASIS)
        self._table = self.zeros(self._count * _BASIS)
        self._rise = self.zeros(self._count)
        for i in range(self._count):
            _fill_basis(self._alphas[i], self._table + i * _BASIS)

    @cython.cfunc
    def propose(self, lower: Vector, upper: Vector, shortlist: Shortlist) -> Nothing:
        """From the minimum at which the likelihood was last evaluated."""
        deviance = self._deviance
        shortlist.count = 0
        if not deviance.yields.curved_count:
            return
        self._sum_responses(deviance.plain_scores())
        for i in range(deviance.size):
            if deviance.is_nonlinear[i] and lower[i] < upper[i] and not self._is_convex(i):
                self._tabulate(i)
                self._offer_side(i, -1, lower[i], upper[i], shortlist)
                self._offer_side(i, 1, lower[i], upper[i], shortlist)

    @cython.cfunc
    def propose_far(self, lower: Vector, upper: Vector, distance: float, shortlist: Shortlist) -> Nothing:
        """The αs whose move this far out would do most for the bins, whatever it costs."""
        deviance = self._deviance
        shortlist.count = 0
        self._sum_responses(deviance.plain_scores())
        for i in range(deviance.size):
            if deviance.is_nonlinear[i]:
                for alpha in (-distance, distance):
                    gain = self._response(i, alpha) - self._response(i, deviance.constraints.x[i])
                    if lower[i] <= alpha <= upper[i] and gain < 0:
                        shortlist.offer(i, alpha, gain)

    @cython.cfunc
    def lopsidedness(self) -> float:
        """The largest share of a bin's yield by which a modifier's up and down variations fail to cancel."""
        yields = self._deviance.yields
        jacobian = self._deviance.jacobian
        largest = 0.0
        shifts, norms = yields.shifts, yields.norms
        for channel in range(jacobian.channels):
            for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
                for row in range(jacobian.rows_in(channel)):
                    cell = yields.first_cell[sample] + row
                    typical = yields.typical[jacobian.first_bin[channel] + row]
                    for e in range(shifts.first[cell], shifts.first[cell + 1]):
                        largest = max(largest, fabs(shifts.even[e]) / typical)
                    for e in range(norms.first[sample], norms.first[sample + 1]):
                        mean = (exp(norms.even[e] + norms.odd[e]) + exp(norms.even[e] - norms.odd[e])) / 2
                        largest = max(largest, fabs((mean - 1) * yields.nominal[cell]) / typical)
        return largest

    def responses(self, score: Any, values: Any) -> Any:
        """How Σ score × yield changes as each α alone moves to its entry of `values`."""
        size = self._deviance.size
        target = as_vector(values, size)
        change = np.zeros(size)
        self._deviance.densities.by_plain_yields(
            as_vector(score, self._deviance.jacobian.bins), self._deviance.curvature.score
        )
        self._sum_responses(self._deviance.curvature.score)
        for i in range(size):
            change[i] = self._response(i, target[i]) - self._response(i, self._deviance.constraints.x[i])
        return change

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sum_responses(self, scores: Vector) -> Nothing:
        yields, jacobian = self._deviance.yields, self._deviance.jacobian
        shifts, norms = yields.shifts, yields.norms
        fill(jacobian.size * _BASIS, self._coefficients, 0)
        for channel in range(jacobian.channels):
            score = scores + jacobian.first_bin[channel]
            for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
                first = yields.first_cell[sample]
                for cell in range(first, yields.first_cell[sample + 1]):
                    pushed = score[cell - first] * yields.multiplier[cell]
                    for e in range(shifts.first[cell], shifts.first[cell + 1]):
                        own = self._coefficients + parameter_of(shifts.source[e]) * _BASIS
                        own[0] += pushed * shifts.odd[e]
                        own[1] += pushed * shifts.even[e]
                total = dot(jacobian.rows_in(channel), score, yields.cells + first)
                for e in range(norms.first[sample], norms.first[sample + 1]):
                    own = self._coefficients + parameter_of(norms.source[e]) * _BASIS
                    add_scaled(6, total / yields.norm(e), yields.polynomials + 6 * e, own + 2)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _response(self, parameter: Index, alpha: float) -> float:
        _fill_basis(alpha, self._basis)
        return dot(_BASIS, self._basis, self._coefficients + parameter * _BASIS)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_convex(self, parameter: Index) -> Bool:
        """Whether the response's second derivative is everywhere well below the constraint's."""
        own = self._coefficients + parameter * _BASIS
        constraints = self._deviance.constraints
        # The second derivative of `smooth_modulus` peaks at 30/8.
        largest = 3.75 * fabs(own[1])
        for power in range(2, 7):
            largest += power * (power - 1) * fabs(own[power + 1])
        scale = constraints.scales[constraints.term_of[parameter]]
        return largest < 0.5 * constraints.inverse_variance[parameter] / scale

    @cython.cfunc
    @cython.exceptval(check=False)
    def _tabulate(self, parameter: Index) -> Nothing:
        """The rise of −2 ln L at each of the αs."""
        constraints = self._deviance.constraints
        alpha = constraints.x[parameter]
        term = constraints.term_of[parameter]
        slope = constraints.weighted[parameter] / constraints.scales[term]
        stiffness = constraints.inverse_variance[parameter] / constraints.scales[term]
        present = self._response(parameter, alpha)
        for i in range(self._count):
            move = self._alphas[i] - alpha
            gain = 2 * (
                dot(_BASIS, self._table + i * _BASIS, self._coefficients + parameter * _BASIS) - present
            )
            cost = move * (2 * slope + stiffness * move)
            # Where the response is about linear, a log term's tail is left to `Tails`.
            if term < constraints.terms and (fabs(self._alphas[i]) <= 2 or gain < min(-3 * slope * move, 0)):
                power = constraints.term_size[term] + 1 / constraints.k[term]
                cost = power * log1p(cost / power) if cost > 0.3 * power else cost / (1 + cost / (2 * power))
            self._rise[i] = gain + cost

    @cython.cfunc
    @cython.exceptval(check=False)
    def _offer_side(
        self, parameter: Index, side: Index, lower: float, upper: float, shortlist: Shortlist
    ) -> Nothing:
        """The nearest dip in one direction. The held scores overrate a long way, so it is taken near ±1."""
        alpha = self._deviance.constraints.x[parameter]
        rise = self._rise
        is_past_hill: Bool = False
        lowest, start = INFINITY, 0.0
        for step in range(self._count):
            i = step if side > 0 else self._count - 1 - step
            distance = side * (self._alphas[i] - alpha)
            if distance <= 0 or not lower <= self._alphas[i] <= upper:
                continue
            is_past_hill |= rise[i] > 1e-3
            is_dip = 0 < i < self._count - 1 and rise[i] < min(rise[i - 1], rise[i + 1])
            # The sum is only nearly one of separate functions, so a dip that is nearly as low counts too.
            is_low = rise[i] < 0 or (is_dip and distance > 0.75 and rise[i] < _NEARLY_AS_LOW)
            # On the same side of 0, a lower point with no hill before it is no valley: the bins resist it.
            is_apart: Bool = distance > 0.2 and (is_past_hill or self._alphas[i] * alpha <= 1e-6)
            if is_low and is_apart and rise[i] < lowest:
                start = self._alphas[i] if fabs(self._alphas[i]) <= 1 or lowest == INFINITY else start
                lowest = rise[i]
        if lowest < INFINITY:
            shortlist.offer(parameter, start, lowest)


@cython.cfunc
@cython.exceptval(check=False)
def _fill_basis(alpha: float, out: Vector) -> Nothing:
    """Beyond ±1 a norm follows its tangent there, which is good enough."""
    inside = min(max(alpha, -1), 1)
    power = 1.0
    out[0] = alpha
    out[1] = smooth_modulus(alpha)[0]
    for degree in range(1, 7):
        out[degree + 1] = power * (inside + degree * (alpha - inside))
        power *= inside
