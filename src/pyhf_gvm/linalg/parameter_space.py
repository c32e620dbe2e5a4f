"""The information as one dense matrix over the shared parameters: for models with many bins. Compiled."""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.linalg.blas import invert_factorised, row_products, solve_factorised
    from pyhf_gvm.linalg.information import Information
    from pyhf_gvm.linalg.jacobian import ROWS_AT_ONCE, Jacobian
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
    )


@cython.final
@cython.cclass
class ParameterSpace(Information):
    _inverse: Vector
    _among_columns: Vector
    _products: Vector
    _kept_vector: Vector
    _weighted: Vector
    _summed: Vector

    def __init__(self, jacobian: Jacobian, shared: Any, correlated: Any, coupling: Any) -> None:
        super().__init__(jacobian, shared, correlated, coupling)
        self._inverse = self.zeros(len(shared) ** 2)
        self._kept_vector = self.zeros(len(shared))
        self._among_columns = self.zeros(jacobian.widest**2)
        self._weighted = self.zeros(jacobian.bins)
        self._summed = self.zeros(len(shared))
        self._products = self.zeros(ROWS_AT_ONCE * jacobian.widest)

    @cython.cfunc
    def fill_block(self) -> Nothing:
        jacobian, size = self.jacobian, self.kept_count
        fill(size * size, self.block, 0)
        for channel in range(jacobian.channels):
            columns = jacobian.columns_in(channel)
            parameter = jacobian.shared + jacobian.first_column[channel]
            jacobian.fill_gram(channel, self.reduced_weight, self._among_columns)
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
        if not self.is_inverted:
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
                count = jacobian.weigh_rows(channel, first, self.reduced_weight)
                row_products(
                    count, columns, columns, jacobian.weighted_rows, self._among_columns, self._products
                )
                for row in range(count):
                    leverage = dot(
                        columns, jacobian.weighted_rows + row * columns, self._products + row * columns
                    )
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
