"""The best fit and its uncertainties."""

from typing import Any

import numpy as np

from pyhf_gvm.infer import doubts
from pyhf_gvm.infer.fitter import Fitter
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.infer.uncertainties import Uncertainties
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.estimates import FitResult, TermFit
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
    fitter, correction, _ = set_up(data, model, init_pars, par_bounds, fixed_params, **options)
    best, rivals = fitter.best_with_rivals(np.array([doubts.RIVAL_MARGIN]))
    found = doubts.of_fits(fitter, best.x[0]) + doubts.of_rivals(fitter, best, rivals)
    return reported(describe(Uncertainties(fitter, best, correction), correction.recipe, found))


def describe(errors: Uncertainties, recipe: str, found: list[str]) -> FitResult:
    """The result that users see, with these doubts."""
    fitter, best = errors.fitter, errors.best
    model, likelihood, problem = fitter.model, fitter.likelihood, fitter.problem
    constraints, data = likelihood.constraints, problem.data
    return FitResult(
        labels=list(model.labels),
        bestfit=best.x[0].copy(),
        twice_nll=float(best.deviance[0]) + likelihood.saturated(data),
        poi=model.poi_name,
        fixed=problem.fixed[0],
        prefit=constraints.preferred(data.auxiliary[0], model.init),
        prefit_width=constraints.widths.copy(),
        terms=term_fits(fitter, best.x),
        at_bound=fitter.at_bound(problem, best.x[0]),
        at_zero_yield=tuple(model.bin_labels[i] for i in fitter.at_zero_yield(best.x[0]).nonzero()[0]),
        converged=True,
        iterations=int(best.iterations[0]),
        optimizer=fitter.optimizer,
        bartlett=recipe,
        errors=errors,
        doubts=found,
    )


def term_fits(fitter: Fitter, x: Array) -> tuple[TermFit, ...]:
    terms, labels = fitter.likelihood.terms.terms, fitter.model.labels
    if not terms:
        return ()
    pulls = fitter.likelihood.constraints.pulls(x, fitter.problem.data)
    return tuple(
        TermFit(
            t.name, t.epsilon, len(t.indices), squared, scale, tuple(labels[i] for i in t.indices.tolist())
        )
        for t, squared, scale in zip(terms, pulls.squared[0].tolist(), pulls.scales[0].tolist(), strict=True)
    )
