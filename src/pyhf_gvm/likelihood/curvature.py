"""The inverse of the curvature at a minimum, and the free parameters that have none."""

from typing import Protocol

import numpy as np

from pyhf_gvm._compiled import Deviance
from pyhf_gvm.arrays import Array, Indices, Mask, unit_vectors
from pyhf_gvm.likelihood.dense_hessian import DenseHessian
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Dataset, Problem

# A variance this far above the one with all else fixed comes from rounding, not from the data.
# Gaussian channels get more room, as a combination without statistical errors comes close.
_UNDETERMINED_COUNTS, _UNDETERMINED_GAUSSIAN = 1e9, 1e14
_OFF_VERTEX = 1e-12
_WALL_STIFFNESS = 1e6
"""The curvature given to an empty bin that rests at zero yield."""
_LEAST_PRECISION = 0.05
"""Of its own. A softer log term is subtracted apart, as the matrices need a positive diagonal."""


class _Inverse(Protocol):
    def solve(self, vectors: Array) -> Array: ...

    def among(self, indices: Indices) -> Array: ...
    def variances(self) -> Array: ...


class _Factorised:
    """The matrix that an evaluator last factorised."""

    def __init__(self, deviance: Deviance, size: int) -> None:
        self._deviance, self._size = deviance, size

    def variances(self) -> Array:
        return np.asarray(self._deviance.variances())

    def among(self, indices: Indices) -> Array:
        return self.solve(unit_vectors(self._size, indices))[indices]

    def solve(self, vectors: Array) -> Array:
        rows = np.ascontiguousarray(vectors.T)
        return np.array([self._deviance.solve(row) for row in rows]).reshape(rows.shape).T


class _Downdated:
    """A matrix minus U Uᵀ, by Woodbury's identity. Raises `LinAlgError` unless that is positive definite."""

    def __init__(self, base: _Inverse, vectors: Array) -> None:
        solved = base.solve(vectors)
        root = np.linalg.cholesky(np.eye(vectors.shape[1]) - vectors.T @ solved)
        self._base = base
        self._added = solved @ np.linalg.inv(root).T

    def solve(self, vectors: Array) -> Array:
        return self._base.solve(vectors) + self._added @ (self._added.T @ vectors)

    def among(self, indices: Indices) -> Array:
        return self._base.among(indices) + self._added[indices] @ self._added[indices].T

    def variances(self) -> Array:
        return self._base.variances() + (self._added**2).sum(axis=1)


class Curvature:
    """For one fit. Columns are solved for on demand, as a large model's whole matrix is rarely needed."""

    def __init__(self, likelihood: Likelihood, data: Dataset, x: Array, held: Mask, walls: Mask) -> None:
        """`held` parameters stay where they are, and so do the yields of the bins in `walls`."""
        self._held = held.copy()
        try:
            self._inverse = _exact(likelihood, data, x, held, walls)
        except np.linalg.LinAlgError:
            # The expected information is positive where the Hessian is not, as on a corner.
            deviance = likelihood.new_deviance()
            deviance.at(x, data)
            deviance.use_fisher(held)
            self._inverse = _Factorised(deviance, len(x))

    def times(self, vectors: Array) -> Array:
        """(parameters, n)"""
        return self._inverse.solve(vectors)

    def among(self, indices: Indices) -> Array:
        return self._inverse.among(indices)

    def variances(self) -> Array:
        """0 for a held parameter, and ∞ for one without curvature."""
        variances = self._inverse.variances()
        return np.where(self._held, 0, np.where(variances > 0, variances, np.inf))


def _exact(likelihood: Likelihood, data: Dataset, x: Array, held: Mask, walls: Mask) -> _Inverse:
    constraints = likelihood.constraints
    is_linear = likelihood.cells.is_linear
    # A linear model's matrix stays in its evaluator, where the next fit would overwrite it.
    deviance = likelihood.new_deviance() if is_linear else likelihood.deviance
    deviance.at(x, data)
    weight, precision, own_curvature, softening = deviance.hessian_parts()
    weight[walls] = _WALL_STIFFNESS
    is_diagonal = constraints.spread(likelihood.terms.size == 1, False) & (
        softening**2 < (1 - _LEAST_PRECISION) * precision
    )
    precision[is_diagonal] -= softening[is_diagonal] ** 2
    base: _Inverse
    if is_linear:
        deviance.use_matrix(held, weight, precision)
        base = _Factorised(deviance, len(x))
    else:
        scales = constraints.spread(deviance.terms()[1])
        base = DenseHessian(likelihood, deviance, held, weight, precision + own_curvature, scales)
    apart = np.unique(constraints.term_of[(softening != 0) & ~is_diagonal])
    if not len(apart):
        return base
    return _Downdated(base, np.where(constraints.term_of[:, None] == apart, softening[:, None], 0))


def undetermined(likelihood: Likelihood, problem: Problem, x: Array) -> tuple[Indices, int]:
    """The free parameters that can move together without changing a yield, and in how many directions."""
    is_held = problem.fixed | (likelihood.constraints.widths > 0)
    deviance = likelihood.deviance
    free = np.flatnonzero(~is_held)
    if not len(free):
        return free, 0
    # At the vertex of c² the yields have no slope, and yet they determine c.
    is_vertex = (np.abs(x) < _OFF_VERTEX) & (problem.lower < x) & (x < problem.upper)
    is_vertex &= np.isin(np.arange(len(x)), likelihood.cells.formula_parameters)
    deviance.at(np.where(is_vertex, _OFF_VERTEX, x), problem.data)
    deviance.use_fisher(is_held, 1.0)
    own = deviance.own_information()
    inflation = deviance.variances()[free] * own[free]
    limit = _UNDETERMINED_COUNTS if likelihood.bins.any_poisson else _UNDETERMINED_GAUSSIAN
    lost = free[~((inflation > 0) & (inflation < limit)) | (own[free] < 1e-50)]
    acting = lost[own[lost] >= 1e-50]
    if not len(acting):
        return lost, len(lost)
    effects = np.array([deviance.effect(unit.copy()) for unit in unit_vectors(len(x), acting).T])
    effects /= np.linalg.norm(effects, axis=1, keepdims=True)
    return lost, len(lost) - int(np.linalg.matrix_rank(effects, tol=limit**-0.5))
