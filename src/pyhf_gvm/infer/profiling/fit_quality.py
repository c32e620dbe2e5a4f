"""The goodness of fit: the best fit against the saturated model."""

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.distributions import chi_square_tail, two_sided_sigmas
from pyhf_gvm.calibration.interface import Calibrated, Calibration
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.likelihood.curvature import undetermined
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.spec.compiled import CompiledModel


def degrees_of_freedom(fitter: Fitter, best: Minimum) -> int:
    """Bins that can hold anything, less the free directions that move them. A constraint pays for its own."""
    likelihood, problem = fitter.likelihood, fitter.problem
    live = ~likelihood.bins.is_poisson | (problem.data.counts > 0)
    if not live.all():
        live |= np.abs(fitter.model.expected(np.where(fitter.start == 0, 0.1, fitter.start))) > 1e-20
    free = ~problem.fixed & (likelihood.constraints.widths == 0)
    idle = undetermined(likelihood, problem, best.x)[1] if best.may_be_flat else 0
    return max(int(live.sum() - free.sum()) + idle, 0)


def fit_statistic(fitter: Fitter, best: Minimum, calibration: Calibration, ndof: int) -> Calibrated:
    if not ndof:
        return Calibrated(max(best.deviance, 0))
    return calibration.of_fit(fitter.likelihood, fitter.problem, best, ndof)


def toy_fit_statistic(
    model: CompiledModel, calibration: Calibration, ndof: int, toy: Problem, truth: Array
) -> list[float]:
    fitter = Fitter(model, toy, truth)
    return [fit_statistic(fitter, fitter.best_of_toy(), calibration, ndof).chi_square]


def fit_test(fitter: Fitter, best: Minimum, calibration: Calibration) -> ChiSquareTest:
    ndof = degrees_of_freedom(fitter, best)
    found = doubts.of_fits(fitter, best) + doubts.of_fit_test(fitter, best.x, ndof)
    calibrated = fit_statistic(fitter, best, calibration, ndof)
    return chi_square_test(max(best.deviance, 0), calibrated, ndof, calibration.recipe, found)


def chi_square_test(
    raw: float, calibrated: Calibrated, ndof: int, recipe: str, found: list[str]
) -> ChiSquareTest:
    chi_square, factor, error, _ = calibrated
    p_value = chi_square_tail(chi_square, ndof)
    sigma = two_sided_sigmas(chi_square, ndof)
    return ChiSquareTest(chi_square, ndof, p_value, sigma, raw, recipe, factor, error, doubts=found)
