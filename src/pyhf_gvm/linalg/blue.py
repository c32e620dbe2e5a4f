"""The best linear unbiased estimate: generalised least squares for y = Xμ with a known covariance."""

from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array

# A measurement whose residual keeps less of its variance than this is checked by no other.
_UNCHECKED = 1e-12


def whitener_of(covariance: Array) -> Array:
    """The matrix that turns errors with this covariance into independent unit-normal ones."""
    widths = np.sqrt(covariance.diagonal())
    return np.linalg.inv(np.linalg.cholesky(covariance / widths / widths[:, None])) / widths


class Blue:
    """The estimate from n measurements of m observables. The covariance must be positive definite."""

    def __init__(self, values: Array, design: Array, covariance: Array) -> None:
        self.design = design
        self.total = covariance
        self.widths = np.sqrt(np.diag(covariance))
        self.whitener = whitener_of(covariance)
        basis, triangle = np.linalg.qr(self.whitener @ design, mode="complete")
        count = design.shape[1]
        root = np.linalg.inv(triangle[:count])
        self.covariance = root @ root.T
        self.errors = np.sqrt(np.diag(self.covariance))
        self.weights = root @ basis[:, :count].T @ self.whitener
        """(m, n)"""
        self._checks = basis[:, count:].T @ self.whitener
        """(n − m, n): independent unit-normal combinations that no observable moves."""
        rough = self.weights @ values
        # A second pass keeps the digits when the values are far larger than their errors.
        self.estimate = rough + self.weights @ (values - design @ rough)
        self.residuals = values - design @ self.estimate
        self.ndof = len(values) - count
        self.chi_square = float(np.sum((self._checks @ self.residuals) ** 2))

    @property
    def correlation(self) -> Array:
        return self.covariance / np.outer(self.errors, self.errors)

    def variances_from(self, part: Array) -> Array:
        """What one part of the total covariance adds to each observable's variance."""
        return np.sum(self.weights @ part * self.weights, axis=1)

    @cached_property
    def pulls(self) -> list[float | None]:
        """Each residual over its own standard deviation."""
        variances = np.sum((self._checks @ self.total) ** 2, axis=0)
        return [
            float(residual / np.sqrt(variance)) if variance > _UNCHECKED * width**2 else None
            for residual, variance, width in zip(self.residuals, variances, self.widths, strict=True)
        ]

    def without(self, index: int) -> tuple[Array, Array] | None:
        """The estimate and its errors without one measurement; None if an observable needs it."""
        column = self._checks[:, index]
        precision = column @ column
        if precision * self.widths[index] ** 2 < _UNCHECKED**2:
            return None
        # Dropping a measurement is the same as giving it a free offset.
        offset = column @ (self._checks @ self.residuals) / precision
        weight = self.weights[:, index]
        return self.estimate - weight * offset, np.sqrt(self.errors**2 + weight**2 / precision)

    def difference_errors(self) -> Array:
        """(n, n): the standard deviation of the difference between two measurements."""
        variances = self.widths**2
        return np.sqrt(np.maximum(variances[:, None] + variances - 2 * self.total, 0))
