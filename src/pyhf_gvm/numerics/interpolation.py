"""HistFactory's interpolation between the down, nominal and up variations, with two derivatives.

Every code is linear in a few *features* of α, so that matrix products do the work:
1, α, …, α⁶ where a polynomial applies (else 0); whether α is above, and below, that range; and α there.
"""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.numerics.terms import Array

_POWERS, _SIDES, _TAILS = slice(0, 7), slice(7, 9), slice(9, 11)
_FEATURES = 11
_LARGEST_EXPONENT = 300.0
_DIFFERENTIATE = np.diag(np.arange(1.0, 7), 1)
_POLYNOMIAL = np.stack([np.eye(7), _DIFFERENTIATE, _DIFFERENTIATE @ _DIFFERENTIATE])
"""Takes a polynomial's coefficients to its own and those of two derivatives."""


def features(alpha: Array, *, smooth: bool) -> Array:
    """(11, *alpha.shape). The older codes (code0 and code1) have no polynomial part."""
    edge = 1.0 if smooth else 0.0
    table = np.empty((_FEATURES, *alpha.shape))
    above, below = alpha >= edge, alpha < -edge
    table[0], table[7], table[8] = above == below, above, below
    np.multiply(table[_SIDES], alpha, out=table[_TAILS])
    np.multiply(table[0], alpha, out=table[1])
    square = np.multiply(table[1], table[1], out=table[2])
    np.multiply(table[1:3], square, out=table[3:5])
    np.multiply(table[3:5], square, out=table[5:7])
    return table


_EVEN = np.hstack(
    [_POLYNOMIAL @ np.array([0, 0, 15, 0, -10, 0, 3]) / 8, [[0, 0, 1, -1], [1, -1, 0, 0], [0, 0, 0, 0]]]
)


def even_part(table: Array) -> Array:
    """|α| (code0) or its rounded form (code4p), and two derivatives: (3, *alpha.shape).

    A histosys shifts a yield by α·(up − down)/2 plus this times (up + down − 2·nominal)/2.
    """
    return (_EVEN @ table.reshape(_FEATURES, -1)).reshape(3, *table.shape[1:])


# A normsys has seven polynomial coefficients, its two exponential rates, and their squares.
# These take features to the weight of each in the factor and its derivatives, with a tail's value as 1.
_NORM = np.zeros((3, _FEATURES, _FEATURES))
_NORM[:, _POWERS, _POWERS] = _POLYNOMIAL
_NORM[0, _SIDES, 0] = 1
_NORM[1, _SIDES, _SIDES] = _NORM[2, _SIDES, _TAILS] = np.eye(2)
_AT_EDGES = (np.vander([1.0, -1.0], 7, increasing=True) @ _POLYNOMIAL).reshape(6, 7)
_MATCH_AT_EDGES = np.linalg.inv(_AT_EDGES[:, 1:])


ALPHAS = np.array([-16, -8, -4, *np.linspace(-2, 2, 33), 4, 8, 16])
"""Where to look for other minima. Beyond ±1 a normsys follows its tangent there, which is good enough."""
EVEN_AT_ALPHAS = {smooth: even_part(features(ALPHAS, smooth=smooth))[0] for smooth in (False, True)}
_VALUE, _SLOPE, _ = ALPHAS.clip(-1, 1)[:, None] ** np.arange(7) @ _POLYNOMIAL
_POWERS_AT_ALPHAS = (_VALUE + _SLOPE * (ALPHAS - ALPHAS.clip(-1, 1))[:, None]).T


class NormValues(NamedTuple):
    """The normsys factors at a batch of points."""

    product: Array
    """Over the parameters: (batch, samples)."""
    value: Array
    slope: Array
    """These two are (parameters, batch, samples), and in a tail they are relative to the factor."""
    bending: Array
    """The coefficients' weights in the second derivative: (parameters, batch, 11)."""
    table: Array


class NormFactors:
    """The normsys factors of every parameter on every sample: exponential, and rounded if code4."""

    def __init__(self, high: Array, low: Array, *, smooth: bool) -> None:
        """`high` and `low` are (parameters, samples), and 1 where a parameter has no effect."""
        self.smooth = smooth
        self.rates = up, down = np.stack([np.log(high), -np.log(low)])
        edges = np.stack([high - 1, low - 1, high * up, low * down, high * up**2, low * down**2], axis=1)
        self._coefficients = np.ones((len(high), _FEATURES, high.shape[1]))
        self._coefficients[:, 1:7] = _MATCH_AT_EDGES @ edges
        self._coefficients[:, _SIDES] = self.rates.swapaxes(0, 1)
        self._coefficients[:, _TAILS] = self._coefficients[:, _SIDES] ** 2

    def __call__(self, table: Array) -> NormValues:
        """From the features of α (parameters, batch)."""
        weights = (table.reshape(_FEATURES, -1).T @ _NORM).reshape(3, *table.shape[1:], _FEATURES)
        value, slope = weights[:2] @ self._coefficients
        product = np.multiply.reduce(value)
        if np.count_nonzero(tails := table[_TAILS]):
            exponent = tails.reshape(-1, len(product)).T @ self.rates.reshape(-1, product.shape[1])
            product *= np.exp(np.minimum(exponent, _LARGEST_EXPONENT))
        return NormValues(product, value, slope, weights[2], table)

    def bend(self, at: NormValues, weights: Array) -> Array:
        """Σ weight × factor″/factor over samples: from (batch, samples) to (batch, parameters)."""
        return np.einsum("pbk,pbk->bp", (weights / at.value) @ self._coefficients.swapaxes(1, 2), at.bending)

    def response(self, at: NormValues, weights: Array) -> Array:
        """Σ weight × (factor at each of `ALPHAS` / factor − 1) over samples: (batch, parameters, αs)."""
        relative = weights / at.value
        if np.count_nonzero(tails := at.table[_TAILS]):
            relative *= np.exp(-tails.transpose(1, 2, 0) @ self._coefficients[:, _SIDES])
        moments = (relative @ self._coefficients[:, _POWERS].swapaxes(1, 2)).swapaxes(0, 1)
        return moments @ _POWERS_AT_ALPHAS - weights.sum(axis=1)[:, None, None]
