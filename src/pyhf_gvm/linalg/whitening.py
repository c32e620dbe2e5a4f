"""A positive definite covariance, and the matrix Z that makes its errors independent and unit-normal."""

from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array


def whitener_of(covariance: Array) -> Array:
    widths = np.sqrt(covariance.diagonal())
    return np.linalg.inv(np.linalg.cholesky(covariance / widths / widths[:, None])) / widths


class DenseCovariance:
    """Raises `LinAlgError` unless the matrix is positive definite."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.widths = np.sqrt(matrix.diagonal())
        self.whitener = whitener_of(matrix)

    def whitened(self, columns: Array) -> Array:
        return self.whitener @ columns

    def weighted(self, rows: Array) -> Array:
        """rows @ Z"""
        return rows @ self.whitener


class LowRankCovariance:
    """diag(variances) + responsesᵀ responses, at a cost that grows with the number of responses."""

    def __init__(self, variances: Array, responses: Array) -> None:
        self._own_widths = np.sqrt(variances)
        self._responses = responses
        self.widths = np.sqrt(variances + (responses**2).sum(axis=0))
        # In units of the own widths, Z shrinks these directions and leaves all others.
        _, sizes, self._directions = np.linalg.svd(responses / self._own_widths, full_matrices=False)
        self._shrunk = self._directions * (1 - 1 / np.hypot(1, sizes))[:, None]

    @cached_property
    def matrix(self) -> Array:
        matrix = self._responses.T @ self._responses
        np.fill_diagonal(matrix, self.widths**2)
        return matrix

    @cached_property
    def whitener(self) -> Array:
        whitener = self._shrunk.T @ (self._directions / -self._own_widths)
        np.fill_diagonal(whitener, whitener.diagonal() + 1 / self._own_widths)
        return whitener

    def whitened(self, columns: Array) -> Array:
        scaled = (columns.T / self._own_widths).T
        scaled -= self._shrunk.T @ (self._directions @ scaled)
        return scaled

    def weighted(self, rows: Array) -> Array:
        """rows @ Z"""
        return (rows - rows @ self._shrunk.T @ self._directions) / self._own_widths


Total = DenseCovariance | LowRankCovariance
