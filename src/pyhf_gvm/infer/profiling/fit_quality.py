"""The goodness of fit: the best fit against the saturated model."""

import numpy as np

from pyhf_gvm.calibration.distributions import chi_square_tail
from pyhf_gvm.calibration.recipes import Correction, Factor
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.likelihood.curvature import undetermined
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.hypotheses import ChiSquareTest


def degrees_of_freedom(fitter: Fitter, best: Minimum) -> int:
    """Bins that can hold anything, less the free directions that move them. A constraint pays for its own."""
    likelihood, problem = fitter.likelihood, fitter.problem
    live = ~likelihood.bins.is_poisson | (problem.data.counts > 0)
    if not live.all():
        live |= np.abs(fitter.model.expected(np.where(fitter.start == 0, 0.1, fitter.start))) > 1e-20
    free = ~problem.fixed & (likelihood.constraints.widths == 0)
    idle = undetermined(likelihood, problem, best.x)[1] if best.may_be_flat else 0
    return max(int(live.sum() - free.sum()) + idle, 0)


def fit_statistic(fitter: Fitter, best: Minimum, correction: Correction, ndof: int) -> tuple[float, Factor]:
    """q*, and the factor that q was divided by."""
    factor = correction.fit(fitter.likelihood, fitter.problem, best.x, ndof)
    return max(best.deviance, 0) / factor.value, factor


def fit_test(fitter: Fitter, best: Minimum, correction: Correction) -> ChiSquareTest:
    ndof = degrees_of_freedom(fitter, best)
    statistic, factor = fit_statistic(fitter, best, correction, ndof)
    p_value, raw = chi_square_tail(statistic, ndof), max(best.deviance, 0)
    found = doubts.of_fits(fitter, best) + doubts.of_fit_test(fitter, best.x, ndof)
    return ChiSquareTest(statistic, ndof, p_value, raw, correction.recipe, *factor, doubts=found)
