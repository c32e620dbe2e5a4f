"""Expected yields and their derivatives.

A *cell* is one sample in one bin. Its yield is (nominal + shifts) × normsys factors × plain factors,
where a plain factor is a parameter itself: a normfactor, lumi, or one bin's staterror or shapesys.
Arrays carry a leading batch axis, so that toys and scan points share each NumPy call.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pyhf_gvm.numerics.clipping import Clipping
from pyhf_gvm.numerics.interpolation import (
    ALPHAS,
    EVEN_AT_ALPHAS,
    NormFactors,
    NormValues,
    even_part,
    features,
)
from pyhf_gvm.numerics.layout import Jacobian, Layout, diagonal_of
from pyhf_gvm.numerics.terms import Array, Indices

# Added to each factor, so that yield / factor is the derivative even where the factor is 0.
_NEARLY_ZERO = 1e-40


@dataclass(frozen=True, eq=False)
class Cells:
    """A model's numbers. Channels with fewer samples are padded with empty ones."""

    layout: Layout
    """Its shared parameters run: shifts only, shifts and normsys, normsys only, plain factors."""
    channel_sizes: list[int]
    nominal: Array
    """(bins, samples)"""
    shifts: Array
    """(bins, samples, 1 or 2, shifting parameters): the odd part, then the even part if there is one."""
    norm_columns: slice
    norm_factors: NormFactors
    """Its samples run channel after channel."""
    factors: Indices
    """(slots, bins, samples): the parameters that multiply each cell, or -1."""
    smooth_shifts: bool
    clipping: Clipping | None


class CellValues(NamedTuple):
    """The yields at a batch of points, and the pieces that their derivatives reuse."""

    yields: Array
    cells: Array
    multiplier: Array
    even: Array
    """(3, shifting parameters, batch)"""
    norms: NormValues | None
    plain: Array
    sharpness: Array
    """Of the corners that clipping makes."""


