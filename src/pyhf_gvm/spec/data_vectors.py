"""A model's whole data vector: the bins, pyhf's auxiliary data, and each term's v."""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.asimov import asimov_data
from pyhf_gvm.errors import InputError
from pyhf_gvm.search.minimum import local_minimum
from pyhf_gvm.spec.binning import bin_labels
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.problems import pose
from pyhf_gvm.spec.structure import is_asimov, observations_in


class AsimovData(list[float]):
    """Data without scatter. Their v depends on ε, so whatever changes an ε must know them for that."""


Data = Array | AsimovData


class ModelAndData(NamedTuple):
    model: CompiledModel
    data: Data


def data_of(workspace: Json, model: CompiledModel) -> Data:
    vector = model.data(observations_in(workspace))
    return _with_asimov_estimates(model, vector) if is_asimov(workspace) else vector


def under_terms(data: Data, model: CompiledModel) -> Data:
    """The same measurements, for a model that differs from theirs only in its terms."""
    measured = sum(model.channel_sizes.values()) + len(model.likelihood.constraints.constrained)
    vector = np.concatenate([data[:measured], np.ones(model.likelihood.terms.count)])
    return _with_asimov_estimates(model, vector) if isinstance(data, AsimovData) else vector


def expected_data(model: CompiledModel, x: Array) -> AsimovData:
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


def _with_asimov_estimates(model: CompiledModel, vector: Array, truth: Array | None = None) -> AsimovData:
    """The `truth` is what the data were made from. Without it, the fit finds it again."""
    likelihood = model.likelihood
    if count := likelihood.terms.count:
        problem, start = pose(model, vector)
        if truth is None:
            start = likelihood.constraints.preferred(problem.data.auxiliary, start)
            truth = local_minimum(likelihood, problem.without_epsilon(), problem.clip(start)).x
        vector[-count:] = asimov_data(likelihood, problem, truth).estimates
    return AsimovData(vector.tolist())
