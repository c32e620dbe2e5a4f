"""How far a fit moves with each systematic, beyond what the covariance says. These estimates need no fit."""

import numpy as np

from pyhf_gvm._compiled import Valleys
from pyhf_gvm.arrays import Array
from pyhf_gvm.infer.profiling.fitter import Fitter

_TINY_STEP = 1e-4


def curved_responses(fitter: Fitter, x: Array, column: Array, steps: Array) -> Array:
    """(up and down, parameters): the non-linear part of one parameter's shift, as each other moves a step.

    `column` is that parameter's column of the covariance, at the best fit x.
    """
    likelihood, deviance = fitter.likelihood, fitter.likelihood.deviance
    if likelihood.cells.is_linear:
        return np.zeros((2, len(x)))
    yields = deviance.expected(x)
    deviance.at(x, fitter.problem.data)
    deviance.slope()
    # A rise of the yields by Δ lowers the parameter by leverage · Δ.
    leverage = deviance.effect(column) / likelihood.bins.variances(yields)
    lengths = (1, -1, _TINY_STEP)
    rises = np.array([likelihood.tool(Valleys).responses(leverage, x + each * steps) for each in lengths])
    # That covers the interpolated modifiers alone.
    for index in likelihood.constraints.among(likelihood.cells.formula_parameters):
        step = np.where(np.arange(len(x)) == index, steps, 0)
        changes = [deviance.whitened(deviance.expected(x + each * step) - yields) for each in lengths]
        rises[:, index] = np.nan_to_num(changes @ leverage)
    up, down, tangent = rises
    return -np.array([up - tangent / _TINY_STEP, down + tangent / _TINY_STEP])
