"""The best fit and its uncertainties."""

from typing import Any

from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.setup import set_up
from pyhf_gvm.results.estimates import FitResult
from pyhf_gvm.results.result import reported


def fit(
    data: Any,
    model: Any,
    init_pars: Any = None,
    par_bounds: Any = None,
    fixed_params: Any = None,
    **options: Any,
) -> FitResult:
    """Find the global minimum of the likelihood, or raise `FitError`.

    The uncertainties are symmetric: from the curvature, or from the profile likelihood at a bound and along
    a flat direction. Where the inputs disagree, use `interval`.
    """
    fitter, calibration, _ = set_up(data, model, init_pars, par_bounds, fixed_params, **options)
    model = fitter.model
    problem = fitter.problem
    best = fitter.best()
    result = FitResult(
        labels=list(model.labels),
        bestfit=best.x.copy(),
        twice_nll=best.deviance + fitter.likelihood.saturated(problem.data),
        poi=model.poi_name,
        fixed=problem.fixed,
        at_bound=fitter.at_bound(best),
        at_zero_yield=tuple([model.bin_labels[index] for index in fitter.at_zero_yield(best)]),
        converged=True,
        iterations=best.iterations,
        optimizer=fitter.optimizer,
        bartlett=calibration.recipe,
        details=FitDetails(fitter, best, calibration),
        doubts=doubts.of_fits(fitter, best) + doubts.of_rivals(fitter, best) + doubts.of_mask(fitter),
    )
    return reported(result)
