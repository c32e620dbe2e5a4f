"""The likelihood ratio of the marginal likelihood, centred on the profile likelihood's best fit.

The two likelihoods peak d σ apart. Results stay centred on the profile's peak, and so widen by √(1 + d²).
"""

import math
from typing import NamedTuple

import numpy as np

from pyhf_gvm._compiled import Deviance, MarginalFit, sums_for_tested
from pyhf_gvm.arrays import Array, Indices, unit_vectors
from pyhf_gvm.calibration.interface import Calibrated, Tails
from pyhf_gvm.calibration.ratio_distribution import RatioDistribution
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Problem
from pyhf_gvm.minimize.newton_settings import NewtonSettings

_CENTRE, _CENTRE_WEIGHT, _LEAST_WEIGHT = 0.12, 0.5, 0.004
"""All in χ². Near the best fit, where both are small, a ratio over its χ² gives way to the mean ratio."""


def marginal_fitter(likelihood: Likelihood) -> MarginalFit:
    return likelihood.tool(_new_fitter)


def _new_fitter(deviance: Deviance) -> MarginalFit:
    return MarginalFit(deviance, NewtonSettings())


def marginal_scales(likelihood: Likelihood, problem: Problem, x: Array) -> Array:
    """From the profile fit x of this problem."""
    if not likelihood.terms.count:
        return np.zeros(0)
    fit = marginal_fitter(likelihood)
    fit.run(problem, x)
    return np.asarray(fit.scales())


class Rise(NamedTuple):
    """Of the marginal −2 ln L, from the best fit to a tested value."""

    recentred: float
    sums: Array
    """Those of `ratio_shape`."""
    shares: Array
    """Each term's δ."""
    growth: Array
    """Each term's scale, over that at the best fit."""


class MarginalRatio:
    """A `RatioCalibration`."""

    def __init__(self, likelihood: Likelihood, problem: Problem, tested: Indices, best: Array) -> None:
        self._likelihood, self._problem, self._tested = likelihood, problem, tested
        self._centre = best[tested]
        count = len(tested)
        fit = marginal_fitter(likelihood)
        held = problem.holding(tested, self._centre)
        self._height = fit.run(held, best)
        self._scales = fit.scales()
        columns, self._whitener = self._whitened_columns(fit)
        step = self._newton_step(fit.point())
        peak = (self._centre - step).clip(problem.lower[tested], problem.upper[tested])
        self._offset = self._whitener @ (peak - self._centre)
        distribution = RatioDistribution.of(sums_for_tested(fit, columns, self._scales)[0].tolist(), count)
        fit.use_information(tested, at_profiled_scales=True)
        profile_variance = np.vdot(self._whitener @ self._columns()[:, tested], self._whitener) / count
        if likelihood.cells.formulas:
            self._offset *= self._reached_share(fit.point(), peak)
        self.widening = 1 + float(self._offset @ self._offset) / count
        self._mean = float(distribution.mean() * self.widening / profile_variance)

    def __call__(self, conditional: Array, ratio: float) -> Calibrated:
        if ratio == 0:
            return Calibrated(0.0, self._mean)
        rise = self.rise_to(conditional)
        distribution = RatioDistribution.of(rise.sums.tolist(), len(self._tested))
        chi_square = distribution.as_chi_square(rise.recentred / self.widening)
        of_mean = _LEAST_WEIGHT + _CENTRE_WEIGHT * math.exp(-ratio / self._mean / _CENTRE)
        factor = (ratio + of_mean * self._mean) / (chi_square + of_mean)
        weight = (self._problem.data.k**2 * rise.shares).max()
        tails = Tails(float(distribution.freedom), rise.recentred, float(weight), float(rise.growth.max()))
        return Calibrated(ratio / factor, factor, tails=tails)

    def rise_to(self, conditional: Array) -> Rise:
        values = conditional[self._tested]
        fit = marginal_fitter(self._likelihood)
        held = self._problem.holding(self._tested, values)
        rise = fit.run(held, conditional) + fit.log_volume(self._scales) - self._height
        columns, _ = self._whitened_columns(fit)
        sums, hidden_rise, shares = sums_for_tested(fit, columns, self._scales)
        return Rise(self._recentred(rise + hidden_rise, values), sums, shares, fit.scales() / self._scales)

    def _newton_step(self, x: Array) -> Array:
        """Of the tested parameters, as they float too. A bound or a corner balances the others' slopes."""
        slope = self._likelihood.deviance.slope()
        # A Gaussian channel can be so narrow that only all the slopes together mean anything.
        needs_all = self._likelihood.cells.is_linear or not self._likelihood.bins.any_poisson
        is_smooth = needs_all & (self._problem.lower < x) & (x < self._problem.upper)
        is_smooth[self._tested] = True
        return np.asarray(self._columns() @ np.where(is_smooth, slope, 0))

    def _reached_share(self, x: Array, peak: Array) -> float:
        """Of the Newton step's change of the yields. The vertex of a parabola stops it, as a bound does."""
        deviance, moved = self._likelihood.deviance, x.copy()
        moved[self._tested] = peak
        tangent = deviance.effect(moved - x)
        with np.errstate(all="ignore"):
            change = deviance.whitened(deviance.expected(moved) - deviance.expected(x))
            return float(np.clip(np.nan_to_num(change @ tangent / (tangent @ tangent)), 0, 1))

    def _recentred(self, rise: float, values: Array) -> float:
        """u², for a value u σ from the centre. Towards a peak d σ away, −2 ln L rises by u² − 2du."""
        displacement = self._whitener @ (values - self._centre)
        distance = math.sqrt(displacement @ displacement)
        offset = float(self._offset @ displacement) / (distance or 1)
        # The distance by the curvature is right near the centre, and that by the rise is right far out.
        distance = min(distance, max(offset + math.sqrt(max(rise + offset**2, 0)), 0))
        return max(rise + 2 * offset * distance, 0)

    def _whitened_columns(self, fit: MarginalFit) -> tuple[Array, Array]:
        """The covariance's columns for mixtures of the tested parameters with unit variance; and those."""
        fit.use_information(self._tested, at_profiled_scales=False)
        columns = self._columns()
        if len(columns) == 1:
            whitener = np.abs(columns[:, self._tested]) ** -0.5
        else:
            variances, directions = np.linalg.eigh(columns[:, self._tested])
            whitener = (directions / np.sqrt(np.abs(variances))).T
        return whitener @ columns, whitener

    def _columns(self) -> Array:
        units = unit_vectors(self._likelihood.size, self._tested).T.copy()
        return np.array([self._likelihood.deviance.solve(unit) for unit in units])
