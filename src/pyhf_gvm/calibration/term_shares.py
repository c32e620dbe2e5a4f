"""How much of each term the data measure. Compiled.

A term's matrix A = (H⁻¹)_gg C⁻¹/s runs from 0, where the data fix its parameters, to 1, where they say
nothing about them. B = 1 − A is the measured share.
"""

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import Constraints
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.blas import add_product
    from pyhf_gvm.linalg.information import Information
    from pyhf_gvm.linalg.memory import Bool, Index, Memory, Nothing, Positions, Vector, copy, dot, fill

NEGLIGIBLE_K = cython.declare(cython.double, 1e-100)
_COLUMNS_PER_INVERSE = cython.declare(cython.double, 0.05)
"""Solving for this share of the columns of an inverse costs about as much as all of it."""


@cython.final
@cython.cclass
class TermShares(Memory):
    """Set `scales` and `k`, factorise the information at those scales, and call `find`."""

    count: Index
    size: Vector
    scales: Vector
    """For each term, and then a 1."""
    k: Vector
    measured: Vector
    """tr B"""
    measured_square: Vector
    """tr B²"""
    is_inverted: Bool
    _constraints: Constraints
    _information: Information
    _blocks: Vector
    """Each term's B."""
    _first_entry: Positions
    _diagonal: Vector
    _first_correlated: Index
    _own: Vector
    _weighted: Vector
    _moved: Vector

    def __init__(self, deviance: Deviance) -> None:
        self._constraints, self._information = deviance.constraints, deviance.information
        self.count, self.size = deviance.constraints.terms, deviance.constraints.term_size
        sizes = np.array([self.size[term] for term in range(self.count)], dtype=np.intp)
        first_entry = np.concatenate([[0], np.cumsum(sizes**2)])
        largest = sizes.max(initial=0)
        self._first_entry = self.positions(first_entry)
        self._blocks = self.zeros(first_entry[-1])
        self._diagonal = self.zeros(largest)
        self._own = self.zeros(largest)
        self._weighted = self.zeros(largest)
        self._moved = self.zeros(largest)
        self.scales = self.vector(np.ones(self.count + 1))
        self.k = self.zeros(self.count)
        self.measured = self.zeros(self.count)
        self.measured_square = self.zeros(self.count)

    @cython.cfunc
    def find(self, with_blocks: Bool) -> Nothing:
        """Without the blocks only `measured` is valid. A term with no ε counts as fully measured."""
        constraints = self._constraints
        information = self._information
        needed = 0.0
        for g in range(self.count):
            needed += self.size[g] if self.k[g] > NEGLIGIBLE_K else 0
        self.is_inverted = needed > _COLUMNS_PER_INVERSE * information.kept_count
        if self.is_inverted:
            information.invert_unbundled()
        for g in range(self.count):
            self.measured[g] = self.measured_square[g] = self.size[g]
            if not self.k[g] > NEGLIGIBLE_K:
                continue
            if not self.is_inverted or (
                self.size[g] > 1 and (with_blocks or constraints.first_correlated(g) >= 0)
            ):
                self._find_block(g)
                continue
            if self.size[g] > 1:
                share = information.bundle_share(constraints.members[constraints.first_member[g]])
                if share >= 0:
                    self.measured[g] = share
                    continue
                information.invert()
            for m in range(constraints.first_member[g], constraints.first_member[g + 1]):
                self.measured[g] -= (
                    information.variance[constraints.members[m]]
                    * information.precision[constraints.members[m]]
                )
            self._blocks[self._first_entry[g]] = self.measured[g]
            self.measured_square[g] = self.measured[g] ** 2

    @cython.cfunc
    def _find_block(self, term: Index) -> Nothing:
        constraints = self._constraints
        block = self._blocks + self._first_entry[term]
        members = constraints.members + constraints.first_member[term]
        size = self._size_of(term)
        if self.is_inverted:
            self._information.invert()
            self._information.covariance(size, members, block)
        else:
            self._information.solved_covariance(size, members, block)
        self._select(term)
        for i in range(size):
            copy(size, block + i * size, self._own)
            self._times_precision(term, self._own, self._weighted)
            for j in range(size):
                block[i * size + j] = -self._weighted[j]
            block[i * size + i] += 1
        trace, square = 0.0, 0.0
        for i in range(size):
            trace += block[i * size + i]
            for j in range(size):
                square += block[i * size + j] * block[j * size + i]
        self.measured[term], self.measured_square[term] = trace, square

    @cython.cfunc
    @cython.exceptval(check=False)
    def overlaps(self, term: Index, first: Vector, second: Vector) -> tuple[float, float]:
        """aᵀa′ and aᵀBa′, where a and a′ are the term's parts of two columns of the covariance.

        For a column over the root of its own variance, aᵀa is the term's share of that variance.
        """
        constraints = self._constraints
        block = self._blocks + self._first_entry[term]
        members = constraints.members + constraints.first_member[term]
        size = self._size_of(term)
        if size == 1:
            product = first[members[0]] * second[members[0]] * constraints.inverse_variance[members[0]]
            return product / self.scales[term], product / self.scales[term] * block[0]
        for m in range(size):
            self._own[m] = first[members[m]]
        self._select(term)
        self._times_precision(term, self._own, self._weighted)
        for m in range(size):
            self._own[m] = second[members[m]]
        fill(size, self._moved, 0)
        add_product(size, size, block, size, self._own, self._moved)
        return dot(size, self._weighted, self._own), dot(size, self._weighted, self._moved)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _size_of(self, term: Index) -> Index:
        return self._constraints.first_member[term + 1] - self._constraints.first_member[term]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _select(self, term: Index) -> Nothing:
        constraints = self._constraints
        members = constraints.members + constraints.first_member[term]
        for m in range(self._size_of(term)):
            self._diagonal[m] = constraints.inverse_variance[members[m]]
        self._first_correlated = constraints.first_correlated(term)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _times_precision(self, term: Index, row: Vector, out: Vector) -> Nothing:
        """A row over the parameters of the term last given to `_select`, times its C⁻¹/s."""
        constraints, count = self._constraints, self._constraints.correlated_count
        size, first, inverse_scale = self._size_of(term), self._first_correlated, 1 / self.scales[term]
        for m in range(size):
            out[m] = row[m] * self._diagonal[m]
        if first >= 0:
            add_product(size, size, constraints.coupling + first * count + first, count, row, out)
        for m in range(size):
            out[m] *= inverse_scale
