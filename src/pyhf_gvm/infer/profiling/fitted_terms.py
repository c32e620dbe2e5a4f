"""What one fit makes of each error on an error."""

import math

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.calibration.marginal_ratio import marginal_scales
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.likelihood.problem import NO_K, Problem
from pyhf_gvm.results.estimates import Strain, TermFit

_LISTED = 5


def fitted_terms(fitter: Fitter, problem: Problem, x: Array) -> tuple[TermFit, ...]:
    """x is the fit of this problem."""
    found = []
    scales = _scales(fitter, problem, x).tolist()
    for term, (squared, scale, unbiased) in zip(fitter.likelihood.terms.terms, scales, strict=True):
        names = tuple(fitter.model.labels[index] for index in term.indices.tolist())
        found.append(TermFit(term.name, term.epsilon, len(names), squared, scale, unbiased, names))
    return tuple(found)


def strains(fitter: Fitter, tested: Indices, x: Array, among: Indices | None = None) -> tuple[Strain, ...]:
    """The terms that are stretched most, in a fit that held the `tested` parameters."""
    likelihood, data = fitter.likelihood, fitter.problem.data
    if not len(among := np.flatnonzero(data.k > NO_K) if among is None else among):
        return ()
    squares, _, scales = _scales(fitter, fitter.problem.holding(tested, x[tested]), x).T
    found = []
    for g in among[np.argsort(-scales[among], kind="stable")][:_LISTED].tolist():
        term = likelihood.terms.terms[g]
        sign = (x - data.auxiliary)[term.indices[0]] if len(term.indices) == 1 else 1
        found.append(Strain(term.name, math.copysign(math.sqrt(squares[g]), sign), math.sqrt(scales[g])))
    return tuple(found)


def _scales(fitter: Fitter, problem: Problem, x: Array) -> Array:
    """A row for each term: Q, ŝ, and the scale of the marginal likelihood."""
    fitter.likelihood.deviance.at(x, problem.data)
    return np.column_stack(
        [*fitter.likelihood.deviance.terms(), marginal_scales(fitter.likelihood, problem, x)]
    )
