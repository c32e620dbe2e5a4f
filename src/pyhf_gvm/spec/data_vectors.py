"""A model's whole data vector: the bins, pyhf's auxiliary data, and each term's v."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyhf_gvm._compiled import EMPTY
from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.asimov import asimov_data
from pyhf_gvm.errors import InputError
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.search.minimum import local_minimum
from pyhf_gvm.spec.binning import bin_labels
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.problems import pose
from pyhf_gvm.spec.structure import is_asimov, observations_in

_EXACT = 1e-10
"""In −2 ln L. Real data with one degree of freedom fit this well once in 100,000 times."""


class ModelAndData(NamedTuple):
    model: CompiledModel
    data: Array


def data_of(workspace: Json, model: CompiledModel) -> Array:
    return under_terms(model.data(observations_in(workspace)), model, is_asimov=is_asimov(workspace))


def under_terms(data: Array, model: CompiledModel, *, is_asimov: bool) -> Array:
    """The same measurements, for a model that differs from theirs only in its terms."""
    measured = sum(model.channel_sizes.values()) + len(model.likelihood.constraints.constrained)
    vector = np.concatenate([data[:measured], np.ones(model.likelihood.terms.count)])
    return _with_asimov_estimates(model, vector) if is_asimov else vector


def are_asimov(data: ArrayLike, model: CompiledModel) -> bool:
    """Whether data lack scatter. Their v then depends on ε, so whatever changes an ε must ask.

    The numbers themselves tell, so that the answer survives a copy or a file.
    """
    likelihood = model.likelihood
    problem, start = pose(model, data)
    counts, _, estimates, _ = problem.data
    if likelihood.terms.count:
        expected = under_terms(np.asarray(data), model, is_asimov=True)[-len(estimates) :]
        if not np.allclose(estimates, expected, rtol=1e-3):
            return False
        if not np.allclose(expected, 1, rtol=1e-2):
            return True
    counts = counts[likelihood.bins.is_poisson]
    # Either alone is no proof: a blind workspace's model can be given real data, and those can be weighted.
    signs = [is_asimov(model.spec), bool((np.abs(counts - counts.round()) > EMPTY).any())]
    could_scatter = likelihood.bins.count > int(np.count_nonzero(likelihood.constraints.widths == 0))
    return all(signs) or ((any(signs) or could_scatter) and _fits_exactly(model, problem, start))


def _fits_exactly(model: CompiledModel, problem: Problem, start: Array) -> bool:
    """With every parameter floating, as the data may have been made before one was fixed."""
    floating = Problem(problem.data, model.lower, model.upper, _EXACT / 100)
    counts = problem.data.counts[model.likelihood.bins.is_poisson]
    return _truth(model, floating, start).deviance < _EXACT + 2 * counts[counts < EMPTY].sum()


def _truth(model: CompiledModel, problem: Problem, start: Array) -> Minimum:
    """The parameters that Asimov data were made from."""
    start = model.likelihood.constraints.preferred(problem.data.auxiliary, start)
    return local_minimum(model.likelihood, problem.without_epsilon(), problem.clip(start))


def expected_data(model: CompiledModel, x: Array) -> Array:
    """The Asimov data of these parameters, in masked bins too."""
    likelihood, constraints = model.unmasked, model.likelihood.constraints
    counts = likelihood.deviance.expected(x)
    if (is_negative := likelihood.bins.is_poisson & (counts < -1e-9)).any():
        name = bin_labels(model.channel_sizes)[is_negative.argmax()]
        raise InputError(f'bin "{name}" would expect {counts[is_negative][0]:g} events, which is no count.')
    counts[likelihood.bins.is_poisson & (counts < 1e-20)] = 0
    auxiliary = constraints.expected(x)[constraints.constrained]
    return _with_asimov_estimates(
        model, np.concatenate([counts, auxiliary, np.ones(likelihood.terms.count)]), x
    )


def _with_asimov_estimates(model: CompiledModel, vector: Array, truth: Array | None = None) -> Array:
    """The `truth` is what the data were made from. Without it, the fit finds it again."""
    if count := model.likelihood.terms.count:
        problem, start = pose(model, vector)
        truth = _truth(model, problem, start).x if truth is None else truth
        vector[-count:] = asimov_data(model.likelihood, problem, truth).estimates
    return vector
