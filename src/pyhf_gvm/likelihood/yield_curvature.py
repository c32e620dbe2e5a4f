"""The yields' own share of the Hessian: Σ score × ∂²yield, where a bin's score is ∂(−ln L)/∂yield. Compiled.

A fit needs only its diagonal and its product with a vector, which cost as much as the yields do. A
covariance needs the matrix, which comes channel by channel.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.interpolation import parameter_of
    from pyhf_gvm.likelihood.yields import Yields
    from pyhf_gvm.linalg.memory import (
        Bool,
        Index,
        Memory,
        Nothing,
        Vector,
        add_scaled,
        as_vector,
        copy,
        dot,
        fill,
    )


@cython.final
@cython.cclass
class YieldCurvature(Memory):
    """Set `score`, and call `update` after the yields were evaluated."""

    yields: Yields
    score: Vector
    diagonal: Vector
    """For each parameter, without formulae and the products of one of its modifiers with another."""
    sample_score: Vector
    """Σ score × yield over each sample's cells."""
    even_score: Vector
    """For each source, Σ score × multiplier × even over its shifts."""
    _norm_squares: Vector
    """What pairing each norm with every norm of its sample counts too much."""
    _formula_score: Vector
    """Σ score × the yield that each formula multiplies."""
    _row: Vector
    _cell_row: Vector
    _unit: Vector

    def __init__(self, yields: Yields) -> None:
        self.yields = yields
        jacobian = yields.jacobian
        self.score = self.zeros(jacobian.bins)
        self.diagonal = self.zeros(jacobian.size)
        self.sample_score = self.zeros(yields.first_sample[jacobian.channels])
        self.even_score = self.zeros(2 * jacobian.size)
        self._norm_squares = self.zeros(jacobian.size)
        self._formula_score = self.zeros(yields.formulas.count if yields.has_formulas else 0)
        self._row = self.zeros(jacobian.widest)
        self._cell_row = self.zeros(jacobian.widest)
        self._unit = self.zeros(jacobian.size)

    @cython.cfunc
    @cython.exceptval(check=False)
    def update(self) -> Nothing:
        yields, jacobian = self.yields, self.yields.jacobian
        shifts, norms = yields.shifts, yields.norms
        fill(jacobian.size, self.diagonal, 0)
        fill(jacobian.size, self._norm_squares, 0)
        fill(2 * jacobian.size, self.even_score, 0)
        for channel in range(jacobian.channels):
            score = self.score + jacobian.first_bin[channel]
            for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
                first = yields.first_cell[sample]
                for cell in range(first, yields.first_cell[sample + 1]):
                    pushed = score[cell - first] * yields.multiplier[cell]
                    for e in range(shifts.first[cell], shifts.first[cell + 1]):
                        self.even_score[shifts.source[e]] += pushed * shifts.even[e]
                total = dot(jacobian.rows_in(channel), score, yields.cells + first)
                self.sample_score[sample] = total
                for e in range(norms.first[sample], norms.first[sample + 1]):
                    self.diagonal[parameter_of(norms.source[e])] += total * yields.norm_second[e]
                    self._norm_squares[parameter_of(norms.source[e])] += total * yields.norm_slope[e] ** 2
        for i in range(yields.curved_count):
            source = yields.curved[i]
            self.diagonal[parameter_of(source)] += self.even_score[source] * yields.modulus_second[source]

    @cython.cfunc
    @cython.exceptval(check=False)
    def whole_diagonal(self, out: Vector) -> Nothing:
        """With the formulae's. At the vertex of a parabola, that is all the curvature that there is."""
        yields, jacobian = self.yields, self.yields.jacobian
        copy(jacobian.size, self.diagonal, out)
        if not yields.has_formulas:
            return
        fill(yields.formulas.count, self._formula_score, 0)
        for channel in range(jacobian.channels):
            score = self.score + jacobian.first_bin[channel]
            for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
                first = yields.first_cell[sample]
                for cell in range(first, yields.first_cell[sample + 1]):
                    if yields.formula_of[cell] >= 0:
                        multiplied = yields.cells[cell] / yields.formula_value(cell)
                        self._formula_score[yields.formula_of[cell]] += score[cell - first] * multiplied
        for formula in range(yields.formulas.count):
            yields.formulas.add_diagonal(formula, self._formula_score[formula], self._unit, out)

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_times(self, vector: Vector, out: Vector) -> Nothing:
        """out += the matrix times the vector."""
        yields, jacobian = self.yields, self.yields.jacobian
        source, slope = yields.norms.source, yields.norm_slope
        for i in range(jacobian.size):
            out[i] += (self.diagonal[i] - self._norm_squares[i]) * vector[i]
        if yields.has_formulas:
            for formula in range(yields.formulas.count):
                yields.formulas.follow(formula, vector)
        for channel in range(jacobian.channels):
            score = self.score + jacobian.first_bin[channel]
            for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
                first = yields.first_cell[sample]
                norms = (yields.norms.first[sample], yields.norms.first[sample + 1])
                if not self._has_products(sample):
                    continue
                norm_change: float = 0
                change: float = 0
                for e in range(norms[0], norms[1]):
                    norm_change += slope[e] * vector[parameter_of(source[e])]
                for cell in range(first, yields.first_cell[sample + 1]):
                    change += self._add_cell_times(cell, score[cell - first], norm_change, vector, out)
                for e in range(norms[0], norms[1]):
                    out[parameter_of(source[e])] += slope[e] * change
            if yields.rounds_floor and yields.rounding:
                self._add_corners_times(channel, vector, out)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _has_products(self, sample: Index) -> Bool:
        """Shifts alone add up, so all their curvature is in `diagonal`."""
        yields = self.yields
        first, end = yields.first_cell[sample], yields.first_cell[sample + 1]
        has_factors: Bool = yields.factors.first[first] < yields.factors.first[end]
        return (
            has_factors or yields.has_formulas or yields.norms.first[sample] < yields.norms.first[sample + 1]
        )

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _add_cell_times(
        self, cell: Index, score: float, norm_change: float, vector: Vector, out: Vector
    ) -> float:
        """The rows of a cell's shifts and factors. Returns score × its yield's change along the vector."""
        yields = self.yields
        source, odd, even = yields.shifts.source, yields.shifts.odd, yields.shifts.even
        factor = yields.factors.source
        factors = (yields.factors.first[cell], yields.factors.first[cell + 1])
        relative_change: float = norm_change
        shift_change: float = 0
        for e in range(factors[0], factors[1]):
            relative_change += vector[factor[e]] / yields.factor_values[factor[e]]
        multiplier, value = score * yields.multiplier[cell], score * yields.cells[cell]
        if yields.has_formulas and yields.formula_of[cell] >= 0:
            formula_change = self._add_formula_times(cell, score, relative_change, vector, out)
            norm_change = norm_change + formula_change
            relative_change = relative_change + formula_change
        for e in range(yields.shifts.first[cell], yields.shifts.first[cell + 1]):
            slope = multiplier * (odd[e] + even[e] * yields.modulus_slope[source[e]])
            shift_change += slope * vector[parameter_of(source[e])]
            out[parameter_of(source[e])] += slope * relative_change
        for e in range(factors[0], factors[1]):
            # Summed afresh: taking its own part from the total would leave nothing at a factor of 0.
            by_others: float = norm_change
            for other in range(factors[0], factors[1]):
                if other != e:
                    by_others += vector[factor[other]] / yields.factor_values[factor[other]]
            out[factor[e]] += (shift_change + value * by_others) / yields.factor_values[factor[e]]
        return shift_change + value * relative_change

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_formula_times(
        self, cell: Index, score: float, relative_change: float, vector: Vector, out: Vector
    ) -> float:
        """The rows of a formula's parameters, given the change of the norms and factors. Returns its own."""
        yields, formulas, inputs = self.yields, self.yields.formulas, self.yields.formula_inputs
        shifts = yields.shifts
        formula = yields.formula_value(cell)
        own_change = 0.0
        shift_change = 0.0
        for e in range(shifts.first[cell], shifts.first[cell + 1]):
            slope = shifts.odd[e] + shifts.even[e] * yields.modulus_slope[shifts.source[e]]
            shift_change += slope * vector[parameter_of(shifts.source[e])]
        others = score * yields.cells[cell] / formula
        their_change = score * yields.multiplier[cell] / formula * shift_change + others * relative_change
        for e in range(inputs.first[cell], inputs.first[cell + 1]):
            node = inputs.source[e]
            out[formulas.left[node]] += (
                formulas.slope[node] * their_change + others * formulas.slope_change[node]
            )
            own_change += formulas.slope[node] * vector[formulas.left[node]]
        return own_change / formula

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_corners_times(self, channel: Index, vector: Vector, out: Vector) -> Nothing:
        """A rounded corner adds sharpness × g gᵀ, with g the gradient past it. No parameter is local."""
        yields, jacobian = self.yields, self.yields.jacobian
        columns = jacobian.columns_in(channel)
        parameter = jacobian.shared + jacobian.first_column[channel]
        for row in range(jacobian.rows_in(channel)):
            b = jacobian.first_bin[channel] + row
            fill(columns, self._row, 0)
            for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
                cell = yields.first_cell[sample] + row
                fill(columns, self._cell_row, 0)
                yields.add_cell_gradient(sample, cell, 1, self._cell_row, True)
                add_scaled(columns, 1, self._cell_row, self._row)
                weight = self.score[b] * yields.cell_sharpness[cell]
                _add_outer_times(columns, parameter, weight, self._cell_row, vector, out)
            _add_outer_times(
                columns, parameter, self.score[b] * yields.bin_sharpness[b], self._row, vector, out
            )

    @cython.cfunc
    def halves(self, channel: Index) -> Any:
        """Off `diagonal`, a channel's matrix is X + Xᵀ. Returns X's shared rows, and each bin's local."""
        yields, jacobian = self.yields, self.yields.jacobian
        rows = jacobian.rows_in(channel)
        columns = jacobian.columns_in(channel)
        width = jacobian.width[channel]
        slots = width - columns
        score = self.score + jacobian.first_bin[channel]
        shared_rows = np.zeros((columns, columns))
        local_rows = np.zeros((rows, slots, width))
        shared = as_vector(shared_rows, columns * columns)
        local = as_vector(local_rows, rows * slots * width)
        norms, factors = yields.norms, yields.factors
        for sample in range(yields.first_sample[channel], yields.first_sample[channel + 1]):
            first = yields.first_cell[sample]
            if not self._has_products(sample):
                continue
            total = self.sample_score[sample]
            fill(width, self._row, 0)
            for row in range(rows):
                yields.add_cell_gradient(sample, first + row, score[row], self._row, False)
                if yields.has_formulas and yields.formula_of[first + row] >= 0:
                    self._add_formula_rows(first + row, score[row], shared, columns)
                for e in range(factors.first[first + row], factors.first[first + row + 1]):
                    column = factors.column[e]
                    target = (
                        shared + column * columns
                        if column < columns
                        else local + (row * slots + column - columns) * width
                    )
                    self._add_factor_row(sample, first + row, e, score[row], target)
            # Each pair of norms would otherwise be counted twice.
            for e in range(norms.first[sample], norms.first[sample + 1]):
                self._row[norms.column[e]] -= total * yields.norm_slope[e] / 2
            for e in range(norms.first[sample], norms.first[sample + 1]):
                target = shared + norms.column[e] * columns
                slope = yields.norm_slope[e]
                add_scaled(columns, slope, self._row, target)
                target[norms.column[e]] -= total * slope * slope / 2
        return shared_rows, local_rows

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_formula_rows(self, cell: Index, score: float, shared: Vector, columns: Index) -> Nothing:
        """A formula with itself and with the shifts. The rows of the norms and factors have the rest."""
        yields, formulas, inputs = self.yields, self.yields.formulas, self.yields.formula_inputs
        weight = score / yields.formula_value(cell)
        for e in range(inputs.first[cell], inputs.first[cell + 1]):
            node = inputs.source[e]
            target = shared + inputs.column[e] * columns
            yields.add_shift_gradient(cell, weight * formulas.slope[node], target)
            self._unit[formulas.left[node]] = 1
            formulas.follow(yields.formula_of[cell], self._unit)
            self._unit[formulas.left[node]] = 0
            for other in range(inputs.first[cell], inputs.first[cell + 1]):
                second = formulas.slope_change[inputs.source[other]]
                target[inputs.column[other]] += weight * yields.cells[cell] * second / 2

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_factor_row(
        self, sample: Index, cell: Index, entry: Index, score: float, target: Vector
    ) -> Nothing:
        """A pair of factors goes to the row of the one with the later column."""
        yields, factors = self.yields, self.yields.factors
        weight = score / yields.factor_values[factors.source[entry]]
        yields.add_cell_gradient(sample, cell, weight, target, False)
        for e in range(factors.first[cell], factors.first[cell + 1]):
            if factors.column[e] < factors.column[entry]:
                target[factors.column[e]] += (
                    weight * yields.cells[cell] / yields.factor_values[factors.source[e]]
                )


@cython.cfunc
@cython.exceptval(check=False)
def _add_outer_times(
    count: Index, parameter: cython.p_int, weight: float, row: Vector, vector: Vector, out: Vector
) -> Nothing:
    change = 0.0
    for i in range(count):
        change += row[i] * vector[parameter[i]]
    for i in range(count):
        out[parameter[i]] += weight * change * row[i]
