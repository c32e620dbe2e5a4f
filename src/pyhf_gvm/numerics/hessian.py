"""Linear algebra with the exact Hessian."""

from typing import Protocol

import numpy as np

from pyhf_gvm.numerics.constraints import Precision
from pyhf_gvm.numerics.information import Information, inverse, is_indefinite, without_held
from pyhf_gvm.numerics.layout import Jacobian, Layout, diagonal_of
from pyhf_gvm.numerics.terms import Array, Indices, Mask, ScaledTerms


class Solver(Protocol):
    """A batch of symmetric matrices over the parameters; see `Information`."""

    def solve(self, direct: Array, force: Array | None = None) -> Array: ...

    def is_indefinite(self) -> Mask: ...


class CurvedHessian:
    """Jᵀ W J + precision + the yields' own curvature. Local parameters are eliminated bin by bin."""

    def __init__(
        self,
        layout: Layout,
        jacobian: Jacobian,
        weight: Array,
        curvature: tuple[Array, Array],
        precision: Precision,
        correlated: Indices,
        held: Mask,
    ) -> None:
        self._layout, self._jacobian, self._floating = layout, jacobian, ~held
        shared, local_rows = curvature
        batch, count = shared.shape[:2]
        weighed = jacobian.shared * weight[..., None]
        shared += weighed.swapaxes(1, 2) @ jacobian.shared
        diagonal_of(shared)[...] += precision.diagonal[:, layout.shared]
        if precision.coupling is not None:
            columns = layout.position[correlated]
            shared[:, columns[:, None], columns] += precision.coupling
        floating_shared = self._floating[:, layout.shared]
        floating_local = self._floating[:, layout.local] & layout.has_local
        own = jacobian.local[..., None]
        local = local_rows[..., count:] + own * own.swapaxes(2, 3) * weight[..., None, None]
        diagonal_of(local)[...] += precision.diagonal[:, layout.local]
        self._local = without_held(local, floating_local)
        self._local_inverse = inverse(self._local) * floating_local[..., None]
        cross = local_rows[..., :count] + own * weighed[:, :, None, :]
        self._response = (self._local_inverse @ cross).reshape(batch, layout.local.size, count)
        shared -= cross.reshape(self._response.shape).swapaxes(1, 2) @ self._response
        self._schur = without_held(shared, floating_shared)
        self._floating_shared = floating_shared[..., None]

    def solve(self, direct: Array, force: Array | None = None) -> Array:
        layout = self._layout
        if force is not None:
            direct = direct + self._jacobian.apply_transposed(layout, force)
        local = direct[:, layout.local]
        flat = local.reshape(len(direct), layout.local.size, direct.shape[2])
        pushed = (direct[:, layout.shared] - self._response.swapaxes(1, 2) @ flat) * self._floating_shared
        try:
            shared = np.linalg.solve(self._schur, pushed)
        except np.linalg.LinAlgError:
            shared = inverse(self._schur) @ pushed
        return layout.merge(
            shared, self._local_inverse @ local - (self._response @ shared).reshape(local.shape)
        )

    def is_indefinite(self) -> Mask:
        return is_indefinite(self._schur) | is_indefinite(self._local).any(axis=1)


class Downdated:
    """A matrix minus U Uᵀ, by Woodbury's identity. U has a column for each joint term's part of `vectors`."""

    def __init__(self, base: Information | CurvedHessian, terms: ScaledTerms, vectors: Array) -> None:
        self._base, self._terms, self._vectors = base, terms, vectors[..., None]
        self._solved = None
        product = base.among_terms(vectors) if isinstance(base, Information) else None
        if product is None:
            self._solved = base.solve(self._times(np.eye(len(terms.joint))[None]))
            product = self._transposed_times(self._solved)
        self._capacitance = np.eye(len(terms.joint)) - product
        self._inverse = inverse(self._capacitance)

    def solve(self, direct: Array, force: Array | None = None) -> Array:
        plain = self._base.solve(direct, force)
        amounts = self._inverse @ self._transposed_times(plain)
        return plain + (
            self._base.solve(self._times(amounts)) if self._solved is None else self._solved @ amounts
        )

    def is_indefinite(self) -> Mask:
        return self._base.is_indefinite() | is_indefinite(self._capacitance)

    def _times(self, amounts: Array) -> Array:
        members = self._terms.joint_members
        columns = np.zeros((*self._vectors.shape[:2], amounts.shape[2]))
        columns[:, members] = self._vectors.take(members, axis=1) * amounts.take(
            self._terms.joint_of_member, axis=1
        )
        return columns

    def _transposed_times(self, columns: Array) -> Array:
        return self._terms.total(self._vectors * columns).take(self._terms.joint, axis=1)
