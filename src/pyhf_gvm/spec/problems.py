"""From pyhf's fit arguments to a checked minimisation problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.likelihood.problem import Problem
from pyhf_gvm.spec.compiled import CompiledModel


def pose(
    model: CompiledModel, data: Any, init_pars: Any = None, par_bounds: Any = None, fixed_params: Any = None
) -> tuple[Problem, Array]:
    """The problem, and its starting point."""
    start, lower, upper = model.init, model.lower, model.upper
    if init_pars is not None:
        start = _numbers("init_pars", init_pars, start.shape)
    fixed = model.fixed if fixed_params is None else _numbers("fixed_params", fixed_params, start.shape) != 0
    if par_bounds is not None:
        bounds = _numbers("par_bounds", par_bounds, (len(start), 2))
        is_open = np.equal(np.array(par_bounds, dtype=object), np.array(None))
        lower, upper = np.where(is_open, [-np.inf, np.inf], bounds).T.copy()
    for wrong, cause in (
        (~np.isfinite(start), "a starting value that is not finite"),
        (np.isnan(lower) | np.isnan(upper), "a bound that is NaN. For no bound, give None"),
        (lower > upper, "reversed bounds"),
    ):
        if np.count_nonzero(wrong):
            raise InputError(f'parameter "{model.labels[wrong.argmax()]}" has {cause}.')
    lower, upper = np.where(fixed, start, lower), np.where(fixed, start, upper)
    # Tension leaves a combination's minimum very flat, and so does the vertex of a parabola.
    tolerance = 1e-6 if model.likelihood.bins.any_poisson and not model.signal_path else 1e-9
    return Problem(model.likelihood.unpack(_checked_data(model, data)), lower, upper, tolerance), start


def _numbers(name: str, values: Sequence[Any], shape: tuple[int, ...]) -> Array:
    try:
        # A copy: a result reads its data again when asked for uncertainties.
        array = np.array(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name} must be numbers, of shape {shape}.") from None
    if array.shape != shape:
        hint = " Use workspace.data(model), which appends the auxiliary data." if name == "data" else ""
        raise InputError(f"{name} has shape {array.shape}, but the model needs {shape}.{hint}")
    return array


def _checked_data(model: CompiledModel, data: Any) -> Array:
    """Without the masked bins, so that nothing after this can depend on them."""
    likelihood = model.likelihood
    bins, constraints = likelihood.bins.count, likelihood.constraints
    all_bins = sum(model.channel_sizes.values())
    vector = _numbers("data", data, (all_bins + len(model.auxdata),))
    if not model.binning.is_whole:
        vector = np.concatenate([model.binning.counted(vector[:all_bins]), vector[all_bins:]])
    # The usual data have no negative entry at all.
    if vector.min() >= 0 and vector.max() < np.inf and vector[bins + len(constraints.constrained) :].all():
        return vector
    is_count = np.concatenate([likelihood.bins.is_poisson, constraints.factors[constraints.constrained] > 0])
    wrong = ~np.isfinite(vector)
    wrong[: len(is_count)] |= is_count & (vector[: len(is_count)] < 0)
    wrong[len(is_count) :] |= vector[len(is_count) :] <= 0
    if wrong.any():
        names = [
            *(f'bin "{label}"' for label in model.bin_labels),
            *(f'the auxiliary measurement of "{model.labels[i]}"' for i in constraints.constrained),
            *(f'v of term "{term.name}"' for term in likelihood.terms.terms),
        ]
        first = wrong.argmax()
        raise InputError(
            f"data: {names[first]} is {vector[first]}. "
            "Data must be finite, counts not negative, and v positive."
        )
    return vector
