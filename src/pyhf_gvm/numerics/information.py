"""Linear algebra with the information matrix Jᵀ W J + precision, which is never formed.

Local parameters are always summed into their bin's variance. With fewer bins than parameters, so is
every uncorrelated constrained parameter, and the one matrix left to invert has a row for each bin.
"""

from functools import cached_property

import numpy as np

from pyhf_gvm.numerics.constraints import Constraints, Precision
from pyhf_gvm.numerics.layout import Jacobian, Layout, diagonal_of
from pyhf_gvm.numerics.term_blocks import TermBlocks
from pyhf_gvm.numerics.terms import Array, Indices, Mask

# Keeps a matrix invertible where the data can't tell free parameters apart. It only shortens steps.
_DAMPING = 2e-15
_SMALL_MATRIX = 16
_NO_INFORMATION = 1e-200


class Elimination:
    """Which parameters are summed into the bins' covariance, and which are kept as a dense block."""

    def __init__(self, layout: Layout, constraints: Constraints, constant: Jacobian | None) -> None:
        self.layout, self.terms = layout, constraints.terms
        absorbable = np.zeros(layout.size, dtype=bool)
        absorbable[constraints.constrained] = True
        absorbable[constraints.correlated] = False
        self.absorbs_shared = int(absorbable[layout.shared].sum()) > max(len(layout.local), _SMALL_MATRIX)
        keep = ~absorbable[layout.shared] | (not self.absorbs_shared)
        self.kept_columns: slice | Indices = np.flatnonzero(keep) if self.absorbs_shared else slice(None)
        self.kept = layout.shared[keep]
        self.is_absorbed = np.ones(layout.size, dtype=bool)
        self.is_absorbed[self.kept] = False
        self.absorbs = len(self.kept) < layout.size
        self.has_free_locals = bool((self.is_absorbed & ~absorbable).any())
        self.is_kept = 1.0 * ~self.is_absorbed
        self.kept_position = np.zeros(layout.size, dtype=np.intp)
        self.kept_position[self.kept] = np.arange(len(self.kept))
        self.correlated = self.kept_position[constraints.correlated]
        self.blocks = None
        if constant is not None and self.absorbs_shared and TermBlocks.suits(layout, constraints):
            self.blocks = TermBlocks(constant.shared[0], layout, constraints)


