"""The covariance of a fit: the inverse of the curvature at the minimum."""

import numpy as np

from pyhf_gvm.numerics.hessian import Solver
from pyhf_gvm.numerics.information import column_blocks, unit_vectors
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array, Indices

# A variance this far above the one with all else fixed comes from the damping, not from the data.
# Gaussian channels get more room, as a combination without statistical errors comes close.
_UNDETERMINED_COUNTS, _UNDETERMINED_GAUSSIAN = 1e11, 1e14


class Covariance:
    """For one fit. Columns are solved for on demand, as a large model's whole matrix is rarely needed."""

    def __init__(self, likelihood: Likelihood, problem: Problem, x: Array) -> None:
        self._size, held = likelihood.size, problem.fixed
        self._floating = np.flatnonzero(~held[0])
        with np.errstate(all="ignore"):
            point = likelihood.evaluate(x, problem.data)
            slope = likelihood.slope(point)
            self._solver: Solver = likelihood.hessian(point, slope, held)
            # Against a bound or a wall the gradient isn't 0, and the curvature need not be positive; and
            # an empty bin has none. The expected information is then the honest answer.
            empty = likelihood.bins.empty(problem.data.counts)
            self._own = self._own_information(
                likelihood, slope.jacobian, likelihood.bins.fisher_weight(point.yields)
            )
            blind = self._own_information(likelihood, slope.jacobian, 1.0 * ~empty) == 0
            blind[likelihood.constraints.normal] = False
            if self._solver.is_indefinite()[0] or (blind & ~held[0] & (self._own > 0)).any():
                self._solver = likelihood.fisher(x, point.yields, slope.jacobian, point.pulls.scales, held)
        self._undetermined = _UNDETERMINED_COUNTS if likelihood.bins.any_poisson else _UNDETERMINED_GAUSSIAN
        self._is_free = np.ones(self._size, dtype=bool)
        self._is_free[likelihood.constraints.constrained] = False

    def columns(self, indices: Indices) -> Array:
        """(parameters, len(indices))"""
        with np.errstate(all="ignore"):
            return self._solver.solve(unit_vectors(indices, self._size, 1))[0]

    def variances(self) -> Array:
        """0 for a fixed parameter, and ∞ for one that the data don't determine."""
        variances = np.zeros(self._size)
        for indices in column_blocks(self._floating):
            variances[indices] = self.columns(indices)[indices, np.arange(len(indices))]
        lost = ~(variances > 0) | (
            self._is_free & ((variances * self._own > self._undetermined) | (self._own == 0))
        )
        variances[self._floating[lost[self._floating]]] = np.inf
        return variances

    def correlation(self) -> Array:
        matrix = np.zeros((self._size, self._size))
        for indices in column_blocks(self._floating):
            matrix[:, indices] = self.columns(indices)
        variances = np.diag(matrix)
        widths = np.sqrt(np.where(variances > 0, variances, np.inf))
        matrix = np.nan_to_num(matrix / widths / widths[:, None])
        matrix = ((matrix + matrix.T) / 2).clip(-1, 1)
        matrix[self._floating, self._floating] = 1
        return matrix

    @staticmethod
    def _own_information(likelihood: Likelihood, jacobian: tuple[Array, Array], weight: Array) -> Array:
        """The diagonal of Jᵀ W J."""
        shared, local = (part**2 * weight[..., None] for part in jacobian)
        return likelihood.layout.merge(shared.sum(axis=1), local)[0]
