"""The main measurement: Poisson counts, and Gaussian channels with a covariance. Compiled.

Gaussian channels are *whitened*: multiplied by the inverse root of their covariance, so that every bin has a
weight of its own.
"""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.linalg.blas import solve_triangular, whiten_columns
    from pyhf_gvm.linalg.jacobian import Jacobian
    from pyhf_gvm.linalg.memory import (
        Bool,
        Flags,
        Index,
        Memory,
        Nothing,
        Positions,
        Vector,
        copy,
        lgamma,
        log,
        log1p,
    )

LEAST_YIELD = cython.declare(cython.double, 1e-9)
"""Fisher's weight is 1/yield, so a smaller yield counts as this."""
EMPTY = 1e-5
"""A count below this is too weak a barrier to keep its yield positive, and is taken as 0."""
STEEP_BARRIER = cython.declare(cython.double, 1e-10)
_FIRST_STIFFNESS = cython.declare(cython.double, 10.0)
"""Of a wall, in units of 1 / the bin's typical yield."""
_LEAST_WEIGHT = cython.declare(cython.double, 1e-8)
"""Of the expected one. An empty bin has no curvature, but its variance must be finite."""


@cython.ccall
@cython.exceptval(check=False)
def poisson_deviance(count: float, rate: float) -> float:
    """−2 ln L relative to the saturated model, accurate for large counts too."""
    if count == 0:
        return 2 * rate
    excess = rate - count
    return 2 * (excess - count * (log1p(excess / count) if 2 * rate > count else log(rate / count)))


@cython.cfunc
@cython.exceptval(check=False)
def poisson_saturated(count: float) -> float:
    """−2 ln L where the rate equals the count."""
    return 2 * (lgamma(count + 1) + count - count * log(count)) if count > 0 else 0


