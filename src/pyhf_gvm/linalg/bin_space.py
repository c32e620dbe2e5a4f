"""The information through the covariance of the bins: for models with more parameters than bins. Compiled.

Each uncorrelated constrained parameter is *absorbed* into that covariance, V = W⁻¹ + J precision⁻¹ Jᵀ
(Woodbury's identity). Only the free and the correlated ones are kept as a dense block, Jᵀ V⁻¹ J + precision.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.linalg.blas import (
        add_gram,
        add_product,
        add_transposed_product,
        cholesky,
        invert_factorised,
        row_products,
        solve_factorised,
        solve_triangular,
        whiten_rows,
    )
    from pyhf_gvm.linalg.bundles import Bundles
    from pyhf_gvm.linalg.information import Information
    from pyhf_gvm.linalg.jacobian import Jacobian
    from pyhf_gvm.linalg.memory import (
        INFINITY,
        Bool,
        Index,
        Nothing,
        Positions,
        Vector,
        add_scaled,
        copy,
        dot,
        fill,
        log,
        sqrt,
    )

_CACHE_LINE = cython.declare(Index, 8)


@cython.final
@cython.cclass
class BinSpace(Information):
    _absorbed_count: Index
    _absorbed: Positions
    _row_of: Positions
    _row_of_column: Positions
    _bundles: Bundles
    _rows_version: Index
    _rows: Vector
    """(shared, bins): Jᵀ, with the absorbed parameters first and each times its `_inner` factor."""
    _kept_rows: Vector
    """The rest of `_rows`, times U⁻¹."""
    _width: Vector
    """By row, as are the next two."""
    _inner: Vector
    """The width; but 1 for the kept parameters, and for the bundles, whose rows can then stay."""
    _outer: Vector
    """The rest of the width's square."""
    _factor: Vector
    """U, with UᵀU = V."""
    _weighed_kept: Vector
    """(kept, bins): Jᵀ V⁻¹. It and the next two are filled by `invert`."""
    _projector: Vector
    """V⁻¹, less what the kept parameters take up."""
    _projected: Vector
    _gathered: Vector
    _kept_inverse: Vector
    _by_row: Vector
    _by_bin: Vector

    def __init__(
        self, jacobian: Jacobian, kept: Any, correlated: Any, coupling: Any, absorbed: Any, bundles: Any
    ) -> None:
        super().__init__(jacobian, kept, correlated, coupling)
        bins = jacobian.bins
        shared = len(absorbed) + len(kept)
        row_of = np.full(jacobian.size, -1)
        row_of[np.concatenate([absorbed, kept])] = np.arange(shared)
        self._absorbed_count = len(absorbed)
        self._absorbed = self.positions(absorbed)
        self._row_of = self.positions(row_of)
        columns = range(jacobian.first_column[jacobian.channels])
        self._row_of_column = self.positions(row_of[[jacobian.shared[column] for column in columns]])
        self._width, self._outer = self.zeros(shared), self.zeros(shared)
        self._inner = self.vector(np.ones(shared))
        self._rows = self.zeros(shared * bins)
        self._rows_version = -1
        self._bundles = Bundles(bundles, bins)
        self._bundles.use(self._rows, self._width)
        self._projected = self.zeros(shared * bins)
        self._weighed_kept = self.zeros(len(kept) * bins)
        self._kept_rows = self._rows + self._absorbed_count * jacobian.bins
        self._kept_inverse = self.zeros(len(kept) ** 2)
        self._factor, self._projector = self.zeros(bins**2), self.zeros(bins**2)
        self._gathered = self.zeros(2 * shared * bins)
        self._by_row, self._by_bin = self.zeros(shared), self.zeros(bins)

    @cython.cfunc
    def fill_block(self) -> Nothing:
        bins, kept = self.jacobian.bins, self.kept_count
        self._find_widths()
        if self._rows_version == self.jacobian.version:
            self._fill_rows(self._bundles.rows)
        else:
            self._rows_version = self.jacobian.version
            self._fill_rows(0)
            self._bundles.store()
        self._factorise_bins()
        whiten_rows(kept, bins, self._factor, self._kept_rows)
        row_products(kept, kept, bins, self._kept_rows, self._kept_rows, self.block)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _find_widths(self) -> Nothing:
        width = self._width
        for i in range(self._absorbed_count):
            width[i] = INFINITY if self.held[self._absorbed[i]] else self.precision[self._absorbed[i]]
        for i in range(self._absorbed_count):
            width[i] = 1 / sqrt(width[i])
        for i in range(self._bundles.rows):
            self._outer[i] = width[i] * width[i]
        for i in range(self._bundles.rows, self._absorbed_count):
            self._inner[i] = self._outer[i] = width[i]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _fill_rows(self, first: Index) -> Nothing:
        """At least those from the `first` on."""
        jacobian, bins, inner = self.jacobian, self.jacobian.bins, self._inner
        fill(self.kept_count * bins, self._kept_rows, 0)
        for channel in range(jacobian.channels):
            row_of = self._row_of_column + jacobian.first_column[channel]
            entries = jacobian.block(channel)
            target = self._rows + jacobian.first_bin[channel]
            rows, stride = jacobian.rows_in(channel), jacobian.width[channel]
            # The longer loop goes inside, unless whole lines of the cache can be written.
            if rows < _CACHE_LINE:
                for row in range(rows):
                    for column in range(jacobian.columns_in(channel)):
                        target[row_of[column] * bins + row] = (
                            inner[row_of[column]] * entries[row * stride + column]
                        )
            else:
                for column in range(jacobian.columns_in(channel)):
                    if row_of[column] < first:
                        continue
                    own = target + row_of[column] * bins
                    scale = inner[row_of[column]]
                    for row in range(rows):
                        own[row] = scale * entries[row * stride + column]

    @cython.cfunc
    def _factorise_bins(self) -> Nothing:
        """If a bin's own variance is lost in the rounding of the rest, raise the diagonal until it works."""
        bins, bundled, ridge = self.jacobian.bins, self._bundles.rows, 0.0
        while ridge < 1:
            fill(bins * bins, self._factor, 0)
            self._bundles.add_covariances(self._factor)
            add_gram(self._absorbed_count - bundled, bins, self._rows + bundled * bins, self._factor)
            for b in range(bins):
                self._factor[b * bins + b] += ridge * self._factor[b * bins + b] + 1 / self.reduced_weight[b]
            if cholesky(bins, self._factor):
                return
            ridge = max(100 * ridge, 1e-14)

    @cython.cfunc
    def absorbed_log_determinant(self) -> float:
        bins, total = self.jacobian.bins, 0.0
        for i in range(self._absorbed_count):
            total -= 2 * log(self._width[i] or 1)
        for b in range(bins):
            total += log(self._factor[b * bins + b] ** 2 * self.reduced_weight[b])
        return total

    @cython.cfunc
    def solve_shared(self, vector: Vector, pushed: Vector) -> Nothing:
        bins, absorbed, kept = self.jacobian.bins, self._absorbed_count, self.kept_count
        moved = self._by_row
        kept_moved = self._by_row + absorbed
        # What the absorbed parameters would do to the bins on their own, and how the kept ones answer.
        for i in range(absorbed):
            moved[i] = -self._outer[i] * vector[self._absorbed[i]]
        add_transposed_product(absorbed, bins, self._rows, bins, moved, pushed)
        solve_triangular(bins, self._factor, pushed, True)
        for i in range(kept):
            answer = vector[self.kept[i]] + dot(bins, self._kept_rows + i * bins, pushed)
            kept_moved[i] = 0 if self.held[self.kept[i]] else answer
        solve_factorised(kept, self.block, kept_moved)
        for i in range(kept):
            vector[self.kept[i]] = kept_moved[i]
            add_scaled(bins, -kept_moved[i], self._kept_rows + i * bins, pushed)
        solve_triangular(bins, self._factor, pushed, False)
        for i in range(absorbed):
            moved[i] = self._inner[i] * vector[self._absorbed[i]]
        add_product(absorbed, bins, self._rows, bins, pushed, moved)
        for i in range(absorbed):
            vector[self._absorbed[i]] = self._outer[i] * moved[i]

    @cython.cfunc
    def invert_shared(self) -> Nothing:
        bins, kept = self.jacobian.bins, self.kept_count
        invert_factorised(kept, self.block, self._kept_inverse)
        invert_factorised(bins, self._factor, self._projector)
        copy(kept * bins, self._kept_rows, self._weighed_kept)
        for i in range(kept):
            solve_triangular(bins, self._factor, self._weighed_kept + i * bins, False)
        for i in range(kept):
            if self.held[self.kept[i]]:
                self._kept_inverse[i * kept + i] = 0
            self.variance[self.kept[i]] = self._kept_inverse[i * kept + i]
            fill(bins, self._by_bin, 0)
            add_transposed_product(
                kept, bins, self._weighed_kept, bins, self._kept_inverse + i * kept, self._by_bin
            )
            for b in range(bins):
                add_scaled(bins, -self._weighed_kept[i * bins + b], self._by_bin, self._projector + b * bins)
        for b in range(bins):
            self.bin_precision[b] = self._projector[b * bins + b]
        self._fill_variances(self._bundles.rows, self._absorbed_count)

    @cython.cfunc
    def invert_bundles(self) -> Nothing:
        self._fill_variances(0, self._bundles.rows)

    @cython.cfunc
    def _fill_variances(self, first: Index, end: Index) -> Nothing:
        bins, rows, projected = self.jacobian.bins, self._rows, self._projected
        row_products(end - first, bins, bins, rows + first * bins, self._projector, projected + first * bins)
        for i in range(first, end):
            measured = self._outer[i] ** 2 * dot(bins, rows + i * bins, projected + i * bins)
            self.variance[self._absorbed[i]] = self._width[i] ** 2 - measured

    @cython.cfunc
    def bundle_share(self, parameter: Index) -> float:
        bundles = self._bundles
        for bundle in range(bundles.count):
            if bundles.first[bundle] == self._row_of[parameter] and bundles.has_one_width(bundle):
                return bundles.trace_with(bundle, self._projector) if not self.held[parameter] else -1
        return -1

    @cython.cfunc
    def shared_covariance(self, count: Index, parameters: Positions, out: Vector) -> Bool:
        bins = self.jacobian.bins
        for i in range(count):
            if not 0 <= self._row_of[parameters[i]] < self._absorbed_count:
                return False
        rows = self._gathered
        projected = self._gathered + count * bins
        fill(2 * count * bins, self._gathered, 0)
        for i in range(count):
            row = self._row_of[parameters[i]]
            add_scaled(bins, self._outer[row], self._rows + row * bins, rows + i * bins)
            add_scaled(bins, -self._outer[row], self._projected + row * bins, projected + i * bins)
        row_products(count, count, bins, rows, projected, out)
        for i in range(count):
            out[i * count + i] = self.variance[parameters[i]]
        return True
