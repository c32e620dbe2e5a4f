"""The expected yields, and their first derivatives. `Cells` says what the words mean. Compiled."""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.clipping import floored
    from pyhf_gvm.likelihood.formula_values import FormulaValues
    from pyhf_gvm.likelihood.interpolation import (
        cornered_modulus,
        has_corner,
        norm_polynomial,
        smooth_modulus,
    )
    from pyhf_gvm.linalg.jacobian import Jacobian
    from pyhf_gvm.linalg.memory import (
        INFINITY,
        Bool,
        Index,
        Memory,
        Nothing,
        Positions,
        Vector,
        exp,
        fabs,
        fill,
    )

_NEARLY_ZERO = cython.declare(cython.double, 1e-40)
"""Added to each factor, so that yield / factor is the derivative even where the factor is 0."""
_LARGEST_EXPONENT = cython.declare(cython.double, 300.0)


@cython.final
@cython.cclass
class Modifiers(Memory):
    """`Entries`, as pointers."""

    first: Positions
    source: Positions
    column: Positions
    odd: Vector
    even: Vector

    def __init__(self, entries: Any) -> None:
        self.first = self.positions(entries.first)
        self.source = self.positions(entries.source)
        self.column = self.positions(entries.column)
        self.odd, self.even = self.vector(entries.odd), self.vector(entries.even)


