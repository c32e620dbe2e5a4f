"""Solving with an information matrix Jᵀ W J + precision, which is never formed. Compiled.

The local parameters are summed into their bins' variances here. What remains for the shared ones is
solved by `ParameterSpace` or by `BinSpace`, whichever has the smaller matrix.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.linalg.blas import cholesky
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
        fill,
        log,
        update,
    )

_RIDGE = cython.declare(cython.double, 2e-15)
"""Of the diagonal. It keeps a flat direction invertible, and is too small to change any other."""
_FREE_LOCAL_PRECISION = cython.declare(cython.double, 1e-10)
"""Of its information. Smaller would lose all digits when it is summed into its bin."""
_NO_INFORMATION = cython.declare(cython.double, 1e-100)
_FLAT_PIVOT = cython.declare(cython.double, 1e-13)
"""Of the diagonal. A smaller pivot is the ridge and rounding."""


@cython.cclass
class Information(Memory):
    """Set `weight`, `precision` and `coupling_scale`, then call `factorise`."""

    jacobian: Jacobian
    weight: Vector
    """Of each bin."""
    precision: Vector
    """The diagonal, for each parameter."""
    correlated: Positions
    correlated_count: Index
    coupling: Vector
    """The rest of the precision, among the correlated parameters, before it is scaled."""
    coupling_scale: Vector
    held: Flags
    """These parameters are left out: they solve to 0, and have no variance."""
    variance: Vector
    """The diagonal of the inverse, after `invert`."""

    kept_count: Index
    kept: Positions
    """The parameters of the dense block."""
    place: Positions
    """Each kept parameter's row in that block."""
    block: Vector
    reduced_weight: Vector
    """With the local parameters summed in."""
    bin_precision: Vector
    """The diagonal of the inverse covariance of the bins, after `invert`."""
    is_inverted: Bool
    """Whether `invert` was called since `factorise`. So no rounding depends on what came before that."""
    _has_inverse: Bool
    _has_whole_inverse: Bool
    _inputs: Vector
    """The weights, precisions and coupling scales of the last factorisation."""
    _jacobian_version: Index
    _local_variance: Vector
    _bin_vector: Vector
    _column: Vector
    _unit: Vector

    def __init__(self, jacobian: Jacobian, kept: Any, correlated: Any, coupling: Any) -> None:
        self.jacobian = jacobian
        size, bins = jacobian.size, jacobian.bins
        place = np.full(size, -1)
        place[kept] = np.arange(len(kept))
        self.kept_count = len(kept)
        self.kept = self.positions(kept)
        self.place = self.positions(place)
        self.correlated_count = len(correlated)
        self.correlated = self.positions(correlated)
        self.coupling = self.vector(coupling)
        self.coupling_scale = self.zeros(len(correlated))
        self.block = self.zeros(len(kept) ** 2)
        self.weight, self.reduced_weight = self.zeros(bins), self.zeros(bins)
        self.bin_precision, self._bin_vector = self.zeros(bins), self.zeros(bins)
        self.precision, self.variance = self.zeros(size), self.zeros(size)
        self._column, self._unit = self.zeros(size), self.zeros(size)
        self._local_variance = self.zeros(jacobian.locals)
        self._inputs = self.zeros(bins + size + len(correlated))
        self._jacobian_version = -1
        self.held = self.zero_flags(size)

    @cython.cfunc
    def factorise(self, held: Flags) -> Nothing:
        jacobian = self.jacobian
        self.is_inverted = False
        if not self._take_inputs(held):
            return
        self._has_inverse = self._has_whole_inverse = False
        for b in range(jacobian.bins):
            self.reduced_weight[b] = 1 / self.weight[b]
        for i in range(jacobian.locals):
            parameter = jacobian.local[i]
            b = jacobian.local_bin[i]
            slope = jacobian.entries[jacobian.local_entry[i]]
            least = _FREE_LOCAL_PRECISION * slope * slope * self.weight[b] + _NO_INFORMATION
            self._local_variance[i] = 0 if self.held[parameter] else 1 / (self.precision[parameter] or least)
            self.reduced_weight[b] += slope * slope * self._local_variance[i]
        for b in range(jacobian.bins):
            self.reduced_weight[b] = 1 / self.reduced_weight[b]
        self._factorise_block()

    @cython.cfunc
    @cython.exceptval(check=False)
    def _take_inputs(self, held: Flags) -> Bool:
        """False if nothing is new. In a linear model, a fit and its calibration often share a matrix."""
        bins, size = self.jacobian.bins, self.jacobian.size
        is_new: Bool = self._jacobian_version != self.jacobian.version
        self._jacobian_version = self.jacobian.version
        is_new |= update(bins, self.weight, self._inputs)
        is_new |= update(size, self.precision, self._inputs + bins)
        is_new |= update(self.correlated_count, self.coupling_scale, self._inputs + bins + size)
        for i in range(size):
            is_new |= self.held[i] != held[i]
            self.held[i] = held[i]
        return is_new

    @cython.cfunc
    def _add_precision(self) -> Nothing:
        size, count = self.kept_count, self.correlated_count
        for i in range(count):
            row = self.block + self.place[self.correlated[i]] * size
            for j in range(count):
                row[self.place[self.correlated[j]]] += self.coupling[i * count + j] * self.coupling_scale[i]
        for i in range(size):
            self.block[i * size + i] += self.precision[self.kept[i]] + _NO_INFORMATION
        for i in range(size):
            if self.held[self.kept[i]]:
                for j in range(size):
                    self.block[i * size + j] = self.block[j * size + i] = 0
                self.block[i * size + i] = 1

    @cython.cfunc
    def _factorise_block(self) -> Nothing:
        size, ridge = self.kept_count, _RIDGE
        while ridge < 1:
            self.fill_block()
            self._add_precision()
            for i in range(size):
                self.block[i * size + i] *= 1 + ridge
            if cholesky(size, self.block):
                return
            ridge *= 100

    @cython.cfunc
    def solve(self, vector: Vector, out: Vector) -> Nothing:
        """out = the inverse times the vector."""
        jacobian, pushed = self.jacobian, self._bin_vector
        copy(jacobian.size, vector, out)
        fill(jacobian.bins, pushed, 0)
        for i in range(jacobian.locals):
            slope = jacobian.entries[jacobian.local_entry[i]]
            pushed[jacobian.local_bin[i]] -= slope * self._local_variance[i] * vector[jacobian.local[i]]
        self.solve_shared(out, pushed)
        for i in range(jacobian.locals):
            slope = jacobian.entries[jacobian.local_entry[i]]
            parameter = jacobian.local[i]
            out[parameter] = self._local_variance[i] * (
                vector[parameter] + slope * pushed[jacobian.local_bin[i]]
            )

    @cython.cfunc
    def invert(self) -> Nothing:
        """Fill `variance`, and get ready for `covariance`."""
        self.invert_unbundled()
        if not self._has_whole_inverse:
            self.invert_bundles()
            self._has_whole_inverse = True

    @cython.cfunc
    def invert_unbundled(self) -> Nothing:
        """Fill `variance`, except for the members of `Bundles`. Get ready for `bundle_share`."""
        jacobian = self.jacobian
        self.is_inverted = True
        if self._has_inverse:
            return
        self.invert_shared()
        self._has_inverse = True
        for i in range(jacobian.locals):
            own = self._local_variance[i]
            slope = jacobian.entries[jacobian.local_entry[i]]
            measured = slope * slope * self.bin_precision[jacobian.local_bin[i]]
            self.variance[jacobian.local[i]] = own * (1 - own * measured)

    @cython.cfunc
    def log_determinant(self) -> float:
        """Over the parameters that are not held, without any flat direction."""
        jacobian = self.jacobian
        size = self.kept_count
        total = self.absorbed_log_determinant()
        for i in range(jacobian.locals):
            total -= log(self._local_variance[i] or 1)
        if jacobian.locals:
            for b in range(jacobian.bins):
                total += log(self.weight[b] / self.reduced_weight[b])
        for i in range(size):
            pivot = self.block[i * size + i] ** 2
            diagonal = 0.0
            for above in range(i + 1):
                diagonal += self.block[above * size + i] ** 2
            total += log(pivot) if pivot > _FLAT_PIVOT * diagonal else 0
        return total

    @cython.cfunc
    def absorbed_log_determinant(self) -> float:
        """The part of the shared parameters that are not in the dense block."""
        return 0

    @cython.cfunc
    def invert_bundles(self) -> Nothing:
        pass

    @cython.cfunc
    def bundle_share(self, parameter: Index) -> float:
        """Σ (1 − variance × precision) over the bundle that starts here; -1 if there is no short cut."""
        return -1

    @cython.cfunc
    def column(self, parameter: Index) -> Vector:
        """One column of the inverse, until the next is asked for."""
        self._unit[parameter] = 1
        self.solve(self._unit, self._column)
        self._unit[parameter] = 0
        return self._column

    @cython.cfunc
    def covariance(self, count: Index, parameters: Positions, out: Vector) -> Nothing:
        """out = the block of the inverse among these parameters, after `invert`."""
        if not self.shared_covariance(count, parameters, out):
            self.solved_covariance(count, parameters, out)

    @cython.cfunc
    def solved_covariance(self, count: Index, parameters: Positions, out: Vector) -> Nothing:
        """The same, a column at a time. It needs no `invert`."""
        for i in range(count):
            column = self.column(parameters[i])
            for j in range(count):
                out[i * count + j] = column[parameters[j]]

    @cython.cfunc
    def fill_block(self) -> Nothing:
        """Put the data's information on the kept parameters in the upper triangle of `block`."""
        raise NotImplementedError

    @cython.cfunc
    def solve_shared(self, vector: Vector, pushed: Vector) -> Nothing:
        """The shared entries of v become z = inverse × (v + Jᵀ W p), and p becomes W (p − J z)."""
        raise NotImplementedError

    @cython.cfunc
    def invert_shared(self) -> Nothing:
        """Fill `variance` for the shared parameters outside bundles, and `bin_precision`."""
        raise NotImplementedError

    @cython.cfunc
    def shared_covariance(self, count: Index, parameters: Positions, out: Vector) -> Bool:
        """As `covariance`; False if there is no quicker way than solving for each column."""
        raise NotImplementedError
