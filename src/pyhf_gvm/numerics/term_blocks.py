"""A shortcut for combinations whose sources have far more parameters than there are measurements.

A joint term's parameters share one scale, so the covariance that they give the bins is that scale
times a matrix that never changes.
"""

import numpy as np

from pyhf_gvm.numerics.constraints import Constraints
from pyhf_gvm.numerics.layout import Layout
from pyhf_gvm.numerics.terms import Array

_WORTHWHILE_PRODUCTS = 2_000_000
_MOST_NUMBERS = 50_000_000


class TermBlocks:
    """The columns of a constant Jacobian (bins, shared), joint term by joint term."""

    def __init__(self, jacobian: Array, layout: Layout, constraints: Constraints) -> None:
        self._terms = terms = constraints.terms
        self._members = [terms.terms[term].indices for term in terms.joint]
        self._blocks = [jacobian[:, layout.position[members]] for members in self._members]
        self._inverse_variance = constraints.inverse_variance[terms.joint_members]
        self._firsts = np.searchsorted(terms.joint_of_member, np.arange(len(terms.joint)))
        nominal = (
            block * constraints.sigmas[members]
            for block, members in zip(self._blocks, self._members, strict=True)
        )
        self._covariances = np.array([(block @ block.T).ravel() for block in nominal])
        self._others = np.setdiff1d(layout.shared, terms.joint_members)
        self._other_block = jacobian[:, layout.position[self._others]]

    @staticmethod
    def suits(layout: Layout, constraints: Constraints) -> bool:
        terms, bins = constraints.terms, len(layout.local)
        return (
            len(terms.joint_members) * bins**2 > _WORTHWHILE_PRODUCTS
            and len(terms.joint) * bins**2 < _MOST_NUMBERS
            and not layout.is_local[terms.joint_members].any()
            and not np.isin(terms.joint_members, constraints.correlated).any()
        )

    def bin_covariance(self, variance: Array) -> Array | None:
        """J diag(variance) Jᵀ; None if a held parameter sets a term's variances apart."""
        scale_of_member = variance[:, self._terms.joint_members] * self._inverse_variance
        scales = scale_of_member[:, self._firsts]
        if not np.allclose(scale_of_member, scales[:, self._terms.joint_of_member], rtol=1e-12, atol=0):
            return None
        others = (self._other_block * variance[:, None, self._others]) @ self._other_block.T
        return others + (scales @ self._covariances).reshape(others.shape)

    def apply(self, vectors: Array) -> Array:
        """J times each term's part of the vectors: from (batch, parameters) to (batch, bins, joint terms)."""
        pairs = zip(self._blocks, self._members, strict=True)
        return np.stack([vectors[:, members] @ block.T for block, members in pairs], axis=2)
