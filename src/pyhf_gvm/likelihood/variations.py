"""Each sample's yields, and how they change as each parameter in turn moves up and down. Compiled."""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.likelihood.yields import Yields
    from pyhf_gvm.linalg.memory import Index, Memory, Nothing, Vector, as_array, as_vector, fill


@cython.final
@cython.cclass
class Variations(Memory):
    """A modifier's effect depends on its own parameter alone, so one evaluation serves each side."""

    _yields: Yields
    _steps: Vector
    _shifts: Vector
    """Each shift's effect: with all parameters up, then down, then at the centre."""
    _norms: Vector
    _shift_count: Index
    _norm_count: Index
    _added: Vector
    """By column, on one side: what its parameter adds to a cell; and next, by what it multiplies that."""
    _ratio: Vector

    def __init__(self, deviance: Deviance, cells: Any, x: Any, steps: Any) -> None:
        """The evaluator must stay at x while this is in use. Every step must be positive."""
        self._yields = deviance.yields
        self._steps = self.vector(steps)
        yields = deviance.yields
        self._shift_count = len(cells.shifts.odd)
        self._norm_count = len(cells.norms.odd)
        self._shifts = self.zeros(3 * self._shift_count)
        self._norms = self.zeros(3 * self._norm_count)
        self._added = self.zeros(yields.jacobian.widest)
        self._ratio = self.zeros(yields.jacobian.widest)
        yields.rounding = 0
        for side, point in enumerate((x + steps, x - steps, x.copy())):
            yields.evaluate(as_vector(point, deviance.size))
            for e in range(self._shift_count):
                self._shifts[side * self._shift_count + e] = yields.effect(yields.shifts, e)
            for e in range(self._norm_count):
                self._norms[side * self._norm_count + e] = yields.norm(e)

    def of_sample(self, channel: Index, sample: Index) -> tuple[Any, Any, Any]:
        """Its yields; and by bin and column, the slope from down to up and the mean change of the two."""
        yields, jacobian = self._yields, self._yields.jacobian
        rows = jacobian.rows_in(channel)
        width = jacobian.width[channel]
        first = yields.first_cell[sample]
        slopes = np.zeros((rows, width))
        bends = np.zeros((rows, width))
        row = as_vector(slopes, rows * width)
        bend = as_vector(bends, rows * width)
        for cell in range(first, first + rows):
            for side in range(2):
                self._add_side(channel, sample, cell, side, row, bend)
            for e in range(yields.factors.first[cell], yields.factors.first[cell + 1]):
                row[yields.factors.column[e]] += (
                    yields.cells[cell] / yields.factor_values[yields.factors.source[e]]
                )
            if yields.has_formulas:
                yields.add_formula_gradient(cell, 1, row)
            row += width
            bend += width
        return as_array(yields.cells + first, rows), slopes, bends

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_side(
        self, channel: Index, sample: Index, cell: Index, side: Index, row: Vector, bend: Vector
    ) -> Nothing:
        yields, jacobian = self._yields, self._yields.jacobian
        shifts = yields.shifts
        norms = yields.norms
        columns = jacobian.columns_in(channel)
        fill(columns, self._added, 0)
        fill(columns, self._ratio, 1)
        for e in range(shifts.first[cell], shifts.first[cell + 1]):
            change = self._shifts[side * self._shift_count + e] - self._shifts[2 * self._shift_count + e]
            self._added[shifts.column[e]] += change * yields.multiplier[cell]
        for e in range(norms.first[sample], norms.first[sample + 1]):
            self._ratio[norms.column[e]] *= (
                self._norms[side * self._norm_count + e] / self._norms[2 * self._norm_count + e]
            )
        for column in range(columns):
            change = (yields.cells[cell] + self._added[column]) * self._ratio[column] - yields.cells[cell]
            step = self._steps[jacobian.shared[jacobian.first_column[channel] + column]]
            row[column] += (change if side == 0 else -change) / (2 * step)
            bend[column] += change / 2
