"""Bartlett's correction at order ε²: the expected likelihood ratio and goodness of fit. Compiled.

A term's matrix A = (H⁻¹)_gg C⁻¹/s runs from 0, where the data fix its parameters, to 1, where they say
nothing about them.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import Constraints, profiled_scale
    from pyhf_gvm.likelihood.densities import LEAST_YIELD
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.blas import add_product
    from pyhf_gvm.linalg.memory import (
        Bool,
        Flags,
        Index,
        Memory,
        Nothing,
        Vector,
        as_array,
        as_flags,
        as_vector,
        copy,
        exp,
        fabs,
        fill,
        log,
    )

_SCALE_TOLERANCE = cython.declare(cython.double, 2e-3)
_NEGLIGIBLE_K = cython.declare(cython.double, 1e-100)
_COLUMNS_PER_INVERSE = cython.declare(cython.double, 0.05)
"""Solving for this share of the columns of an inverse costs about as much as all of it."""


@cython.final
@cython.cclass
class Bartlett(Memory):
    """Call `expand_at`, choose the scales, and then ask for factors. `held` marks the fixed parameters."""

    _deviance: Deviance
    _constraints: Constraints
    _size: Index
    _terms: Index
    _scales: Vector
    _trace: Vector
    """tr A of each term, as is the next for tr A²."""
    _trace_of_square: Vector
    _is_inverted: Bool
    _share: Vector
    """One term's A."""
    _row: Vector
    _x: Vector
    _gradient: Vector
    _step: Vector

    def __init__(self, deviance: Deviance) -> None:
        self._deviance, self._constraints = deviance, deviance.constraints
        self._size, self._terms = size, terms = deviance.size, deviance.constraints.terms
        largest = int(max([self._constraints.term_size[term] for term in range(terms)], default=0))
        self._share, self._row = self.zeros(largest**2), self.zeros(2 * largest)
        self._scales = self.vector(np.ones(terms + 1))
        self._trace, self._trace_of_square = self.zeros(terms), self.zeros(terms)
        self._x, self._gradient, self._step = self.zeros(size), self.zeros(size), self.zeros(size)

    def expand_at(self, x: Any, data: Any) -> None:
        """The scales start as ŝ there."""
        self._deviance.at(x, data)
        self._deviance.differentiate()
        copy(self._size, as_vector(x, self._size), self._x)
        copy(self._terms, self._constraints.scales, self._scales)

    def scales(self) -> Any:
        return as_array(self._scales, self._terms)

    def use_unbiased_scales(self, held: Any) -> None:
        """Solve s = (v + kQ)/(1 + k(N − tr A(s))), which counts only the scatter that the data can see."""
        c = self._constraints
        for g in range(self._terms):
            self._scales[g] = profiled_scale(c.pull_squared[g], c.estimates[g], c.k[g], 0)
        for _ in range(50):
            self._find_traces(as_flags(held, self._size), False)
            largest_step = 0.0
            for g in range(self._terms):
                size, k = c.term_size[g], c.k[g]
                measured = min(max(size - self._trace[g], 0), size)
                mismatch = log(
                    profiled_scale(c.pull_squared[g], c.estimates[g], k, measured) / self._scales[g]
                )
                # Newton's step in ln s, taking the term's directions to be alike.
                step = mismatch / (1 + k * measured * (1 - measured / size) / (1 + k * measured))
                self._scales[g] *= exp(step)
                largest_step = max(largest_step, fabs(step))
            if not largest_step > _SCALE_TOLERANCE:
                break

    def use_marginal_scales(self, held: Any) -> None:
        """The same equation, with Q refitted at s too. Then s maximises the likelihood with θ integrated out.

        Q from the profile fit is too small where ŝ is, since a small ŝ holds θ close to u.
        """
        c, deviance = self._constraints, self._deviance
        self.use_unbiased_scales(held)
        for _ in range(200):
            self._find_traces(as_flags(held, self._size), False)
            c.gradient(self._scales, self._gradient)
            deviance.jacobian.add_transposed_times(deviance.densities.score, self._gradient, True)
            deviance.information.solve(self._gradient, self._step)
            for i in range(self._size):
                self._step[i] = self._x[i] - self._step[i]
            c.measure_pulls(self._step)
            largest_step = 0.0
            for g in range(self._terms):
                measured = max(c.term_size[g] - self._trace[g], 0)
                scale = profiled_scale(c.pull_squared[g], c.estimates[g], c.k[g], measured)
                largest_step, self._scales[g] = max(largest_step, fabs(scale / self._scales[g] - 1)), scale
            c.measure_pulls(self._x)
            if not largest_step > _SCALE_TOLERANCE / 10:
                break

    def terms_of_sum(self, held: Any) -> Any:
        """Each term's part of F = Σ ε² [4 tr A − 2 tr A² + (tr A)²]."""
        self._find_traces(as_flags(held, self._size), True)
        for g in range(self._terms):
            trace = self._trace[g]
            self._step[g] = (
                self._constraints.k[g] / 2 * (4 * trace - 2 * self._trace_of_square[g] + trace * trace)
            )
        return as_array(self._step, self._terms)

    def asimov_estimates(self, held: Any) -> Any:
        """v = 1 + k(N − tr A_free) at s = 1, which puts back the scatter that real data add to Q."""
        c = self._constraints
        fill(self._terms, self._scales, 1)
        self._find_traces(as_flags(held, self._size), False)
        for g in range(self._terms):
            self._step[g] = 1 + c.k[g] * max(c.term_size[g] - self._trace[g], 0)
        return as_array(self._step, self._terms)

    def parameter_factors(self, held: Any) -> Any:
        """E[w] for each parameter in turn, without a new inverse for each.

        Fixing a parameter lowers a term's A by aaᵀ. With δ = |a|², F falls by
        ε² [2δ tr A + 4aᵀ(1 − A)a + δ²].
        """
        c, is_held = self._constraints, as_flags(held, self._size)
        self._find_traces(is_held, False)
        if not self._is_inverted:
            self._deviance.information.invert()
        shares = [self._share_of(g) for g in range(self._terms)]
        fill(self._size, self._step, 1)
        for i in range(self._size):
            if not is_held[i]:
                column = self._deviance.information.column(i)
                for g in range(self._terms):
                    delta, inner = self._overlaps(g, column, shares[g])
                    # Rounding can make the variance of an undetermined parameter negative.
                    delta, inner = delta / fabs(column[i]), inner / fabs(column[i])
                    self._step[i] += (
                        c.k[g] / 2 * (2 * delta * self._trace[g] + 4 * (delta - inner) + delta * delta)
                    )
        return as_array(self._step, self._size)

    @cython.cfunc
    def _share_of(self, term: Index) -> Any:
        return as_array(self._share, self._find_share(term) ** 2)

    @cython.cfunc
    def _overlaps(self, term: Index, column: Vector, share: Any) -> tuple[float, float]:
        """|a|² and aᵀAa, for the a that a column of the covariance gives before it is normalised."""
        c = self._constraints
        members, size = c.members + c.first_member[term], c.first_member[term + 1] - c.first_member[term]
        own, moved = self._row, self._row + size
        for m in range(size):
            own[m], moved[m] = column[members[m]], 0
        add_product(size, size, as_vector(share, size * size), size, own, moved)
        self._times_precision(term, own, self._gradient)
        delta, inner = 0.0, 0.0
        for m in range(size):
            delta += self._gradient[m] * own[m]
            inner += self._gradient[m] * moved[m]
        return delta, inner

    @cython.cfunc
    def _find_traces(self, held: Flags, with_squares: Bool) -> Nothing:
        c, information = self._constraints, self._deviance.information
        self._deviance.factorise_fisher(self._scales, held, LEAST_YIELD)
        needed: Index = 0
        for g in range(self._terms):
            needed += c.first_member[g + 1] - c.first_member[g] if c.k[g] > _NEGLIGIBLE_K else 0
        self._is_inverted = needed > _COLUMNS_PER_INVERSE * information.kept_count
        if self._is_inverted:
            information.invert()
        for g in range(self._terms):
            trace, squares = 0.0, 0.0
            is_block: Bool = c.term_size[g] > 1 and (with_squares or c.first_correlated(g) >= 0)
            if not c.k[g] > _NEGLIGIBLE_K:
                pass
            elif is_block or not self._is_inverted:
                size = self._find_share(g)
                for i in range(size):
                    trace += self._share[i * size + i]
                    for j in range(size):
                        squares += self._share[i * size + j] * self._share[j * size + i]
            else:
                for m in range(c.first_member[g], c.first_member[g + 1]):
                    trace += information.variance[c.members[m]] * information.precision[c.members[m]]
                squares = trace * trace
            self._trace[g], self._trace_of_square[g] = trace, squares

    @cython.cfunc
    def _find_share(self, term: Index) -> Index:
        """Put a term's A in `_share`, and return its size."""
        c = self._constraints
        size: Index = c.first_member[term + 1] - c.first_member[term]
        if self._is_inverted:
            self._deviance.information.covariance(size, c.members + c.first_member[term], self._share)
        else:
            self._deviance.information.solved_covariance(size, c.members + c.first_member[term], self._share)
        for i in range(size):
            copy(size, self._share + i * size, self._row)
            self._times_precision(term, self._row, self._share + i * size)
        return size

    @cython.cfunc
    @cython.exceptval(check=False)
    def _times_precision(self, term: Index, row: Vector, out: Vector) -> Nothing:
        """A row over one term's parameters, times its C⁻¹/s."""
        c, count = self._constraints, self._constraints.correlated_count
        members, size = c.members + c.first_member[term], c.first_member[term + 1] - c.first_member[term]
        for m in range(size):
            out[m] = row[m] * c.inverse_variance[members[m]]
        first = c.first_correlated(term)
        if first >= 0:
            add_product(size, size, c.coupling + first * count + first, count, row, out)
        for m in range(size):
            out[m] /= self._scales[term]
