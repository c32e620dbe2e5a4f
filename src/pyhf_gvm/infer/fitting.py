"""The best fit and its uncertainties."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.fitter import Fitter
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.numerics.covariance import Covariance
from pyhf_gvm.numerics.problem import Minimum
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.estimates import FitResult, TermFit


def fit(
    data: Any,
    model: Any,
    init_pars: Any = None,
    par_bounds: Any = None,
    fixed_params: Any = None,
    **options: Any,
) -> FitResult:
    """Find the global minimum of the likelihood, or raise `FitError`.

    The uncertainties are symmetric, from the curvature. For a parameter at a bound, or where the
    inputs disagree, use `interval`.
    """
    fitter, correction, _ = set_up(data, model, init_pars, par_bounds, fixed_params, **options)
    return describe(fitter, fitter.best(), correction)


def describe(fitter: Fitter, best: Minimum, correction: Correction) -> FitResult:
    """The result that users see, for a batch of one."""
    model, likelihood, problem = fitter.model, fitter.likelihood, fitter.problem
    constraints, data = likelihood.constraints, problem.data
    errors = _Errors(fitter, best.x, correction.analytic)
    if correction.toys is not None:
        # Now, while the executor is alive: a result must pickle, and an executor doesn't.
        errors = _Errors(
            fitter, best.x, correction.analytic, _Errors(fitter, best.x, correction).bartlett_factor()
        )
    return FitResult(
        labels=list(model.labels),
        bestfit=best.x[0].copy(),
        twice_nll=float(best.deviance[0]) + likelihood.saturated(data),
        poi=model.poi_name,
        fixed=problem.fixed[0],
        prefit=constraints.preferred(data.auxiliary[0], model.init),
        prefit_width=constraints.widths.copy(),
        terms=_term_fits(fitter, best.x),
        at_bound=fitter.at_bound(problem, best.x[0]),
        at_zero_yield=_at_zero_yield(fitter, best.x[0]) if best.walled[0] else (),
        converged=True,
        iterations=int(best.iterations[0]),
        optimizer=fitter.optimizer,
        bartlett=correction.recipe,
        errors=errors,
    )


def _term_fits(fitter: Fitter, x: Array) -> tuple[TermFit, ...]:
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


def _at_zero_yield(fitter: Fitter, x: Array) -> tuple[str, ...]:
    """A bin that never had a yield doesn't count."""
    model, problem = fitter.model, fitter.problem
    at_zero = fitter.likelihood.bins.empty(problem.data.counts[0])
    at_zero &= (model.expected(x) < problem.tolerance) & (model.expected(model.init) > problem.tolerance)
    return tuple(model.bin_labels[i] for i in at_zero.nonzero()[0])


@dataclass(frozen=True)
class _Errors:
    fitter: Fitter
    x: Array
    correction: Correction
    toy_factor: float | None = None

    def uncertainty(self) -> Array:
        factors = self.correction.each_parameter(self.fitter.likelihood, self.fitter.problem, self.x)
        if self._poi is not None:
            factors[self._poi] = self.bartlett_factor()
        return np.sqrt(self._covariance.variances() * factors)

    def correlation(self) -> Array:
        return self._covariance.correlation()

    def bartlett_factor(self) -> float:
        if self.toy_factor is not None or self._poi is None:
            return self.toy_factor or 1.0
        factor = self.correction.ratio(
            self.fitter.likelihood, self.fitter.problem, np.array([self._poi]), self.x, self.x
        )
        return float(factor.value[0])

    @property
    def _poi(self) -> int | None:
        model, problem = self.fitter.model, self.fitter.problem
        if model.poi_name is None:
            return None
        index = model.parameters.index(model.poi_name)
        return index if problem.lower[0, index] < problem.upper[0, index] else None

    @cached_property
    def _covariance(self) -> Covariance:
        return Covariance(self.fitter.likelihood, self.fitter.problem, self.x)
