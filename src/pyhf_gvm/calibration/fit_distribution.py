"""The goodness of fit in the marginal likelihood, as the χ² that has the same p-value.

With one scale and no other error, the statistic is exactly n − (ν + n) ln[Beta(ν/2, n/2) (1 + n/ν)] for n
degrees of freedom: Fisher's F test. Other models get that law with Satterthwaite's ν, moved to their own mean
and variance.
"""

import math
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.distributions import MOST_FREEDOM, log_beta_as_chi_square

_LOWERING = 4.6
_NARROWING = 65.0
"""Partly measured terms take up more of the scatter than order ε² says. Both coefficients are fitted, as
those of `ratio_distribution` are."""


def fit_as_chi_square(
    deviance: float, ndof: int, k: Array, log_scales: Array, measured: Array, square: Array
) -> float:
    """From the marginal fit: its deviance, and each term's ln s/v, tr B and tr B²."""
    is_seen = (measured > 1e-6) & (k > 1 / MOST_FREEDOM)
    nu = 1 / k[is_seen]
    measured = measured[is_seen]
    square = square[is_seen]
    # Laplace's part of −2 ln L, to first order around the fitted scales.
    statistic = deviance + measured @ log_scales[is_seen]
    scale_scatter = float(measured**2 @ (1 / nu))

    weight = 1 + measured / nu
    share = np.minimum(square / measured, 1)
    price_mean, price_variance = _moments(nu, square)
    partial = weight * (1 - share) / ((1 + square) * (nu + square) * (1 + nu))
    mean = ndof + weight @ price_mean - _LOWERING * partial @ square
    variance = 2 * (ndof + scale_scatter) + weight**2 @ (price_variance - 2 * square * nu / (nu + square))
    variance /= 1 + _NARROWING * partial @ (weight * share**2) / variance

    effective_nu = 1 / (scale_scatter / ndof**2 + 1 / MOST_FREEDOM)
    exact_mean, exact_variance = _moments(effective_nu, ndof)
    excess = (statistic - mean) * math.sqrt(exact_variance / variance) + exact_mean
    value = excess / effective_nu + math.log1p(ndof / effective_nu)
    return log_beta_as_chi_square(max(value, 0), effective_nu, ndof, ndof)


def _moments(nu: Any, ndof: Any) -> tuple[Any, Any]:
    """The mean and the variance of −ν ln[Beta(ν/2, ndof/2) (1 + ndof/ν)]."""
    from scipy.special import psi, zeta

    mean = nu * (psi((nu + ndof) / 2) - psi(nu / 2) - np.log1p(ndof / nu))
    return mean, nu**2 * (zeta(2, nu / 2) - zeta(2, (nu + ndof) / 2))
