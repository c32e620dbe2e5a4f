"""The best linear unbiased estimate: generalised least squares for y = Xμ with a known covariance."""

import math
from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array, Indices, unit_vectors
from pyhf_gvm.linalg.whitening import Total

# A measurement whose residual keeps less of its variance than this is checked by no other.
_UNCHECKED = 1e-12
_CANCELLED = 1e-6
"""A difference that keeps less than this share of its terms is found again, without the cancellation."""
_PRECISE_ENOUGH = 3
"""PDG's scale factor counts the measurements whose error is below this times √N times the average's."""


class Blue:
    """The estimate from n measurements of m observables."""

    def __init__(self, values: Array, design: Array, total: Total) -> None:
        self.values, self.design, self.total = values, design, total
        self.widths = total.widths
        self._whitened = total.whitened(design)
        self._root = np.linalg.inv(np.linalg.qr(self._whitened, mode="r"))
        self.errors = np.linalg.norm(self._root, axis=1)
        self.estimate = np.zeros(design.shape[1])
        self.residuals = values
        # The later passes keep the digits when the values are far larger than their errors.
        for _ in range(3):
            self.estimate += self._root @ (total.whitened(self.residuals) @ self._whitened @ self._root)
            self.residuals = values - design @ self.estimate
        self.ndof = len(values) - design.shape[1]
        self.chi_square = float(np.sum(total.whitened(self.residuals) ** 2)) if self.ndof else 0.0

    @cached_property
    def covariance(self) -> Array:
        return self._root @ self._root.T

    def errors_of(self, gradients: Array | None) -> Array:
        """Of linear functions of the observables; by default, of each observable."""
        return self.errors if gradients is None else np.linalg.norm(gradients @ self._root, axis=1)

    @property
    def correlation(self) -> Array:
        return self.covariance / np.outer(self.errors, self.errors)

    @cached_property
    def _basis(self) -> Array:
        """(n, m): the orthonormal directions in which the observables move the whitened measurements."""
        return self._whitened @ self._root

    @cached_property
    def absorbed(self) -> Array:
        """(m, n): how much of a change of each measurement goes into each of those directions."""
        return self.total.weighted(self._basis.T)

    @cached_property
    def weights(self) -> Array:
        """(m, n)"""
        return self._root @ self.absorbed

    @cached_property
    def pulls(self) -> list[float | None]:
        """Each residual over its own standard deviation."""
        variances = self.widths**2 - ((self.design @ self._root) ** 2).sum(axis=1)
        if len(rough := np.flatnonzero(variances < _CANCELLED * self.widths**2)):
            variances[rough] = (self._unexplained(self.total.matrix[:, rough]) ** 2).sum(axis=0)
        return [
            float(residual / math.sqrt(variance)) if variance > _UNCHECKED * width**2 else None
            for residual, variance, width in zip(self.residuals, variances, self.widths, strict=True)
        ]

    def _unexplained(self, changes: Array) -> Array:
        """Columns of changes to the measurements: whitened, and without what the observables take up."""
        whitened = self.total.whitened(changes)
        for _ in range(2):
            whitened -= self._basis @ (self._basis.T @ whitened)
        return whitened

    @cached_property
    def _offsets(self) -> tuple[Array, Array]:
        """Dropping a measurement is the same as giving it a free offset. Its estimate and its precision."""
        whitener = self.total.whitener
        residuals = self.total.whitened(self.residuals)
        whole = np.einsum("ij,ij->j", whitener, whitener)
        precisions = whole - (self.absorbed**2).sum(axis=0)
        pushes = residuals @ whitener
        if len(rough := np.flatnonzero(precisions < _CANCELLED * whole)):
            checks = self._unexplained(unit_vectors(len(whole), rough))
            precisions[rough] = (checks**2).sum(axis=0)
            pushes[rough] = residuals @ checks
        precisions[precisions * self.widths**2 < _UNCHECKED**2] = np.nan
        return pushes / precisions, precisions

    def without(self, index: int) -> tuple[Array, Array] | None:
        """The estimate and its errors without one measurement; None if an observable needs it."""
        offsets, precisions = self._offsets
        weight = self.weights[:, index]
        if math.isnan(precisions[index]):
            return None
        return self.estimate - weight * offsets[index], np.sqrt(
            self.errors**2 + weight**2 / precisions[index]
        )

    def difference_errors(self, first: Indices, second: Indices) -> Array:
        """The standard deviation of the difference between the measurements of each pair."""
        variances = self.widths[first] ** 2 + self.widths[second] ** 2 - 2 * self.total.matrix[first, second]
        return np.sqrt(np.maximum(variances, 0))

    def scale_factor(self, among: Indices | None = None) -> float:
        """PDG's S, for the measurements of one quantity. Without them it is √(χ²/ndof) of the whole fit."""
        if among is None:
            return math.sqrt(max(self.chi_square / self.ndof, 1)) if self.ndof else 1.0
        widths = self.widths[among]
        correlation = self.total.matrix[np.ix_(among, among)] / widths / widths[:, None]
        weights = np.linalg.solve(correlation, 1 / widths) / widths
        pulls = (self.residuals[among] - weights @ self.residuals[among] / weights.sum()) / widths
        counts = widths < _PRECISE_ENOUGH * math.sqrt(len(among) / weights.sum())
        if counts.sum() < 2:
            return 1.0
        chi_square = pulls[counts] @ np.linalg.solve(correlation[np.ix_(counts, counts)], pulls[counts])
        return math.sqrt(max(chi_square / (counts.sum() - 1), 1))