class Yields:
    """Any HistFactory model."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.layout = cells, cells.layout
        self.bins, self.samples, parts, self.shifting = cells.shifts.shape
        self.has_even = parts == 2
        self._shifts = cells.shifts.reshape(self.bins, self.samples, -1)
        self._flat_shifts = self._shifts.reshape(self.bins * self.samples, -1)
        self._shift_parameters = self.layout.shared[: self.shifting]
        self._norm_parameters = self.layout.shared[cells.norm_columns]
        self._has_norms = len(self._norm_parameters) > 0
        self.interpolated = self.layout.shared[: cells.norm_columns.stop]
        is_bent = np.arange(len(self.interpolated)) >= cells.norm_columns.start
        is_bent[: self.shifting] |= cells.shifts[:, :, 1:].any(axis=(0, 1, 2))
        self.bent = self.interpolated[is_bent]
        """The parameters whose own effect is not linear."""
        sizes = cells.channel_sizes
        self._channel_of_bin = np.repeat(np.arange(len(sizes)), sizes)
        self._channel_starts = np.cumsum(sizes) - sizes
        self._runs = list(_runs_of_equal_size(sizes))
        shared_factors = self.layout.shared[cells.norm_columns.stop :]
        self._shared_factors = len(shared_factors)
        # (bins, shared and local plain factors), and which samples each of them multiplies.
        self._plain = np.hstack([np.tile(shared_factors, (self.bins, 1)), self.layout.local])
        self._incidence = (cells.factors[..., None] == self._plain[:, None, :]).any(axis=0).astype(float)
        self._incidence[:, :, self._shared_factors :] *= self.layout.has_local[:, None, :]
        self.clipping = cells.clipping

    @property
    def is_linear(self) -> bool:
        """Whether no cell is curved, and none multiplies one parameter by another."""
        if self.has_even or self._has_norms or self.clipping is not None:
            return False
        return bool(((self.cells.factors >= 0).sum(axis=0) + self._shifts.any(axis=2) <= 1).all())

    @cached_property
    def kinked(self) -> Indices:
        """The parameters whose effect has a corner at 0 (code0 and code1)."""
        kinked = np.zeros(self.layout.size, dtype=bool)
        kinked[self._shift_parameters] = self.has_even and not self.cells.smooth_shifts
        kinked[self._norm_parameters] |= not self.cells.norm_factors.smooth
        return np.flatnonzero(kinked)

    def evaluate(self, x: Array) -> CellValues:
        batch, spec = len(x), self.cells
        plain = np.empty((batch, x.shape[1] + 1))
        plain[:, -1] = 1
        np.add(x, _NEARLY_ZERO, out=plain[:, :-1])
        multiplier = np.multiply.reduce(plain.take(spec.factors, axis=1), axis=1)
        alpha = x.T.take(self.interpolated, axis=0)
        base, even, norms = spec.nominal, _NOTHING, None
        if self.has_even or self._has_norms:
            table = features(alpha, smooth=spec.smooth_shifts)
        if self.shifting:
            terms = alpha[: self.shifting]
            if self.has_even:
                even = even_part(table[:, : self.shifting])
                terms = np.concatenate([terms, even[0]])
            base = base + (terms.T @ self._flat_shifts.T).reshape(multiplier.shape)
        if self._has_norms:
            if spec.norm_factors.smooth != spec.smooth_shifts:
                table = features(alpha, smooth=spec.norm_factors.smooth)
            norms = spec.norm_factors(table[:, spec.norm_columns])
            multiplier *= norms.product.reshape(batch, -1, self.samples).take(self._channel_of_bin, axis=1)
        cells = base * multiplier
        if self.clipping is None:
            return CellValues(np.add.reduce(cells, axis=2), cells, multiplier, even, norms, plain, _NOTHING)
        # Every derivative is proportional to one of these two, so scaling them is the chain rule.
        yields, slope, sharpness = self.clipping.apply(cells)
        return CellValues(yields, cells * slope, multiplier * slope, even, norms, plain, sharpness)

    def jacobian(self, at: CellValues, force: Array | None = None) -> tuple[Jacobian, Array]:
        """∂yield/∂θ; and, given the force, roughly each α's own Σ force × ∂²yield/∂θ²."""
        batch, shifting, columns = len(at.cells), self.shifting, self.cells.norm_columns
        shared = np.zeros((batch, self.bins, len(self.layout.shared)))
        bend = np.zeros((batch, columns.stop))
        if shifting:
            summed = (at.multiplier.swapaxes(0, 1) @ self._shifts).swapaxes(0, 1)
            odd, even = summed[:, :, :shifting], summed[:, :, shifting:]
            shared[:, :, :shifting] = odd + even * at.even[1].T[:, None, :] if self.has_even else odd
            if self.has_even and force is not None:
                bend[:, :shifting] = (force[:, None, :] @ even)[:, 0] * at.even[2].T
        if at.norms is not None:
            slopes = self._by_channel(at.norms.slope / at.norms.value)
            for channels, bins, size in self._runs:
                cells = at.cells[:, bins].reshape(batch, -1, size, self.samples)
                shared[:, bins, columns] += (cells @ slopes[:, channels]).reshape(batch, -1, slopes.shape[3])
            if force is not None:
                bend[:, columns] += self.cells.norm_factors.bend(at.norms, self._by_sample(at, force))
        plain = (at.cells.swapaxes(0, 1) @ self._incidence).swapaxes(0, 1) / at.plain.take(
            self._plain, axis=1
        )
        shared[:, :, columns.stop :] = plain[:, :, : self._shared_factors]
        return Jacobian(shared, plain[:, :, self._shared_factors :]), bend

    def curvature(self, at: CellValues, force: Array) -> tuple[Array, Array]:
        """Σ force × ∂²yield: (batch, shared, shared), and (batch, bins, local, shared + local)."""
        batch, columns, count = len(force), self.cells.norm_columns, len(self.layout.shared)
        shifting, start = self.shifting, columns.start
        # With y = base × multiplier and d = ∂ ln multiplier, ∂²y = h dᵀ + d hᵀ off the diagonal,
        # where h = multiplier × ∂base + y d / 2.
        d = np.empty((*at.cells.shape, count + self.layout.local.shape[1] - start))
        d[..., columns.stop - start :] = self._incidence / at.plain.take(self._plain, axis=1)[:, :, None, :]
        own = np.zeros((batch, count))
        if at.norms is not None:
            slope, weights = at.norms.slope / at.norms.value, self._by_sample(at, force)
            d[..., : columns.stop - start] = self._by_channel(slope).take(self._channel_of_bin, axis=1)
            own[:, columns] = (
                self.cells.norm_factors.bend(at.norms, weights) - (slope**2 * weights).sum(axis=2).T
            )
        h = np.zeros((*at.cells.shape, start + d.shape[3]))
        h[..., start:] = d * (at.cells * force[..., None] / 2)[..., None]
        pushed = at.multiplier * force[..., None]
        base_slope = self._shifts[..., :shifting]
        if self.has_even:
            base_slope = base_slope + self._shifts[..., shifting:] * at.even[1].T[:, None, None, :]
            own[:, :shifting] += self._pushed_shifts(pushed)[:, shifting:] * at.even[2].T
        h[..., :shifting] += base_slope * pushed[..., None]

        shared = np.zeros((batch, count, count))
        flat_h, flat_d = (a.reshape(batch, self.bins * self.samples, -1) for a in (h, d))
        shared[:, :, start:] = flat_h[..., :count].swapaxes(1, 2) @ flat_d[..., : count - start]
        shared = shared + shared.swapaxes(1, 2)
        local = d[..., count - start :].swapaxes(2, 3) @ h
        local[..., start:] += h[..., count:].swapaxes(2, 3) @ d
        diagonal = diagonal_of(shared)
        diagonal += own
        # A yield is linear in each plain factor.
        diagonal[:, columns.stop :] = 0
        diagonal_of(local[..., count:])[...] = 0
        if self.clipping is not None:
            gradients = np.zeros(h.shape)
            gradients[..., start:] = d * at.cells[..., None]
            gradients[..., :shifting] += base_slope * at.multiplier[..., None]
            gradients = np.concatenate([gradients, gradients.sum(axis=2, keepdims=True)], axis=2)
            weighted = gradients * (at.sharpness * force[..., None])[..., None]
            shared += np.einsum(
                "bnsi,bnsj->bij", weighted[..., :count], gradients[..., :count], optimize=True
            )
            local += weighted[..., count:].swapaxes(2, 3) @ gradients
        return shared, local

    def response(self, x: Array, at: CellValues, force: Array) -> Array:
        """How Σ force × yield changes as each interpolated parameter alone moves to each of `ALPHAS`."""
        shifting, columns = self.shifting, self.cells.norm_columns
        change = np.zeros((len(x), columns.stop, len(ALPHAS)))
        pushed = self._pushed_shifts(at.multiplier * force[..., None])[..., None]
        change[:, :shifting] = pushed[:, :shifting] * (ALPHAS - x[:, self._shift_parameters, None])
        if self.has_even:
            even = EVEN_AT_ALPHAS[self.cells.smooth_shifts]
            change[:, :shifting] += pushed[:, shifting:] * (even - at.even[0].T[..., None])
        if at.norms is not None:
            change[:, columns] += self.cells.norm_factors.response(at.norms, self._by_sample(at, force))
        return change

    def _pushed_shifts(self, pushed: Array) -> Array:
        return pushed.reshape(len(pushed), -1) @ self._flat_shifts

    def _by_channel(self, per_sample: Array) -> Array:
        """(parameters, batch, channels × samples) as (batch, channels, samples, parameters)."""
        return per_sample.reshape(*per_sample.shape[:2], -1, self.samples).transpose(1, 2, 3, 0)

    def _by_sample(self, at: CellValues, force: Array) -> Array:
        """Σ force × yield over each sample's bins: (batch, channels × samples)."""
        weighted = at.cells * force[..., None]
        if len(self._channel_starts) < self.bins:
            weighted = np.add.reduceat(weighted, self._channel_starts, axis=1)
        return weighted.reshape(len(force), -1)


class LinearYields:
    """A model whose Jacobian is constant, as in a combination or a simplified likelihood."""

    def __init__(self, general: Yields) -> None:
        self.layout = general.layout
        ones = np.ones((1, self.layout.size))
        self.constant_jacobian, _ = general.jacobian(general.evaluate(ones))
        self._offset = (general.cells.nominal * (general.cells.factors < 0).all(axis=0)).sum(axis=1)

    def evaluate(self, x: Array) -> CellValues:
        yields = self._offset + self.constant_jacobian.apply(self.layout, x[..., None])[..., 0]
        return CellValues(yields, _NOTHING, _NOTHING, _NOTHING, None, _NOTHING, _NOTHING)


_NOTHING = np.zeros(0)


def _runs_of_equal_size(sizes: list[int]) -> list[tuple[slice, slice, int]]:
    """Neighbouring channels with as many bins share a matrix product: (channels, bins, size)."""
    runs = []
    channel = first_bin = 0
    for size, run in groupby(sizes):
        count = len(list(run))
        runs.append((slice(channel, channel + count), slice(first_bin, first_bin + count * size), size))
        channel, first_bin = channel + count, first_bin + count * size
    return runs
