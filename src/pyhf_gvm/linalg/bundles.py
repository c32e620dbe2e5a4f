"""Many absorbed parameters that have one width between them. Compiled.

In a linear model those of a term do, whatever its scale. What such a *bundle* adds to the covariance of the
bins is then a stored matrix times a number, however many parameters it has.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.linalg.blas import add_gram
    from pyhf_gvm.linalg.memory import Bool, Index, Memory, Nothing, Positions, Vector, add_scaled, dot, fill


@cython.final
@cython.cclass
class Bundles(Memory):
    """Each is a run of the first rows of Jᵀ. Call `store` whenever those change."""

    count: Index
    rows: Index
    first: Positions
    _bins: Index
    _rows: Vector
    _widths: Vector
    _scaled: Vector
    _covariances: Vector
    """(bundles, bins, bins): at a width of 1, in the upper triangle."""

    def __init__(self, sizes: Any, bins: Index) -> None:
        self.count, self.rows, self._bins = len(sizes), sum(sizes), bins
        self.first = self.positions(np.cumsum([0, *sizes]))
        self._scaled = self.zeros(max(sizes, default=0) * bins)
        self._covariances = self.zeros(self.count * bins * bins)

    @cython.cfunc
    def use(self, rows: Vector, widths: Vector) -> Nothing:
        self._rows, self._widths = rows, widths

    @cython.cfunc
    @cython.exceptval(check=False)
    def store(self) -> Nothing:
        bins = self._bins
        fill(self.count * bins * bins, self._covariances, 0)
        for bundle in range(self.count):
            first = self.first[bundle]
            own = self._covariances + bundle * bins * bins
            add_gram(self.first[bundle + 1] - first, bins, self._rows + first * bins, own)

    @cython.cfunc
    @cython.exceptval(check=False)
    def has_one_width(self, bundle: Index) -> Bool:
        """Not if a member is held, for one."""
        for row in range(self.first[bundle], self.first[bundle + 1]):
            if self._widths[row] != self._widths[self.first[bundle]]:
                return False
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_covariances(self, out: Vector) -> Nothing:
        bins = self._bins
        for bundle in range(self.count):
            first, size = self.first[bundle], self.first[bundle + 1] - self.first[bundle]
            if self.has_one_width(bundle):
                add_scaled(
                    bins * bins, self._widths[first] ** 2, self._covariances + bundle * bins * bins, out
                )
                continue
            fill(size * bins, self._scaled, 0)
            for row in range(size):
                source = self._rows + (first + row) * bins
                add_scaled(bins, self._widths[first + row], source, self._scaled + row * bins)
            add_gram(size, bins, self._scaled, out)

    @cython.cfunc
    @cython.exceptval(check=False)
    def trace_with(self, bundle: Index, symmetric: Vector) -> float:
        """Of a matrix times the covariance of a bundle with one width."""
        bins = self._bins
        own = self._covariances + bundle * bins * bins
        total = 2 * dot(bins * bins, own, symmetric)
        for b in range(bins):
            total -= own[b * bins + b] * symmetric[b * bins + b]
        return total * self._widths[self.first[bundle]] ** 2