@cython.final
@cython.cclass
class Yields(Memory):
    jacobian: Jacobian
    shifts: Modifiers
    norms: Modifiers
    factors: Modifiers
    has_formulas: Bool
    formulas: FormulaValues
    formula_parameters: dict
    """Those that may have a mirror image. One that also shifts a sample is only bent by its formula."""
    formula_of: Positions
    formula_inputs: Modifiers
    first_sample: Positions
    first_cell: Positions
    nominal: Vector
    polynomials: Vector
    _polynomials_by_power: Vector
    _norm_count: Index
    _first_of_source: Positions
    _norms_by_source: Positions
    _sample_of_norm: Positions
    curved: Positions
    """The sources that need a rounded |α|."""
    curved_count: Index
    is_linear: Bool
    has_corners: Bool
    """Those of clipping do not count."""
    is_clipped: Bool
    is_below_floor: Bool
    """Whether the clipping acts at the last point evaluated."""
    rounds_floor: Bool
    rounding: float
    """The width of corners: in α, and as a share of a bin's typical yield."""
    typical: Vector
    _sample_floor: float
    _bin_floor: float
    _bin_offset: Vector

    # At the last point evaluated.
    is_differentiated: Bool
    _last_rounding: float
    _rounded_floor: Bool
    totals: Vector
    """The yield of each bin."""
    cells: Vector
    multiplier: Vector
    """Of each cell: the product of its norms and factors."""
    alpha: Vector
    """By source, as are the next three: the rounded |α| and its derivatives."""
    modulus: Vector
    modulus_slope: Vector
    modulus_second: Vector
    factor_values: Vector
    _inner_alpha: Vector
    _exponents: Vector
    """For each sample, the logarithm of its norms that are beyond their polynomials."""
    norm_polynomial: Vector
    norm_slope: Vector
    """For each norm, its first derivative over its value."""
    norm_second: Vector
    cell_sharpness: Vector
    bin_sharpness: Vector

    def __init__(self, cells: Any, jacobian: Jacobian) -> None:
        self.jacobian = jacobian
        size = jacobian.size
        bins = jacobian.bins
        count = len(cells.nominal)
        self.shifts, self.norms, self.factors = map(Modifiers, (cells.shifts, cells.norms, cells.factors))
        self.first_sample = self.positions(cells.first_sample)
        self.first_cell = self.positions(cells.first_cell)
        self.nominal = self.vector(cells.nominal)
        self.polynomials = self.vector(cells.norm_polynomials)
        self._norm_count = len(cells.norms.odd)
        self._polynomials_by_power = self.vector(cells.norm_polynomials.T)
        by_source = np.argsort(cells.norms.source, kind="stable")
        self._norms_by_source = self.positions(by_source)
        self._first_of_source = self.positions(
            np.searchsorted(cells.norms.source[by_source], np.arange(2 * size + 1))
        )
        samples = np.arange(cells.first_sample[-1])
        self._sample_of_norm = self.positions(samples.repeat(np.diff(cells.norms.first)))
        self._exponents = self.zeros(len(samples))
        self._inner_alpha = self.zeros(2 * size)
        self.norm_polynomial = self.zeros(self._norm_count)
        curved = cells.curved_sources
        self.curved = self.positions(curved)
        self.curved_count = len(curved)
        self.is_linear = cells.is_linear
        self.is_clipped = cells.clipping is not None
        self.has_corners = (curved % 2).any()
        self.totals = self.zeros(bins)
        self.cells = self.zeros(count)
        self.multiplier = self.zeros(count)
        self.alpha, self.modulus = self.zeros(2 * size), self.zeros(2 * size)
        self.modulus_slope = self.zeros(2 * size)
        self.modulus_second = self.zeros(2 * size)
        self.norm_slope = self.zeros(len(cells.norms.odd))
        self.norm_second = self.zeros(len(cells.norms.odd))
        self.factor_values, self.typical = self.zeros(size), self.zeros(bins)
        if self.is_clipped:
            self._sample_floor, self._bin_floor, offset = cells.clipping
            self._bin_offset = self.vector(offset)
            self.cell_sharpness = self.zeros(count)
            self.bin_sharpness = self.zeros(bins)
        at_rest = np.zeros(size)
        at_rest[cells.factors.source] = 1
        self.has_formulas = cells.formulas is not None
        self.formula_parameters = {}
        if self.has_formulas:
            tape, of_cell, inputs = cells.formulas
            shifting = set((cells.shifts.source // 2).tolist())
            self.formula_parameters = {
                i: rooted for i, rooted in tape.parameters().items() if i not in shifting
            }
            self.formulas = FormulaValues(tape)
            self.formula_inputs = Modifiers(inputs)
            self.has_corners |= self.formulas.has_corners
            self.formula_of = self.positions(of_cell)
            at_rest[tape.left[tape.inputs]] = 1
        self._last_rounding = -1
        self.evaluate(self.vector(at_rest))
        for b in range(bins):
            self.typical[b] = max(fabs(self.totals[b]), 0.01) if fabs(self.totals[b]) < INFINITY else 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def evaluate(self, x: Vector) -> Nothing:
        jacobian = self.jacobian
        if self._is_at(x):
            return
        self._last_rounding, self._rounded_floor = self.rounding, self.rounds_floor
        self.is_differentiated &= self.is_linear
        self._interpolate(x)
        self._extrapolate()
        if self.has_formulas:
            self.formulas.rounding = self.rounding
            self.formulas.evaluate(x)
        fill(jacobian.bins, self.totals, 0)
        for channel in range(jacobian.channels):
            totals = self.totals + jacobian.first_bin[channel]
            for sample in range(self.first_sample[channel], self.first_sample[channel + 1]):
                norm = self._norm_of(sample)
                first = self.first_cell[sample]
                for cell in range(first, self.first_cell[sample + 1]):
                    self._evaluate_cell(cell, norm)
                    totals[cell - first] += self.cells[cell]
        if self.is_clipped:
            self._clip()

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_at(self, x: Vector) -> Bool:
        """A calibration or a covariance often starts where the fit has just ended."""
        for i in range(self.jacobian.size):
            if self.alpha[2 * i] != x[i]:
                return False
        return self.rounding == self._last_rounding and self.rounds_floor == self._rounded_floor

    @cython.cfunc
    @cython.exceptval(check=False)
    def _interpolate(self, x: Vector) -> Nothing:
        for i in range(self.jacobian.size):
            self.alpha[2 * i] = self.alpha[2 * i + 1] = x[i]
            self.factor_values[i] = x[i] + _NEARLY_ZERO
        for i in range(self.curved_count):
            source = self.curved[i]
            alpha = self.alpha[source]
            found = cornered_modulus(alpha, self.rounding) if has_corner(source) else smooth_modulus(alpha)
            self.modulus[source], self.modulus_slope[source], self.modulus_second[source] = found
            is_exponential: Bool = has_corner(source) or fabs(alpha) >= 1
            self._inner_alpha[source] = 0 if is_exponential else alpha
        # Every norm's polynomial in one loop, which runs on vectors. It is 1 where the exponential applies.
        count = self._norm_count
        value = self.norm_polynomial
        slope = self.norm_slope
        second = self.norm_second
        for e in range(count):
            value[e] = self._inner_alpha[self.norms.source[e]]
        polynomials = self._polynomials_by_power
        for e in range(count):
            found = norm_polynomial(polynomials + e, count, value[e])
            inverse = 1 / found[0]
            value[e] = found[0]
            slope[e] = found[1] * inverse
            second[e] = found[2] * inverse

    @cython.cfunc
    @cython.exceptval(check=False)
    def _extrapolate(self) -> Nothing:
        """Parameter by parameter, as a test for each norm would keep the processor guessing."""
        odd, even = self.norms.odd, self.norms.even
        fill(self.first_sample[self.jacobian.channels], self._exponents, 0)
        for i in range(self.curved_count):
            source = self.curved[i]
            if not self.is_exponential(source):
                continue
            alpha = self.alpha[source]
            modulus = self.modulus[source]
            modulus_slope = self.modulus_slope[source]
            modulus_second = self.modulus_second[source]
            for place in range(self._first_of_source[source], self._first_of_source[source + 1]):
                e = self._norms_by_source[place]
                slope = odd[e] + even[e] * modulus_slope
                self._exponents[self._sample_of_norm[e]] += odd[e] * alpha + even[e] * modulus
                self.norm_second[e] = slope * slope + even[e] * modulus_second
                self.norm_slope[e] = slope

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _norm_of(self, sample: Index) -> float:
        product = 1.0
        for e in range(self.norms.first[sample], self.norms.first[sample + 1]):
            product *= self.norm_polynomial[e]
        exponent = self._exponents[sample]
        return product * exp(min(exponent, _LARGEST_EXPONENT)) if exponent else product

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def is_exponential(self, source: Index) -> Bool:
        return self._inner_alpha[source] != self.alpha[source] or has_corner(source)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def effect(self, entries: Modifiers, e: Index) -> float:
        """Of a shift on the yield, or of an exponential norm on its logarithm."""
        source = entries.source[e]
        return entries.odd[e] * self.alpha[source] + entries.even[e] * self.modulus[source]

    @cython.cfunc
    @cython.exceptval(check=False)
    def norm(self, e: Index) -> float:
        if self.is_exponential(self.norms.source[e]):
            return exp(min(self.effect(self.norms, e), _LARGEST_EXPONENT))
        return self.norm_polynomial[e]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _evaluate_cell(self, cell: Index, norm: float) -> Nothing:
        source = self.shifts.source
        odd = self.shifts.odd
        even = self.shifts.even
        shift = 0.0
        for e in range(self.shifts.first[cell], self.shifts.first[cell + 1]):
            shift += odd[e] * self.alpha[source[e]] + even[e] * self.modulus[source[e]]
        for e in range(self.factors.first[cell], self.factors.first[cell + 1]):
            norm *= self.factor_values[self.factors.source[e]]
        if self.has_formulas and self.formula_of[cell] >= 0:
            norm *= self.formula_value(cell)
        self.multiplier[cell] = norm
        self.cells[cell] = (self.nominal[cell] + shift) * norm

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def formula_value(self, cell: Index) -> float:
        return self.formulas.result(self.formula_of[cell]) + _NEARLY_ZERO

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_formula_gradient(self, cell: Index, weight: float, row: Vector) -> Nothing:
        inputs = self.formula_inputs
        if self.formula_of[cell] >= 0:
            others = weight * self.cells[cell] / self.formula_value(cell)
            for e in range(inputs.first[cell], inputs.first[cell + 1]):
                row[inputs.column[e]] += others * self.formulas.slope[inputs.source[e]]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def add_shift_gradient(self, cell: Index, weight: float, row: Vector) -> Nothing:
        source, column, odd, even = self.shifts.source, self.shifts.column, self.shifts.odd, self.shifts.even
        multiplier = weight * self.multiplier[cell]
        for e in range(self.shifts.first[cell], self.shifts.first[cell + 1]):
            row[column[e]] += multiplier * (odd[e] + even[e] * self.modulus_slope[source[e]])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _clip(self) -> Nothing:
        """Each derivative is proportional to a cell or its multiplier: scaling those is the chain rule."""
        jacobian = self.jacobian
        self.is_below_floor = False
        for channel in range(jacobian.channels):
            samples = self.first_sample[channel], self.first_sample[channel + 1]
            for row in range(jacobian.rows_in(channel)):
                b = jacobian.first_bin[channel] + row
                total = self._bin_offset[b]
                rounding = self.rounding * self.typical[b] if self.rounds_floor else 0
                for sample in range(samples[0], samples[1]):
                    cell = self.first_cell[sample] + row
                    total += floored(self.cells[cell], self._sample_floor, rounding)[0]
                self.totals[b], bin_slope, self.bin_sharpness[b] = floored(total, self._bin_floor, rounding)
                for sample in range(samples[0], samples[1]):
                    cell = self.first_cell[sample] + row
                    _, slope, sharpness = floored(self.cells[cell], self._sample_floor, rounding)
                    self.is_below_floor |= slope * bin_slope == 0
                    self.cell_sharpness[cell] = sharpness / max(bin_slope, 1e-100)
                    self.cells[cell] *= slope * bin_slope
                    self.multiplier[cell] *= slope * bin_slope

    @cython.cfunc
    @cython.exceptval(check=False)
    def bin_with_negative_sample(self, least_norm: float) -> Index:
        """Where shifts have taken a sample below 0, by more than the bin's Poisson error; -1 if nowhere.

        Only samples count whose norms multiply to more than `least_norm`.
        """
        jacobian = self.jacobian
        for channel in range(jacobian.channels):
            for sample in range(self.first_sample[channel], self.first_sample[channel + 1]):
                for row in range(jacobian.rows_in(channel)):
                    cell = self.first_cell[sample] + row
                    if self.cells[cell] < -1 and self.nominal[cell] > 0 and self.multiplier[cell] > 0:
                        b = jacobian.first_bin[channel] + row
                        if self.cells[cell] ** 2 > self.totals[b] and self._norm_of(sample) > least_norm:
                            return b
        return -1

    @cython.cfunc
    @cython.exceptval(check=False)
    def differentiate(self) -> Nothing:
        """Fill the Jacobian, at the last point evaluated."""
        jacobian = self.jacobian
        self.is_differentiated = True
        jacobian.version += 1
        for channel in range(jacobian.channels):
            for row in range(jacobian.rows_in(channel)):
                entries = jacobian.block(channel) + row * jacobian.width[channel]
                fill(jacobian.width[channel], entries, 0)
                for sample in range(self.first_sample[channel], self.first_sample[channel + 1]):
                    self.add_cell_gradient(sample, self.first_cell[sample] + row, 1, entries, True)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def add_cell_gradient(
        self, sample: Index, cell: Index, weight: float, row: Vector, with_factors: Bool
    ) -> Nothing:
        """Add weight × the cell's derivatives to a row of its channel's columns."""
        self.add_shift_gradient(cell, weight, row)
        if self.has_formulas:
            self.add_formula_gradient(cell, weight, row)
        value = weight * self.cells[cell]
        column = self.norms.column
        for e in range(self.norms.first[sample], self.norms.first[sample + 1]):
            row[column[e]] += value * self.norm_slope[e]
        if with_factors:
            for e in range(self.factors.first[cell], self.factors.first[cell + 1]):
                row[self.factors.column[e]] += value / self.factor_values[self.factors.source[e]]
