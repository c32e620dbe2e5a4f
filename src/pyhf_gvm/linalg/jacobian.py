"""The derivatives of each bin by each parameter, stored as `Layout` says. Compiled."""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.linalg.blas import add_gram, add_product, add_transposed_product
    from pyhf_gvm.linalg.memory import (
        Bool,
        Index,
        Memory,
        Nothing,
        Positions,
        Vector,
        add_scaled,
        dot,
        fill,
        sqrt,
    )

ROWS_AT_ONCE = cython.declare(Index, 256)
"""Enough for BLAS to reach its speed, and few enough to stay in the processor's cache."""


@cython.final
@cython.cclass
class Jacobian(Memory):
    size: Index
    bins: Index
    channels: Index
    locals: Index
    widest: Index
    first_bin: Positions
    first_column: Positions
    first_entry: Positions
    width: Positions
    shared: Positions
    local: Positions
    local_bin: Positions
    local_entry: Positions
    entries: Vector
    version: Index
    """Whoever changes the entries raises this."""
    array: Any
    """The same memory, for Python."""
    weighted_rows: Vector
    _row: Vector
    _sum: Vector
    _by_bin: Vector

    def __init__(self, layout: Any) -> None:
        self.size = layout.size
        self.bins = layout.first_bin[-1]
        self.channels = len(layout.slots)
        self.locals = len(layout.local)
        self.widest = layout.widths.max()
        self.first_bin = self.positions(layout.first_bin)
        self.first_column = self.positions(layout.first_column)
        self.first_entry = self.positions(layout.first_entry)
        self.width = self.positions(layout.widths)
        self.shared = self.positions(layout.shared)
        self.local = self.positions(layout.local)
        self.local_bin = self.positions(layout.local_bin)
        self.local_entry = self.positions(layout.local_entry)
        self.array = np.zeros(layout.first_entry[-1])
        self.entries = self.vector(self.array)
        self._row, self._sum = self.zeros(self.widest), self.zeros(self.widest)
        self._by_bin = self.zeros(self.bins)
        self.weighted_rows = self.zeros(min(ROWS_AT_ONCE, self.bins) * self.widest)

    @cython.cfunc
    @cython.exceptval(check=False)
    def rows_in(self, channel: Index) -> Index:
        return self.first_bin[channel + 1] - self.first_bin[channel]

    @cython.cfunc
    @cython.exceptval(check=False)
    def columns_in(self, channel: Index) -> Index:
        """Of shared parameters."""
        return self.first_column[channel + 1] - self.first_column[channel]

    @cython.cfunc
    @cython.exceptval(check=False)
    def block(self, channel: Index) -> Vector:
        return self.entries + self.first_entry[channel]

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_times(self, vector: Vector, out: Vector, with_locals: Bool) -> Nothing:
        """out += J v: from parameters to bins."""
        for channel in range(self.channels):
            rows = self.rows_in(channel)
            columns = self.columns_in(channel)
            parameter = self.shared + self.first_column[channel]
            own_bins = out + self.first_bin[channel]
            for column in range(columns):
                self._row[column] = vector[parameter[column]]
            add_product(rows, columns, self.block(channel), self.width[channel], self._row, own_bins)
        if with_locals:
            for i in range(self.locals):
                out[self.local_bin[i]] += self.entries[self.local_entry[i]] * vector[self.local[i]]

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_transposed_times(self, vector: Vector, out: Vector, with_locals: Bool) -> Nothing:
        """out += Jᵀ v: from bins to parameters."""
        for channel in range(self.channels):
            rows = self.rows_in(channel)
            columns = self.columns_in(channel)
            parameter = self.shared + self.first_column[channel]
            own_bins = vector + self.first_bin[channel]
            fill(columns, self._row, 0)
            add_transposed_product(
                rows, columns, self.block(channel), self.width[channel], own_bins, self._row
            )
            for column in range(columns):
                out[parameter[column]] += self._row[column]
        if with_locals:
            for i in range(self.locals):
                out[self.local[i]] += self.entries[self.local_entry[i]] * vector[self.local_bin[i]]

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_gram_times(self, weight: Vector, vector: Vector, out: Vector) -> Nothing:
        """out += Jᵀ W J v. Each row serves both products while it is in the processor's cache."""
        by_bin = self._by_bin
        fill(self.bins, by_bin, 0)
        for i in range(self.locals):
            by_bin[self.local_bin[i]] += self.entries[self.local_entry[i]] * vector[self.local[i]]
        for channel in range(self.channels):
            columns = self.columns_in(channel)
            parameter = self.shared + self.first_column[channel]
            for column in range(columns):
                self._row[column] = vector[parameter[column]]
            fill(columns, self._sum, 0)
            entries = self.block(channel)
            for b in range(self.first_bin[channel], self.first_bin[channel + 1]):
                by_bin[b] = weight[b] * (by_bin[b] + dot(columns, entries, self._row))
                add_scaled(columns, by_bin[b], entries, self._sum)
                entries += self.width[channel]
            for column in range(columns):
                out[parameter[column]] += self._sum[column]
        for i in range(self.locals):
            out[self.local[i]] += self.entries[self.local_entry[i]] * by_bin[self.local_bin[i]]

    @cython.cfunc
    @cython.exceptval(check=False)
    def weighted_squares(self, weight: Vector, out: Vector) -> Nothing:
        """out = the diagonal of Jᵀ W J."""
        fill(self.size, out, 0)
        for channel in range(self.channels):
            parameter = self.shared + self.first_column[channel]
            for row in range(self.rows_in(channel)):
                entry = self.block(channel) + row * self.width[channel]
                own = self.first_bin[channel] + row
                for column in range(self.columns_in(channel)):
                    out[parameter[column]] += weight[own] * entry[column] * entry[column]
        for i in range(self.locals):
            out[self.local[i]] = weight[self.local_bin[i]] * self.entries[self.local_entry[i]] ** 2

    @cython.cfunc
    @cython.exceptval(check=False)
    def weigh_rows(self, channel: Index, first: Index, weight: Vector) -> Index:
        """Put a channel's next rows of √W J in `weighted_rows`, and return their number."""
        count = min(self.rows_in(channel) - first, ROWS_AT_ONCE)
        columns = self.columns_in(channel)
        for row in range(count):
            root = sqrt(weight[self.first_bin[channel] + first + row])
            source = self.block(channel) + (first + row) * self.width[channel]
            for column in range(columns):
                self.weighted_rows[row * columns + column] = root * source[column]
        return count

    @cython.cfunc
    @cython.exceptval(check=False)
    def fill_gram(self, channel: Index, weight: Vector, out: Vector) -> Nothing:
        """out = the upper triangle of a channel's Jᵀ W J, among its shared parameters."""
        columns = self.columns_in(channel)
        fill(columns * columns, out, 0)
        first: Index = 0
        while first < self.rows_in(channel):
            count = self.weigh_rows(channel, first, weight)
            add_gram(count, columns, self.weighted_rows, out)
            first += count
