"""The best fit and its uncertainties."""

from __future__ import annotations

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.results.estimates import FitResult
from pyhf_gvm.results.result import reported


@with_shared_docs
def fit(
    data: Numbers,
    model: AnyModel,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    *,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> FitResult:
    """Find the maximum-likelihood values of all parameters, with their uncertainties.

    The fit descends to a minimum and then searches for lower ones, as errors on errors can give the
    likelihood several. The uncertainties are widened by the calibration that `bartlett` chooses. They come
    from the curvature, unless that misses a part of a free parameter's error: see `asymmetric_errors`. Where
    the inputs disagree, quote `interval` instead.

    Parameters
    ----------
    $data_and_model
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    FitResult
        The values, uncertainties and correlations, and what the fit makes of each error on an error.

    Raises
    ------
    $errors

    See Also
    --------
    interval : The confidence set of one parameter.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> result = gvm.infer.fit(data, model)
    >>> mu = result.labels.index("mu")
    >>> print(f"{result.bestfit[mu]:.2f} ± {result.uncertainty[mu]:.2f}")
    0.52 ± 0.51
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    fitter, calibration, _ = method.set_up(data, model, init_pars, par_bounds, fixed_params).about()
    compiled = fitter.model
    problem = fitter.problem
    best = fitter.best()
    result = FitResult(
        labels=list(compiled.labels),
        bestfit=best.x.copy(),
        twice_nll=best.deviance + fitter.likelihood.saturated(problem.data),
        poi=compiled.poi_name,
        fixed=problem.fixed,
        at_bound=fitter.at_bound(best),
        at_zero_yield=tuple([compiled.bin_labels[index] for index in fitter.at_zero_yield(best)]),
        converged=True,
        iterations=best.iterations,
        optimizer=fitter.optimizer,
        bartlett=calibration.recipe,
        details=FitDetails(fitter, best, calibration),
        doubts=doubts.of_fits(fitter, best) + doubts.of_rivals(fitter, best) + doubts.of_mask(fitter),
    )
    return reported(result)
