"""Which bounds hold. One that nobody wrote is no part of the model, but a factor stays positive."""

from itertools import chain

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.spec.parameters import Parameters

NO_BOUND = 1e30
"""JSON has no infinity, so this stands for it, as in RooFit."""


def model_bounds(parameters: Parameters) -> Array:
    """(parameters, 2): the bounds of every fit, unless the caller gives others."""
    return _without_defaults(parameters, np.arange(len(parameters.labels)))


def suggested_bounds(parameters: Parameters, with_epsilon: Indices) -> Array:
    """What `model.config` offers pyhf's own inference, whose limit search needs finite bounds.

    Heavy tails make large pulls cheap, so even there a parameter with ε has no default bound.
    """
    return _without_defaults(parameters, with_epsilon)


def _without_defaults(parameters: Parameters, among: Indices) -> Array:
    sets = parameters.sets.values()
    ends = chain.from_iterable(chain.from_iterable(each.bounds for each in sets))
    bounds = np.fromiter(ends, float).reshape(-1, 2)
    bounds[np.abs(bounds) >= NO_BOUND] *= np.inf
    is_default = np.array([not owner.has_user_bounds for owner in parameters.owners], dtype=bool)
    lifted = among[is_default[among]]
    bounds[lifted, 1] = np.inf
    bounds[lifted[bounds[lifted, 0] < 0], 0] = -np.inf
    return bounds
