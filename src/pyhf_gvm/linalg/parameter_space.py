"""The information as one dense matrix over the shared parameters: for models with many bins. Compiled."""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.linalg.blas import add_gram, invert_factorised, row_products, solve_factorised
    from pyhf_gvm.linalg.information import Information
    from pyhf_gvm.linalg.jacobian import Jacobian
    from pyhf_gvm.linalg.memory import (
        Bool,
        Index,
        Nothing,
        Positions,
        Vector,
        add_scaled,
        copy,
        dot,
        fill,
        sqrt,
    )

_ROWS_AT_ONCE = cython.declare(Index, 256)
"""Enough for BLAS to reach its speed, and few enough to stay in the processor's cache."""


@cython.final
@cython.cclass
class ParameterSpace(Information):
    _inverse: Vector
    _among_columns: Vector
    _rows: Vector
    _products: Vector
    _kept_vector: Vector
    _weighted: Vector
    _summed: Vector
    _is_inverted: Bool

    def __init__(self, jacobian: Jacobian, shared: Any, correlated: Any, coupling: Any) -> None:
        super().__init__(jacobian, shared, correlated, coupling)
        self._inverse = self.zeros(len(shared) ** 2)
        self._kept_vector = self.zeros(len(shared))
        self._among_columns = self.zeros(jacobian.widest**2)
        self._weighted = self.zeros(jacobian.bins)
        self._summed = self.zeros(len(shared))
        self._rows = self.zeros(_ROWS_AT_ONCE * jacobian.widest)
        self._products = self.zeros(_ROWS_AT_ONCE * jacobian.widest)

    @cython.cfunc
    def _weighted_rows(self, channel: Index, first: Index) -> Index:
        """Put the next rows of √W J in `_rows`, and return their number."""
        jacobian = self.jacobian
        count = min(jacobian.rows_in(channel) - first, _ROWS_AT_ONCE)
        columns = jacobian.columns_in(channel)
        for row in range(count):
            root = sqrt(self.reduced_weight[jacobian.first_bin[channel] + first + row])
            source = jacobian.block(channel) + (first + row) * jacobian.width[channel]
            for column in range(columns):
                self._rows[row * columns + column] = root * source[column]
        return count

    @cython.cfunc
    def fill_block(self) -> Nothing:
        jacobian, size = self.jacobian, self.kept_count
        fill(size * size, self.block, 0)
        self._is_inverted = False
        for channel in range(jacobian.channels):
            columns = jacobian.columns_in(channel)
            parameter = jacobian.shared + jacobian.first_column[channel]
            fill(columns * columns, self._among_columns, 0)
            first: Index = 0
            while first < jacobian.rows_in(channel):
                count = self._weighted_rows(channel, first)
                add_gram(count, columns, self._rows, self._among_columns)
                first += count
            for i in range(columns):
                row = self.block + self.place[parameter[i]] * size
                for j in range(i, columns):
                    row[self.place[parameter[j]]] += self._among_columns[i * columns + j]

    @cython.cfunc
    def solve_shared(self, vector: Vector, pushed: Vector) -> Nothing:
        jacobian = self.jacobian
        if jacobian.locals:
            for b in range(jacobian.bins):
                self._weighted[b] = self.reduced_weight[b] * pushed[b]
            jacobian.add_transposed_times(self._weighted, vector, False)
        for i in range(self.kept_count):
            self._kept_vector[i] = 0 if self.held[self.kept[i]] else vector[self.kept[i]]
        self._solve_block(self._kept_vector)
        for i in range(self.kept_count):
            vector[self.kept[i]] = self._kept_vector[i]
        if jacobian.locals:
            fill(jacobian.bins, self._weighted, 0)
            jacobian.add_times(vector, self._weighted, False)
            for b in range(jacobian.bins):
                pushed[b] = self.reduced_weight[b] * (pushed[b] - self._weighted[b])

    @cython.cfunc
    def _solve_block(self, vector: Vector) -> Nothing:
        """Once there is an inverse, its columns are what is asked for, and their vectors are mostly 0."""
        size = self.kept_count
        if not self._is_inverted:
            solve_factorised(size, self.block, vector)
            return
        fill(size, self._summed, 0)
        for i in range(size):
            if vector[i]:
                add_scaled(size, vector[i], self._inverse + i * size, self._summed)
        copy(size, self._summed, vector)

    @cython.cfunc
    def invert_shared(self) -> Nothing:
        jacobian, size = self.jacobian, self.kept_count
        invert_factorised(size, self.block, self._inverse)
        self._is_inverted = True
        for i in range(size):
            if self.held[self.kept[i]]:
                self._inverse[i * size + i] = 0
            self.variance[self.kept[i]] = self._inverse[i * size + i]
        copy(jacobian.bins, self.reduced_weight, self.bin_precision)
        if not jacobian.locals:
            return
        for channel in range(jacobian.channels):
            columns = jacobian.columns_in(channel)
            self.shared_covariance(
                columns, jacobian.shared + jacobian.first_column[channel], self._among_columns
            )
            first: Index = 0
            while columns and first < jacobian.rows_in(channel):
                count = self._weighted_rows(channel, first)
                row_products(count, columns, columns, self._rows, self._among_columns, self._products)
                for row in range(count):
                    leverage = dot(columns, self._rows + row * columns, self._products + row * columns)
                    self.bin_precision[jacobian.first_bin[channel] + first + row] *= 1 - leverage
                first += count

    @cython.cfunc
    def shared_covariance(self, count: Index, parameters: Positions, out: Vector) -> Bool:
        for i in range(count):
            if self.place[parameters[i]] < 0:
                return False
        for i in range(count):
            row = self._inverse + self.place[parameters[i]] * self.kept_count
            for j in range(count):
                out[i * count + j] = row[self.place[parameters[j]]]
        return True
