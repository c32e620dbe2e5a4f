"""The default recipe: p-values from the marginal likelihood, around the profile likelihood's best fit.

Where a term has many parameters, the profile likelihood can shrink its scale to nearly nothing, and no simple
law describes its ratio. The marginal likelihood does not, and its ratio is nearly Student's.
"""

import math

import numpy as np

from pyhf_gvm._compiled import Deviance, MarginalFit, sums_for_each, sums_for_tested
from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.calibration.first_order import CONDITIONAL
from pyhf_gvm.calibration.fit_distribution import fit_as_chi_square
from pyhf_gvm.calibration.interface import Calibrated, Calibration, RatioCalibration
from pyhf_gvm.calibration.ratio_distribution import RatioDistribution
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.minimize.newton_settings import NewtonSettings

_CENTRE = 0.004
"""In χ². Nearer to the best fit, a ratio over its χ² is rounding noise, and gives way to the mean ratio."""


def _marginal_fit(deviance: Deviance) -> MarginalFit:
    return MarginalFit(deviance, NewtonSettings())


def marginal_scales(likelihood: Likelihood, problem: Problem, x: Array) -> Array:
    """For x, the profile fit of this problem."""
    if not likelihood.terms.count:
        return np.zeros(0)
    fit = likelihood.tool(_marginal_fit)
    fit.run(problem, x)
    return np.asarray(fit.scales())


class Adjusted(Calibration):
    def of_ratios(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, best: Array
    ) -> RatioCalibration:
        return _MarginalRatio(likelihood, problem, tested, best)

    def of_fit(self, likelihood: Likelihood, problem: Problem, best: Minimum, ndof: int) -> Calibrated:
        fit = likelihood.tool(_marginal_fit)
        deviance, data = fit.run(problem, best.x), problem.data
        log_scales = np.log(fit.scales() / data.estimates)
        chi_square = fit_as_chi_square(deviance, ndof, data.k, log_scales, *fit.measured())
        return Calibrated(chi_square, best.deviance / chi_square if min(best.deviance, chi_square) > 0 else 1.0)

    def each_parameter(self, likelihood: Likelihood, problem: Problem, best: Array) -> Array:
        """One marginal fit serves them all."""
        fit = likelihood.tool(_marginal_fit)
        fit.run(problem, best)
        distribution = RatioDistribution.of(sums_for_each(fit).T, 1)
        # Holding a parameter would give the scales one more degree of freedom.
        marginal = likelihood.deviance.variances() * (1 - 1 / distribution.freedom)
        fit.use_information(problem.fixed, True)
        profile = likelihood.deviance.variances()
        mean_square = marginal + (fit.point() - best) ** 2
        widening = np.divide(mean_square, profile, out=np.ones(len(best)), where=profile > 0)
        return np.asarray(widening * distribution.mean())

    def largest_factor(self, likelihood: Likelihood, problem: Problem) -> float:
        """The bound at first order, with room for the higher ones."""
        return CONDITIONAL.largest_factor(likelihood, problem) * (1 + 2 * float(problem.data.k.max()))


class _MarginalRatio:
    """The two likelihoods peak d σ apart. Results stay centred on the profile's peak, and widen by √(1 + d²)."""

    def __init__(self, likelihood: Likelihood, problem: Problem, tested: Indices, best: Array) -> None:
        self._likelihood, self._problem, self._tested = likelihood, problem, tested
        self._centre, count = best[tested], len(tested)
        fit, self._height, held = self._fit_at(best)
        columns, self._whitener = self._whitened_columns(fit, held)
        # One Newton step, in which the tested parameters float too.
        step = likelihood.deviance.solve(likelihood.deviance.slope())[tested]
        peak = (self._centre - step).clip(problem.lower[tested], problem.upper[tested])
        self._offset = self._whitener @ (peak - self._centre)
        self._widening = 1 + float(self._offset @ self._offset) / count
        distribution = RatioDistribution.of(sums_for_tested(fit, columns).tolist(), count)
        fit.use_information(held, True)
        profile_variance = np.vdot(self._whitener @ self._columns()[:, tested], self._whitener) / count
        self._mean = float(distribution.mean() * self._widening / profile_variance)

    def __call__(self, conditional: Array, ratio: float) -> Calibrated:
        if ratio == 0:
            return Calibrated(0.0, self._mean)
        fit, height, held = self._fit_at(conditional)
        sums = sums_for_tested(fit, self._whitened_columns(fit, held)[0])
        distribution = RatioDistribution.of(sums.tolist(), len(self._tested))
        recentred = self._recentred(height - self._height, conditional[self._tested])
        chi_square = distribution.as_chi_square(recentred / self._widening)
        factor = (ratio + _CENTRE * self._mean) / (chi_square + _CENTRE)
        return Calibrated(ratio / factor, factor)

    def _recentred(self, rise: float, values: Array) -> float:
        """u², for a value u σ from the centre. Towards a peak d σ away, −2 ln L rises by u² − 2du."""
        displacement = self._whitener @ (values - self._centre)
        distance = math.sqrt(displacement @ displacement)
        offset = float(self._offset @ displacement) / (distance or 1)
        # The distance by the curvature is right near the centre, and that by the rise is right far out.
        distance = min(distance, max(offset + math.sqrt(max(rise + offset**2, 0)), 0))
        return max(rise + 2 * offset * distance, 0)

    def _fit_at(self, x: Array) -> tuple[MarginalFit, float, Mask]:
        """The marginal fit from this profile fit; its −2 ln L; and what stays held if the tested ones float."""
        problem, fit = (
            self._problem.holding(self._tested, x[self._tested]),
            self._likelihood.tool(_marginal_fit),
        )
        height = fit.run(problem, x) + fit.log_volume(problem.fixed)
        reached = fit.point()
        held = (reached <= problem.lower) | (reached >= problem.upper)
        held[self._tested] = False
        return fit, height, held

    def _whitened_columns(self, fit: MarginalFit, held: Mask) -> tuple[Array, Array]:
        """The covariance's columns for combinations of the tested parameters with unit variance; and those."""
        fit.use_information(held, False)
        columns = self._columns()
        if len(columns) == 1:
            whitener = np.abs(columns[:, self._tested]) ** -0.5
        else:
            variances, directions = np.linalg.eigh(columns[:, self._tested])
            whitener = (directions / np.sqrt(np.abs(variances))).T
        return whitener @ columns, whitener

    def _columns(self) -> Array:
        units = np.zeros((len(self._tested), self._likelihood.size))
        units[range(len(units)), self._tested] = 1
        return np.array([self._likelihood.deviance.solve(unit) for unit in units])
