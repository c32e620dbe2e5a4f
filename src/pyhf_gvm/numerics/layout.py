"""Parameters are *shared* (they may act on any bin) or *local* (they act on one).

Local ones make a near-diagonal block of the Hessian, which is eliminated bin by bin.
"""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.numerics.terms import Array, Indices


class Layout:
    """Where the shared and the local parameters sit in the parameter vector."""

    def __init__(self, shared: Indices, local: Indices) -> None:
        """`local` is (bins, slots), with -1 in unused slots."""
        self.shared = shared
        self.has_local = local >= 0
        self.slots = local.shape[1]
        # Unused slots point at parameter 0, and have derivatives of 0.
        self.local = np.maximum(local, 0)
        self.size = len(shared) + int(self.has_local.sum())
        self.position = np.empty(self.size, dtype=np.intp)
        """Each parameter's place among the shared ones followed by all slots."""
        self.position[shared] = np.arange(len(shared))
        self.position[local[self.has_local]] = len(shared) + np.flatnonzero(self.has_local)
        self.is_local = self.position >= len(shared)

    def merge(self, shared: Array, local: Array) -> Array:
        """From (batch, shared, ...) and (batch, bins, slots, ...) to (batch, parameters, ...)."""
        if self.slots:
            shared = np.concatenate([shared, local.reshape(len(shared), -1, *shared.shape[2:])], axis=1)
        return shared.take(self.position, axis=1)


class Jacobian(NamedTuple):
    """∂yield/∂θ. A batch axis of length 1 serves every item."""

    shared: Array
    """(batch, bins, shared)"""
    local: Array
    """(batch, bins, slots)"""

    def apply(self, layout: Layout, vectors: Array) -> Array:
        """J v: from (batch, parameters, n) to (batch, bins, n)."""
        result = product(self.shared, vectors.take(layout.shared, axis=1))
        if layout.slots:
            result += np.add.reduce(self.local[..., None] * vectors.take(layout.local, axis=1), axis=2)
        return result

    def apply_transposed(self, layout: Layout, vectors: Array) -> Array:
        """Jᵀ v: from (batch, bins, n) to (batch, parameters, n)."""
        shared = product(self.shared.swapaxes(1, 2), vectors)
        return layout.merge(
            shared, self.local[..., None] * vectors[:, :, None, :] if layout.slots else shared
        )

    def select(self, items: Indices) -> "Jacobian":
        return self if len(self.shared) == 1 else Jacobian(self.shared[items], self.local[items])


def product(matrices: Array, vectors: Array) -> Array:
    """`matrices @ vectors`, as a single product where one matrix serves a batch of single vectors."""
    if len(matrices) == 1 and vectors.shape[2] == 1:
        return (vectors[:, :, 0] @ matrices[0].T)[..., None]
    return matrices @ vectors


def diagonal_of(matrices: Array) -> Array:
    """A writable view of the diagonals of a stack of square matrices."""
    diagonal = matrices.diagonal(0, -2, -1)
    diagonal.flags.writeable = True
    return diagonal
