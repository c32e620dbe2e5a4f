"""What another ε would do to each term in turn, in the model linearised at one fit. Compiled."""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import freed_share, profiled_scale, scale_penalty, stretched_pull
    from pyhf_gvm.likelihood.densities import LEAST_YIELD
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.memory import INFINITY, Index, as_flags, as_vector


def try_each_term(deviance: Deviance, held: Any, k: float, estimates: Any, watched: Index) -> tuple[Any, Any]:
    """The change of the deviance, and of one parameter, if a term alone had this k = 2ε² and its v of these.

    It is for the fit at which the evaluator was last put.
    """
    constraints = deviance.constraints
    rises, shifts = np.zeros(constraints.terms), np.zeros(constraints.terms)
    tried = as_vector(estimates, constraints.terms)
    deviance.differentiate()
    deviance.factorise_fisher(constraints.scales, as_flags(held, deviance.size), LEAST_YIELD)
    deviance.information.invert_unbundled()
    column = deviance.information.column(watched)
    for g in range(constraints.terms):
        scale = constraints.scales[g]
        squared = constraints.pull_squared[g]
        estimate = tried[g]
        size = constraints.term_size[g]
        measured = deviance.measured_share(g)
        lowest = INFINITY
        leverage = 0.0
        for m in range(constraints.first_member[g], constraints.first_member[g + 1]):
            leverage += column[constraints.members[m]] * constraints.weighted[constraints.members[m]] / scale
        # From the present scale, and from a far larger one, which may lead to another minimum.
        for ratio in (1.0, 1e4):
            for _ in range(30):
                stretch = stretched_pull(ratio, measured)
                ratio = profiled_scale(squared * stretch * stretch, estimate, k, size) / scale
            share = freed_share(ratio, measured)
            rise = scale_penalty(ratio * scale, estimate, k, size) - share * squared / scale
            if rise < lowest:
                lowest = rise
                shifts[g] = share * leverage
        # A term without ε has k near 0, where this is rounding noise over k.
        rises[g] = lowest - (
            scale_penalty(scale, constraints.estimates[g], constraints.k[g], size)
            if constraints.k[g] > 1e-12
            else 0
        )
    return rises, shifts
