"""The derivatives of each bin by each parameter, stored as `Layout` says. Compiled."""

from typing import Any

import cython

if not cython.compiled:
    from pyhf_gvm.linalg.blas import add_product, add_transposed_product
    from pyhf_gvm.linalg.memory import Bool, Index, Memory, Nothing, Positions, Vector, fill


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
    _row: Vector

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
        self.entries = self.zeros(layout.first_entry[-1])
        self._row = self.zeros(self.widest)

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
