"""From a likelihood and a problem to a minimum."""

import numpy as np

from pyhf_gvm._compiled import Deviance, GlobalFit
from pyhf_gvm.arrays import Array
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.minimize.minuit import migrad
from pyhf_gvm.minimize.newton_settings import NewtonSettings
from pyhf_gvm.search.detours import after_detours
from pyhf_gvm.search.search_settings import SearchSettings


def default_search(deviance: Deviance) -> GlobalFit:
    return GlobalFit(deviance, NewtonSettings(), SearchSettings())


def global_minimum(likelihood: Likelihood, problem: Problem, start: Array, margin: float = 0.0) -> Minimum:
    """With the other minima that are within `margin` of it."""
    found = Minimum(*likelihood.tool(default_search).minimise(problem, start, margin, is_local=False))
    return after_detours(likelihood, problem, found, margin) if found.heavy_tails else found


def local_minimum(likelihood: Likelihood, problem: Problem, start: Array) -> Minimum:
    """The one that lies downhill of the start."""
    return Minimum(*likelihood.tool(default_search).minimise(problem, start, 0.0, is_local=True))


def next_local_minimum(likelihood: Likelihood, problem: Problem, start: Array) -> Minimum:
    """The same, straight after the fit of a nearly equal problem. In a large model it is much faster."""
    return Minimum(*likelihood.tool(default_search).refit(problem, start))


def by_minuit(likelihood: Likelihood, problem: Problem, start: Array) -> Minimum:
    """Minuit knows of no other minima, and stops a negative yield only softly, so this is only a start."""
    deviance = likelihood.deviance
    start = problem.clip(start)

    def value(x: Array) -> float:
        return deviance.at(np.array(x), problem.data)

    def gradient(x: Array) -> Array:
        value(x)
        return 2 * deviance.slope()

    value(start)
    deviance.use_fisher(problem.fixed)
    widths = np.sqrt(np.abs(deviance.variances()))
    x, is_valid = migrad(value, gradient, start, (problem.lower, problem.upper), widths)
    return Minimum(x, value(x), is_valid)
