"""The default recipe: p-values from the marginal likelihood, around the profile likelihood's best fit.

Where a term has many parameters, the profile likelihood can shrink its scale to nearly nothing, and no simple
law describes its ratio. The marginal likelihood does not, and its ratio is nearly Student's.
"""

import numpy as np

from pyhf_gvm._compiled import Functions, sums_for_each
from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.calibration.first_order import CONDITIONAL
from pyhf_gvm.calibration.fit_distribution import MarginalDeviance
from pyhf_gvm.calibration.interface import Calibrated, Calibration, RatioCalibration
from pyhf_gvm.calibration.marginal_ratio import MarginalRatio, marginal_fitter
from pyhf_gvm.calibration.ratio_distribution import RatioDistribution
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum, Problem


class Adjusted(Calibration):
    knows_tails = True

    def of_ratios(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, best: Array
    ) -> RatioCalibration:
        return MarginalRatio(likelihood, problem, tested, best)

    def of_fit(self, likelihood: Likelihood, problem: Problem, best: Minimum, ndof: int) -> Calibrated:
        chi_square = marginal_deviance(likelihood, problem, best.x, ndof).as_chi_square()
        has_factor = best.deviance > 0 and chi_square > 0
        return Calibrated(chi_square, best.deviance / chi_square if has_factor else 1.0)

    def centre(self, likelihood: Likelihood, problem: Problem, best: Array) -> Array:
        fit = marginal_fitter(likelihood)
        fit.run(problem, best)
        return np.asarray(fit.point())

    def each_function(
        self,
        likelihood: Likelihood,
        problem: Problem,
        best: Array,
        functions: Functions,
        offsets: Array | None = None,
    ) -> Array:
        """One marginal fit serves them all."""
        fit = marginal_fitter(likelihood)
        fit.run(problem, best)
        sums, variances = sums_for_each(fit, functions)
        distribution = RatioDistribution.of(sums.T, 1)
        # Holding a function would give the scales one more degree of freedom.
        marginal = variances * (1 - 1 / distribution.freedom)
        fit.use_information((), at_profiled_scales=True)
        profile = likelihood.deviance.variances_of(functions)
        mean_square = marginal + (functions.at(fit.point() - best) if offsets is None else offsets) ** 2
        widening = np.divide(mean_square, profile, out=np.ones(len(profile)), where=profile > 0)
        return np.asarray(widening * distribution.mean())

    def largest_factor(self, likelihood: Likelihood, problem: Problem) -> float:
        """The bound at first order, with room for the higher ones."""
        return CONDITIONAL.largest_factor(likelihood, problem) * (1 + 2 * float(problem.data.k.max()))


def marginal_deviance(likelihood: Likelihood, problem: Problem, best: Array, ndof: int) -> MarginalDeviance:
    fit = marginal_fitter(likelihood)
    deviance = fit.run(problem, best)
    log_scales = np.log(fit.scales() / problem.data.estimates)
    return MarginalDeviance.of(deviance, ndof, problem.data.k, log_scales, *fit.measured())