class Information:
    """The matrix for each item of a batch, without its `held` parameters."""

    def __init__(
        self, plan: Elimination, jacobian: Jacobian, weight: Array, precision: Precision, held: Mask
    ):
        self._plan, self._jacobian, self._weight = plan, jacobian, weight
        layout, diagonal = plan.layout, precision.diagonal
        self._bin_matrix: Array | None = None
        self._bin_inverse: Array | None = None
        self._bin_weight = weight[..., None]
        if plan.absorbs:
            if plan.has_free_locals:
                own = layout.merge(
                    np.zeros((len(weight), len(layout.shared))), jacobian.local**2 * weight[..., None]
                )
                diagonal = np.where(diagonal == 0, 1e-10 * own + 1e-100, diagonal)
            self._variance = (plan.is_absorbed > held) / (diagonal + plan.is_kept)
            bin_variance = 1 / weight
            if layout.slots:
                bin_variance += np.add.reduce(
                    jacobian.local**2 * self._variance.take(layout.local, axis=1), axis=2
                )
            if plan.absorbs_shared:
                self._bin_matrix = None if plan.blocks is None else plan.blocks.bin_covariance(self._variance)
                if self._bin_matrix is None:
                    scaled = jacobian.shared * self._variance.take(layout.shared, axis=1)[:, None, :]
                    self._bin_matrix = scaled @ jacobian.shared.swapaxes(1, 2)
                diagonal_of(self._bin_matrix)[...] += bin_variance
                self._bin_inverse = inverse(self._bin_matrix)
            else:
                self._bin_weight = 1 / bin_variance[..., None]
        self._kept_jacobian = jacobian.shared[:, :, plan.kept_columns]
        self._kept_weighed = self._weigh(self._kept_jacobian)
        block = self._kept_weighed.swapaxes(1, 2) @ self._kept_jacobian
        diagonal_of(block)[...] += diagonal.take(plan.kept, axis=1)
        if precision.coupling is not None:
            block[:, plan.correlated[:, None], plan.correlated] += precision.coupling
        self._floating = ~held.take(plan.kept, axis=1)
        self._block = without_held(block, self._floating)
        self._block_inverse = inverse(self._block) * self._floating[:, None, :]

    def _weigh(self, vectors: Array) -> Array:
        """The inverse of the bins' covariance times (batch, bins, n)."""
        return self._bin_weight * vectors if self._bin_inverse is None else self._bin_inverse @ vectors

    def solve(self, direct: Array, force: Array | None = None) -> Array:
        """The inverse matrix times (direct + Jᵀ force): from (batch, parameters, n) and (batch, bins, n).

        The force is given apart because adding it first loses digits when the bins are very precise.
        """
        plan, layout = self._plan, self._plan.layout
        residual = 0.0 if force is None else force / self._weight[..., None]
        if not plan.absorbs:
            pushed = direct.take(plan.kept, axis=1)
            if force is not None:
                pushed = pushed + self._kept_jacobian.swapaxes(1, 2) @ force
            return (self._block_inverse @ pushed).take(plan.kept_position, axis=1)
        variance = self._variance[..., None]
        residual = residual - self._jacobian.apply(layout, variance * direct)
        kept = self._block_inverse @ (
            direct.take(plan.kept, axis=1) + self._kept_weighed.swapaxes(1, 2) @ residual
        )
        remaining = self._weigh(residual) - self._kept_weighed @ kept
        solution = variance * (direct + self._jacobian.apply_transposed(layout, remaining))
        solution[:, plan.kept] = kept
        return solution

    def among_terms(self, vectors: Array) -> Array | None:
        """Uᵀ × inverse × U, where U has a column for each joint term's part of (batch, parameters).

        None where there is no quicker way than solving for the columns.
        """
        if self._plan.blocks is None:
            return None
        terms, weighted = self._plan.terms, self._variance * vectors
        shifts = self._plan.blocks.apply(weighted)
        product = -shifts.swapaxes(1, 2) @ (self._projector @ shifts)
        diagonal_of(product)[...] += terms.total(weighted * vectors)[:, terms.joint]
        return product

    def is_indefinite(self) -> Mask:
        """Whether an eigenvalue is negative, which needs a precision with negative entries."""
        indefinite = is_indefinite(self._block)
        if not self._plan.absorbs or not np.count_nonzero(negative := self._variance < 0):
            return indefinite
        # The absorbed block is positive if the bins' covariance has one negative direction for each of these.
        if self._bin_matrix is None:
            return indefinite | (negative.sum(axis=1) != (self._bin_weight < 0).sum(axis=(1, 2)))
        return indefinite | (negative.sum(axis=1) != _negative_eigenvalues(self._bin_matrix))

    def variances(self) -> Array:
        """The diagonal of the inverse: (batch, parameters)."""
        plan, layout, (shared, local) = self._plan, self._plan.layout, self._jacobian
        kept = diagonal_of(self._block_inverse)
        if not plan.absorbs:
            return kept.take(plan.kept_position, axis=1)
        if self._bin_inverse is None:
            through_kept = ((self._kept_weighed @ self._block_inverse) * self._kept_weighed).sum(axis=2)
            own_bin = self._bin_weight[..., 0] - through_kept
            measured_shared = np.zeros((len(kept), len(layout.shared)))
        else:
            own_bin = diagonal_of(self._projector)
            measured_shared = ((self._projector @ shared) * shared).sum(axis=1)
        measured = layout.merge(measured_shared, local**2 * own_bin[..., None])
        variances = self._variance * (1 - self._variance * measured)
        variances[:, plan.kept] = kept
        return variances

    def covariance(self, indices: Indices) -> Array:
        """The block of the inverse among these parameters: (batch, n, n)."""
        plan, layout = self._plan, self._plan.layout
        absorbed, columns = plan.is_absorbed[indices], layout.position[indices]
        if not absorbed.any():
            kept = plan.kept_position[indices]
            return self._block_inverse[:, kept[:, None], kept]
        if absorbed.all() and columns.max() < len(layout.shared):
            variance = self._variance[:, indices]
            scaled = self._jacobian.shared[:, :, columns] * variance[:, None, :]
            block = -scaled.swapaxes(1, 2) @ (self._projector @ scaled)
            diagonal_of(block)[...] += variance
            return block
        return self.solve(unit_vectors(indices, layout.size, len(self._weight)))[:, indices]

    @cached_property
    def _projector(self) -> Array:
        """The inverse of the bins' covariance, less what the kept parameters absorb."""
        assert self._bin_inverse is not None
        return self._bin_inverse - self._kept_weighed @ self._block_inverse @ self._kept_weighed.swapaxes(
            1, 2
        )


def without_held(matrices: Array, floating: Mask) -> Array:
    """The matrices with held rows and columns cut loose from the rest, and safe to invert."""
    matrices = matrices * (floating[..., None] & floating[..., None, :])
    diagonal = diagonal_of(matrices)
    diagonal += _DAMPING * diagonal + np.where(floating, _NO_INFORMATION, 1.0)
    return matrices


def inverse(matrices: Array) -> Array:
    """NaN, not an exception, for a singular item: it must not stop the rest of its batch."""
    if matrices.shape[-1] <= 1:
        return 1 / matrices
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full_like(matrices, np.nan)
        return np.concatenate([inverse(half) for half in np.array_split(matrices, 2)])


def is_indefinite(matrices: Array) -> Mask:
    """Whether each symmetric matrix of a stack fails to be positive definite."""
    if matrices.shape[-1] <= 1:
        return np.asarray((matrices <= 0).any(axis=(-2, -1)))
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if matrices.shape[-1] < 16 or matrices.ndim > 3:
            return _negative_eigenvalues(matrices) > 0
        return np.array([len(matrices) == 1 or is_indefinite(matrix[None])[0] for matrix in matrices])
    return np.zeros(matrices.shape[:-2], dtype=bool)


def _negative_eigenvalues(matrices: Array) -> Indices:
    widths = np.sqrt(np.abs(matrices.diagonal(0, -2, -1)))
    balanced = np.nan_to_num(matrices / widths[..., None] / widths[..., None, :], posinf=0, neginf=0)
    return (np.linalg.eigvalsh(balanced) <= 0).sum(axis=-1)


def unit_vectors(indices: Indices, size: int, batch: int) -> Array:
    """(batch, size, n), from indices (n,) or (batch, n)."""
    vectors = np.zeros((batch, size, indices.shape[-1]))
    vectors[np.arange(batch)[:, None], indices, np.arange(indices.shape[-1])] = 1
    return vectors


def column_blocks(indices: Indices) -> list[Indices]:
    """Parts in which to solve for an inverse's columns, so that the whole is never in memory."""
    return [indices[first : first + 400] for first in range(0, len(indices), 400)]
