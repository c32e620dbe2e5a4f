"""Asimov data: what a model expects, without any scatter."""

import numpy as np

from pyhf_gvm._compiled import Bartlett
from pyhf_gvm.arrays import Array
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Dataset, Problem


def asimov_data(likelihood: Likelihood, problem: Problem, x: Array) -> Dataset:
    """The expected data at a point, with the v that stands in for the missing scatter."""
    k = problem.data.k
    counts = likelihood.deviance.expected(x)
    counts[likelihood.bins.is_poisson & (counts < 1e-20)] = 0
    data = Dataset(counts, likelihood.constraints.expected(x), np.ones(len(k)), k)
    if not likelihood.terms.count:
        return data
    expansion = likelihood.tool(Bartlett)
    expansion.expand_at(x, data)
    return data._replace(estimates=expansion.asimov_estimates(problem.fixed))
