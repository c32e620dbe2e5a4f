"""The exact Hessian of a curved model, inverted: local parameters bin by bin, then the shared ones."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from pyhf_gvm._compiled import Deviance
from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.likelihood.likelihood import Likelihood

_NO_INFORMATION = 1e-100


class _Locals(NamedTuple):
    """One channel's local parameters."""

    parameters: Indices
    """(bins, slots); one past the last parameter in an unused slot."""
    inverse: Array
    """(bins, slots, slots): their covariance with the shared ones held."""
    response: Array
    """(bins × slots, columns): how far they move against each shared one."""
    places: Indices
    """Of the channel's columns, among all shared parameters."""


class DenseHessian:
    """Raises `LinAlgError` unless the matrix is positive definite."""

    def __init__(
        self,
        likelihood: Likelihood,
        deviance: Deviance,
        held: Mask,
        weight: Array,
        diagonal: Array,
        scales: Array,
    ) -> None:
        """`diagonal` is what the constraints and the yields' curvature add. `scales` is by parameter."""
        layout, constraints = likelihood.cells.layout, likelihood.constraints
        self._shared = np.flatnonzero(~layout.is_local)
        place = np.cumsum(~layout.is_local) - 1
        # One more entry, which unused slots point to.
        self._floating = np.append(~held, False)
        self._diagonal = np.append(diagonal, 1)
        matrix = np.diag(diagonal[self._shared] + _NO_INFORMATION)
        self._channels: list[_Locals] = []
        for channel in range(len(layout.slots)):
            bins = slice(*layout.first_bin[channel : channel + 2])
            places = place[layout.shared_in(channel)]
            block = self._eliminate(
                *deviance.channel_parts(channel, weight), weight[bins], layout.local_in(channel), places
            )
            np.add.at(matrix.ravel(), _flat_block(places, len(matrix)), block.ravel())
        correlated = place[constraints.correlated]
        matrix[np.ix_(correlated, correlated)] += constraints.coupling / scales[constraints.correlated]
        self._inverse = _inverse_among(matrix, self._floating[self._shared])

    def _eliminate(
        self,
        jacobian: Array,
        shared_half: Array,
        local_half: Array,
        weight: Array,
        parameters: Indices,
        places: Indices,
    ) -> Array:
        """One channel's share of the matrix among the shared parameters."""
        columns = len(places)
        bins, slots = parameters.shape
        block = shared_half + shared_half.T
        if not slots:
            return block
        floating = self._floating[parameters]
        local = (weight[:, None] * jacobian[:, columns:])[..., None] * jacobian[:, None, :]
        local += local_half
        among = local[..., columns:] + local_half[..., columns:].swapaxes(1, 2)
        among *= floating[..., None] & floating[:, None, :]
        diagonal = np.where(floating, self._diagonal[parameters] + _NO_INFORMATION, 1)
        among += diagonal[..., None] * np.eye(slots)
        whitener = np.linalg.inv(np.linalg.cholesky(among)) * floating[:, None, :]
        whitened = np.einsum("bij,bjc->bic", whitener, local[..., :columns])
        response = np.einsum("bij,bic->bjc", whitener, whitened).reshape(bins * slots, columns)
        self._channels.append(_Locals(parameters, whitener.swapaxes(1, 2) @ whitener, response, places))
        whitened = whitened.reshape(bins * slots, columns)
        return block - whitened.T @ whitened

    def solve(self, vectors: Array) -> Array:
        """(parameters, n)"""
        padded = np.vstack([vectors, np.zeros(vectors.shape[1])])
        pushed = vectors[self._shared]
        solved = np.zeros(padded.shape)
        for each in self._channels:
            pushed[each.places] -= each.response.T @ padded[each.parameters.ravel()]
        solved[self._shared] = shared = self._inverse @ pushed
        for each in self._channels:
            own = (each.inverse @ padded[each.parameters]).reshape(len(each.response), -1)
            solved[each.parameters.ravel()] = own - each.response @ shared[each.places]
        return solved[:-1]

    def among(self, indices: Indices) -> Array:
        """One block. Its cost does not grow with the rest of the model."""
        row_of = np.full(len(self._floating), -1)
        row_of[indices] = np.arange(len(indices))
        own = np.zeros((len(indices),) * 2)
        following = np.zeros((len(indices), len(self._shared)))
        places = np.flatnonzero(row_of[self._shared] >= 0)
        following[row_of[self._shared[places]], places] = 1
        for each in self._channels:
            rows = row_of[each.parameters]
            if (is_wanted := rows >= 0).any():
                following[np.ix_(rows[is_wanted], each.places)] = -each.response[is_wanted.ravel()]
                bins, first, second = np.nonzero(is_wanted[:, :, None] & is_wanted[:, None, :])
                own[rows[bins, first], rows[bins, second]] = each.inverse[bins, first, second]
        used = np.flatnonzero(following.any(axis=0))
        return own + following[:, used] @ self._inverse[np.ix_(used, used)] @ following[:, used].T

    def variances(self) -> Array:
        variances = np.zeros(len(self._floating))
        variances[self._shared] = np.diag(self._inverse)
        for each in self._channels:
            among = self._inverse.take(_flat_block(each.places, len(self._inverse)))
            carried = each.response @ among.reshape(len(each.places), len(each.places))
            own = np.einsum("bii->bi", each.inverse).ravel()
            variances[each.parameters.ravel()] = own + np.einsum("ic,ic->i", carried, each.response)
        return variances[:-1]


def _flat_block(places: Indices, size: int) -> Indices:
    return (places[:, None] * size + places).ravel()


def _inverse_among(matrix: Array, floating: Mask) -> Array:
    """Overwrites the matrix. Held rows and columns come out as 0."""
    if not len(matrix):
        return matrix
    held = np.flatnonzero(~floating)
    matrix[held] = matrix[:, held] = 0
    matrix[held, held] = 1
    factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the Hessian is not positive definite")
    inverse = dpotri(factor, lower=True, overwrite_c=True)[0].T
    diagonal = np.diag(inverse) * floating
    inverse += inverse.T.copy()
    np.fill_diagonal(inverse, diagonal)
    return inverse