@cython.final
@cython.cclass
class Densities(Memory):
    jacobian: Jacobian
    is_poisson: Flags
    any_poisson: Bool
    counts: Vector
    barrier: float
    """Below this share of its count, a yield's deviance goes on as a parabola, so that it stays finite."""
    wall: Vector
    """An empty bin would reward a negative yield. Below this one it gains stiffness × depth²."""
    stiffness: Vector
    _typical: Vector
    _gaussian_count: Index
    _gaussian: Positions
    _first_root: Positions
    _roots: Vector

    # At the last yields evaluated.
    score: Vector
    """∂(−ln L) by each whitened yield."""
    weight: Vector
    """The derivative of the score."""
    is_past_edge: Bool
    """Whether a yield is below its barrier or its wall."""

    @cython.cfunc
    def describe(self, bins: Any, jacobian: Jacobian, typical: Vector) -> Nothing:
        self.jacobian, self._typical = jacobian, typical
        count = jacobian.bins
        self.is_poisson = self.flags(bins.is_poisson)
        self.any_poisson = bins.any_poisson
        self._gaussian_count = len(bins.gaussian_channels)
        self._gaussian = self.positions(bins.gaussian_channels)
        self._first_root = self.positions(bins.first_root)
        self._roots = self.vector(bins.packed_roots)
        self.counts = self.zeros(count)
        self.wall = self.zeros(count)
        self.stiffness = self.zeros(count)
        self.score, self.weight = self.zeros(count), self.zeros(count)

    @cython.cfunc
    def load(self, counts: Vector) -> Nothing:
        empty: float = EMPTY
        for b in range(self.jacobian.bins):
            self.counts[b] = 0 if self.is_poisson[b] and counts[b] < empty else counts[b]
        self.reset_edges()

    @cython.cfunc
    @cython.exceptval(check=False)
    def reset_edges(self) -> Nothing:
        self.barrier = STEEP_BARRIER
        for b in range(self.jacobian.bins):
            self.wall[b] = 0
            self.stiffness[b] = _FIRST_STIFFNESS / self._typical[b]

    @cython.cfunc
    @cython.exceptval(check=False)
    def deviance(self, yields: Vector) -> float:
        total = 0.0
        self.is_past_edge = False
        for b in range(self.jacobian.bins):
            count = self.counts[b]
            if not self.is_poisson[b]:
                self.score[b] = yields[b] - count
                self.weight[b] = 1
            elif count > 0:
                rate = max(yields[b], self.barrier * count)
                depth = rate - yields[b]
                slope = 1 - count / rate
                self.weight[b] = count / (rate * rate)
                total += poisson_deviance(count, rate) + depth * (self.weight[b] * depth - 2 * slope)
                self.score[b] = slope - self.weight[b] * depth
                self.is_past_edge |= depth > 0
            else:
                depth = max(self.wall[b] - yields[b], 0)
                total += 2 * yields[b] + self.stiffness[b] * depth * depth
                self.score[b] = 1 - self.stiffness[b] * depth
                self.weight[b] = self.stiffness[b] * (depth > 0)
                self.is_past_edge |= depth > 0
        if self._gaussian_count:
            self.whiten(self.score)
            for b in range(self.jacobian.bins):
                total += 0 if self.is_poisson[b] else self.score[b] * self.score[b]
        return total

    @cython.cfunc
    @cython.exceptval(check=False)
    def expected_weights(self, yields: Vector, least_yield: float, out: Vector) -> Nothing:
        """The Fisher information of each whitened bin."""
        for b in range(self.jacobian.bins):
            out[b] = 1 / max(yields[b], least_yield) if self.is_poisson[b] else 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def secant_weights(self, yields: Vector, out: Vector) -> Nothing:
        """With these a parabola gains a bin's true deviance. Fisher's overrate an event on a tiny yield."""
        self.expected_weights(yields, LEAST_YIELD, out)
        for b in range(self.jacobian.bins):
            if self.is_poisson[b]:
                deviance = poisson_deviance(self.counts[b], max(yields[b], LEAST_YIELD))
                if deviance > 1e-4:
                    out[b] = max(self.score[b] ** 2 / deviance, 1e-9)

    @cython.cfunc
    @cython.exceptval(check=False)
    def positive_weights(self, yields: Vector, is_far: Bool, out: Vector) -> Nothing:
        """`weight`, kept above 0. Far from a minimum the expected one is safer, unless an edge was passed."""
        for b in range(self.jacobian.bins):
            out[b] = self.weight[b]
            if self.is_poisson[b]:
                edge = self.barrier * self.counts[b] if self.counts[b] else self.wall[b]
                is_inside = yields[b] > edge
                if is_far and is_inside:
                    out[b] = 1 / max(yields[b], LEAST_YIELD)
                out[b] = max(out[b], _LEAST_WEIGHT / max(yields[b], 1))

    @cython.cfunc
    @cython.exceptval(check=False)
    def whiten(self, by_bin: Vector) -> Nothing:
        self._solve_roots(by_bin, True)

    @cython.cfunc
    @cython.exceptval(check=False)
    def by_plain_yields(self, by_whitened: Vector, out: Vector) -> Nothing:
        """A derivative by the whitened yields as one by the yields themselves."""
        copy(self.jacobian.bins, by_whitened, out)
        self._solve_roots(out, False)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _solve_roots(self, by_bin: Vector, transposed: Bool) -> Nothing:
        for i in range(self._gaussian_count):
            channel = self._gaussian[i]
            root = self._roots + self._first_root[i]
            solve_triangular(
                self.jacobian.rows_in(channel), root, by_bin + self.jacobian.first_bin[channel], transposed
            )

    @cython.cfunc
    @cython.exceptval(check=False)
    def whiten_jacobian(self) -> Nothing:
        jacobian = self.jacobian
        for i in range(self._gaussian_count):
            channel = self._gaussian[i]
            root = self._roots + self._first_root[i]
            whiten_columns(jacobian.rows_in(channel), jacobian.width[channel], root, jacobian.block(channel))
