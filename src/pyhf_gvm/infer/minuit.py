"""Minuit as the second optimizer, fed our gradient."""

import numpy as np

from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.problem import Minimum, Problem
from pyhf_gvm.numerics.terms import Array


def migrad(likelihood: Likelihood, problem: Problem, start: Array) -> Minimum:
    """The local minimum that Minuit reaches from each starting point."""
    found = [
        _migrad(likelihood, problem.select(slice(i, i + 1)), start[i : i + 1]) for i in range(len(start))
    ]
    return Minimum.at(*map(np.array, zip(*found, strict=True)))


def _migrad(likelihood: Likelihood, problem: Problem, start: Array) -> tuple[Array, float, bool]:
    from iminuit import Minuit

    def deviance(x: Array) -> float:
        return float(np.nan_to_num(likelihood.evaluate(x[None], problem.data).deviance[0], nan=1e300))

    def gradient(x: Array) -> Array:
        return 2 * likelihood.slope(likelihood.evaluate(x[None], problem.data)).gradient[0]

    with np.errstate(all="ignore"):
        point, fixed = likelihood.evaluate(problem.clip(start), problem.data), problem.fixed
        information = likelihood.fisher(
            point.x, point.yields, likelihood.slope(point).jacobian, point.pulls.scales, fixed
        )
        span = np.where(fixed, 1.0, problem.upper - problem.lower)[0]
        widths = np.fmin(np.sqrt(information.variances()[0]), span / 10)
        widths = np.where((widths > 0) & np.isfinite(widths), widths, 0.1)
        # Minuit maps a bounded parameter through a sine, whose gradient vanishes at the bounds.
        inside = np.clip(point.x[0], problem.lower[0] + 0.01 * widths, problem.upper[0] - 0.01 * widths)
        minuit = Minuit(deviance, np.where(fixed[0], point.x[0], inside), grad=gradient)
        minuit.errors, minuit.strategy, minuit.tol = widths, 0, 1e-3
        minuit.limits = list(zip(problem.lower[0], problem.upper[0], strict=True))
        minuit.migrad(ncall=100_000)
    x = np.array(minuit.values)
    return x, deviance(x), minuit.valid
