"""The goodness of fit in the marginal likelihood, as the χ² that has the same p-value.

With one scale and no other error, the statistic is exactly −(ν + n) ln Beta(ν/2, n/2) for n degrees of
freedom: Fisher's F test. Other models get that law with Satterthwaite's ν, moved to their own mean and
variance.
"""

from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.coefficients import FITTED, Coefficients
from pyhf_gvm.calibration.distributions import MOST_FREEDOM, log_beta_as_chi_square


class MarginalDeviance(NamedTuple):
    """The statistic, with what decides its distribution. The fields are numbers, or arrays over trials."""

    statistic: Any
    """It is 0 for a perfect fit."""
    ndof: Any
    freedom: Any
    """Satterthwaite's ν."""
    mean: Any
    variance: Any
    lowering: Any
    narrowing: Any
    """These two sums of order ε⁴ correct the mean and the variance."""

    @classmethod
    def of(
        cls, deviance: float, ndof: int, k: Array, log_scales: Array, measured: Array, square: Array
    ) -> MarginalDeviance:
        """From the marginal fit: its deviance, and each term's ln s/v, tr B and tr B²."""
        is_seen = (measured > 1e-6) & (k > 1 / MOST_FREEDOM)
        nu, measured, square = 1 / k[is_seen], measured[is_seen], square[is_seen]
        weight = 1 + measured / nu
        # Laplace's part of −2 ln L, to first order around the fitted scales.
        volume = measured @ log_scales[is_seen]
        perfect_fit = measured.sum() - (nu + measured) @ np.log1p(measured / nu)
        scale_scatter = measured**2 @ (1 / nu)

        log_mean, log_variance = _log_beta_moments(nu, square)
        price_mean = nu * (log_mean - np.log1p(square / nu))
        price_variance = nu**2 * log_variance - 2 * square * nu / (nu + square)
        share = np.minimum(square / measured, 1)
        partly_measured = weight * (1 - share) / ((1 + square) * (nu + square) * (1 + nu))
        return cls(
            statistic=max(deviance + volume - perfect_fit, 0),
            ndof=ndof,
            freedom=1 / (scale_scatter / ndof**2 + 1 / MOST_FREEDOM),
            mean=ndof + weight @ price_mean - perfect_fit,
            variance=2 * (ndof + scale_scatter) + weight**2 @ price_variance,
            lowering=partly_measured @ square,
            narrowing=partly_measured @ (weight * share**2),
        )

    def as_log_beta(self, fitted: Coefficients = FITTED) -> Any:
        """The −ln Beta(ν/2, ndof/2) with the same p-value."""
        mean = self.mean - fitted.fit_lowering * self.lowering
        variance = self.variance / (1 + fitted.fit_narrowing * self.narrowing / self.variance)
        law_mean, law_variance = _log_beta_moments(self.freedom, self.ndof)
        slope = np.sqrt(law_variance / variance) * mean / law_mean
        # In units of the two means. A straight line matches the variance too, but it would miss 0.
        below, above = np.minimum(self.statistic / mean, 1), np.maximum(self.statistic / mean - 1, 0)
        return law_mean * (below / (below + slope * (1 - below)) + slope * above)

    def as_chi_square(self) -> float:
        return log_beta_as_chi_square(float(self.as_log_beta()), self.freedom, self.ndof, self.ndof)


def _log_beta_moments(nu: Any, ndof: Any) -> tuple[Any, Any]:
    """The mean and the variance of −ln Beta(ν/2, ndof/2)."""
    from scipy.special import psi, zeta

    return psi((nu + ndof) / 2) - psi(nu / 2), zeta(2, nu / 2) - zeta(2, (nu + ndof) / 2)
