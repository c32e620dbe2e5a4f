"""HistFactory's interpolation between the down, nominal and up variations, with two derivatives."""

import numpy as np

from pyhf_gvm.numerics.terms import Array

_DEGREE = 6
_DIFFERENTIATE = np.diag(np.arange(1.0, _DEGREE + 1), 1)
# Takes the powers of α to those powers and their two derivatives.
_WITH_DERIVATIVES = np.stack([np.eye(_DEGREE + 1), _DIFFERENTIATE, _DIFFERENTIATE @ _DIFFERENTIATE])
_SMOOTH_ABS = _WITH_DERIVATIVES @ (np.array([0, 0, 15, 0, -10, 0, 3]) / 8)
_LARGEST_EXPONENT = 200.0


def _powers(alpha: Array) -> Array:
    repeated = np.empty((_DEGREE + 1, *alpha.shape))
    repeated[0] = 1
    repeated[1:] = alpha
    return np.multiply.accumulate(repeated, out=repeated)


def _basis(alpha: Array) -> Array:
    """1, α, …, α⁶ and their two derivatives: (3, *alpha.shape, 7)."""
    return (_powers(alpha.ravel()).T @ _WITH_DERIVATIVES).reshape(3, *alpha.shape, _DEGREE + 1)


_MATCH_AT_EDGES = np.linalg.inv(_basis(np.array([1.0, -1.0])).reshape(6, -1)[:, 1:])


def even_part(alpha: Array, *, smooth: bool) -> Array:
    """|α| (code0) or its rounded form (code4p), and two derivatives: (3, *alpha.shape).

    A histosys shifts a yield by α·(up − down)/2 plus this times (up + down − 2·nominal)/2.
    """
    if not smooth:
        return np.stack([np.abs(alpha), np.sign(alpha), np.zeros_like(alpha)])
    inside = np.minimum(np.maximum(alpha, -1.0), 1.0)
    result = (_SMOOTH_ABS @ _powers(inside.ravel())).reshape(3, *alpha.shape)
    result[0] += np.abs(alpha - inside)
    return result


class NormFactors:
    """The normsys factors of every parameter on every sample: exponential, and rounded if code4."""

    def __init__(self, high: Array, low: Array, *, smooth: bool) -> None:
        """`high` and `low` are (parameters, samples), and 1 where a parameter has no effect."""
        self.smooth = smooth
        self.rates = np.stack([-np.log(low), np.log(high)])
        down, up = self.rates
        edges = np.stack([high - 1, low - 1, high * up, low * down, high * up**2, low * down**2], axis=1)
        self.coefficients = np.ones((len(high), _DEGREE + 1, high.shape[1]))
        self.coefficients[:, 1:] = _MATCH_AT_EDGES @ edges

    def __call__(self, alpha: Array) -> Array:
        """From α (parameters, batch), the factors and two derivatives: (3, parameters, batch, samples)."""
        result = _basis(alpha) @ self.coefficients
        parameter, item = np.nonzero(np.abs(alpha) > (1.0 if self.smooth else -1.0))
        if len(item):
            beyond = alpha[parameter, item]
            rate = self.rates[(beyond >= 0).astype(np.intp), parameter]
            factor = np.exp((beyond[:, None] * rate).clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))
            slope = factor * rate
            result[:, parameter, item] = factor, slope, slope * rate
        return result

    def weighted_sum(self, weights: Array, grid: Array) -> Array:
        """Σ weight × factor over samples, on a grid of α: (parameters, batch, grid).

        Beyond ±1 it follows the tangent, which is enough to choose starting points.
        """
        inside = grid.clip(-1, 1)
        value, slope, _ = _basis(inside)
        return weights @ self.coefficients.swapaxes(1, 2) @ (value + slope * (grid - inside)[:, None]).T
