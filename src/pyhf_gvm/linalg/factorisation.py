"""Turn a covariance into independent unit-normal parameters and what they leave over."""

from dataclasses import dataclass, replace

import numpy as np

from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.errors import InputError

RANK_THRESHOLD = 1e-4
"""An eigenvalue of the correlation above this is a parameter."""
ROUNDING = 1e-10
"""Correlations, and their eigenvalues, that differ by less than this are equal."""


@dataclass(frozen=True, eq=False)
class Factorisation:
    """covariance = responsesᵀ responses + smallᵀ small − negativeᵀ negative. Each is (directions, bins)."""

    responses: Array
    """The directions above the threshold, in a basis that people can read."""
    pivots: tuple[int, ...]
    """The bin that names each response. No later response moves that bin."""
    small: Array
    """The positive directions below the threshold."""
    negative: Array
    lowest_eigenvalue: float
    """Of the correlation among the bins with a variance; 0 if it is within rounding of that."""

    @property
    def rank(self) -> int:
        return len(self.responses)

    @property
    def has_leftover(self) -> bool:
        return bool(len(self.small) or len(self.negative))

    def scaled(self, factors: Array) -> Factorisation:
        """With each bin's errors times its factor."""
        return replace(
            self,
            responses=self.responses * factors,
            small=self.small * factors,
            negative=self.negative * factors,
        )

    @property
    def kept(self) -> Array:
        """The covariance that the parameters carry."""
        return self.responses.T @ self.responses

    @property
    def leftover(self) -> Array:
        """The rest of the covariance, negative parts included."""
        return self.small.T @ self.small - self.negative.T @ self.negative


def mirrored(matrix: Array) -> Array:
    """The matrix with its empty triangle filled from the other, if just one is all zero."""
    upper = np.triu(matrix, 1)
    lower = np.tril(matrix, -1)
    return matrix if upper.any() == lower.any() else matrix + upper.T + lower.T


def standardised(covariance: Array) -> tuple[Array, Array]:
    """The widths and the correlation. A bin with no variance has a row of zeros."""
    variances = np.diag(covariance)
    if (variances < 0).any():
        row = int(variances.argmin())
        raise InputError(f"the variance in row {row + 1} is negative ({variances[row]:g}).")
    widths = np.sqrt(variances)
    products = np.outer(widths, widths)
    # Rounding for print can leave a full correlation just above 1.
    if (excess := np.abs(covariance) > products * 1.01).any():
        row, column = np.argwhere(excess)[0].tolist()
        raise InputError(
            f"row {row + 1}, column {column + 1} is {covariance[row, column]:g}, but the two widths allow "
            f"at most ±{products[row, column]:g}: that is a correlation outside -1 to 1."
        )
    return widths, covariance / np.where(products > 0, products, 1.0)


def factorise(covariance: Array) -> Factorisation:
    """Split a symmetric covariance, which may be singular or indefinite, whatever its units."""
    widths, correlation = standardised(covariance)
    active = np.flatnonzero(widths)
    correlation = correlation[np.ix_(active, active)]

    def in_bins(directions: Array) -> Array:
        responses = np.zeros((len(directions), len(widths)))
        responses[:, active] = directions * widths[active]
        return responses

    if np.count_nonzero(correlation) == len(active):
        none = np.zeros((0, len(widths)))
        lowest = 1.0 if len(active) else 0.0
        return Factorisation(in_bins(np.eye(len(active))), tuple(active.tolist()), none, none, lowest)
    eigenvalues, directions = _eigen_directions(correlation)
    large = eigenvalues > RANK_THRESHOLD
    readable, pivots = _pivoted(directions[large])
    return Factorisation(
        responses=in_bins(readable),
        pivots=tuple(active[pivots].tolist()),
        small=in_bins(directions[(eigenvalues > 0) & ~large]),
        negative=in_bins(directions[eigenvalues < 0]),
        lowest_eigenvalue=float(eigenvalues[0]),
    )


def connected_blocks(is_linked: Mask) -> Indices:
    """For a symmetric matrix: the first member of the block that each row belongs to."""
    firsts = np.full(len(is_linked), -1)
    for first in range(len(is_linked)):
        reached = np.array([first] if firsts[first] < 0 else [], dtype=np.intp)
        while len(reached):
            firsts[reached] = first
            reached = np.flatnonzero(is_linked[reached].any(axis=0) & (firsts < 0))
    return firsts


def factorise_blocks(covariance: Array, blocks: list[Indices]) -> Factorisation:
    """The same split among these bins alone, block by block, so that no parameter acts on two blocks."""
    size = len(covariance)
    parts = [factorise(covariance[np.ix_(own, own)]) for own in blocks]

    def in_bins(directions: list[Array]) -> Array:
        rows = np.zeros((sum(map(len, directions)), size))
        first = 0
        for own, each in zip(blocks, directions, strict=True):
            rows[first : first + len(each), own] = each
            first += len(each)
        return rows

    return Factorisation(
        responses=in_bins([each.responses for each in parts]),
        pivots=tuple(
            int(own[pivot]) for own, each in zip(blocks, parts, strict=True) for pivot in each.pivots
        ),
        small=in_bins([each.small for each in parts]),
        negative=in_bins([each.negative for each in parts]),
        lowest_eigenvalue=min((each.lowest_eigenvalue for each in parts), default=1.0),
    )


def factorise_together(widths: Array, correlations: Array) -> tuple[Array, Array]:
    """The same split for a stack of covariances, at a fraction of the cost, as no readable basis is chosen.

    Returns the responses as (covariances, directions, bins), the largest first and then rows of zeros,
    and the sum of the leftovers.
    """
    eigenvalues, directions = _eigen_directions(correlations)
    directions *= widths[:, None]
    large = eigenvalues > RANK_THRESHOLD
    rest = directions[~large]
    directions[~large] = 0.0
    return directions[:, ::-1], rest.T * np.sign(eigenvalues[~large]) @ rest


def _eigen_directions(correlation: Array) -> tuple[Array, Array]:
    """The eigenvalues λ in rising order, and for each a row: its eigenvector times √|λ|."""
    eigenvalues, vectors = np.linalg.eigh(correlation)
    eigenvalues[np.abs(eigenvalues) < ROUNDING] = 0.0
    return eigenvalues, vectors.swapaxes(-1, -2) * np.sqrt(np.abs(eigenvalues))[..., None]


def _pivoted(directions: Array) -> tuple[Array, list[int]]:
    """The same covariance as a pivoted Cholesky factor, and its pivots."""
    gram = directions.T @ directions
    unexplained = np.diag(gram).copy()
    factor = np.zeros_like(directions)
    pivots = []
    for step in range(len(directions)):
        # The first of the nearly largest, so that rounding does not choose the names.
        pivot = int((unexplained > 0.9 * unexplained.max()).argmax())
        row = gram[pivot] - factor[:step, pivot] @ factor[:step]
        factor[step] = row / np.sqrt(row[pivot])
        unexplained -= factor[step] ** 2
        pivots.append(pivot)
    factor[np.abs(factor) < 1e-13] = 0.0
    return factor, pivots
