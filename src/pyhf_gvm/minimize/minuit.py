"""Minuit, as a second opinion on an objective."""

from collections.abc import Callable

import numpy as np

from pyhf_gvm.arrays import Array


def migrad(
    deviance: Callable[[Array], float],
    gradient: Callable[[Array], Array],
    start: Array,
    bounds: tuple[Array, Array],
    widths: Array,
) -> tuple[Array, bool]:
    """The local minimum that Minuit reaches, and whether it calls that valid. `widths` are rough errors."""
    from iminuit import Minuit

    lower, upper = bounds
    widths = np.fmin(widths, np.where(lower == upper, 1.0, upper - lower) / 10)
    widths = np.where((widths > 0) & np.isfinite(widths), widths, 0.1)
    # Minuit maps a bounded parameter through a sine, whose gradient vanishes at the bounds.
    inside = np.where(lower == upper, lower, np.clip(start, lower + 0.01 * widths, upper - 0.01 * widths))
    minuit = Minuit(lambda x: float(np.nan_to_num(deviance(x), nan=1e300)), inside, grad=gradient)
    minuit.errors = widths
    minuit.strategy = 0
    minuit.tol = 1e-3
    minuit.limits = list(zip(lower, upper, strict=True))
    minuit.migrad(ncall=100_000)
    return np.array(minuit.values), minuit.valid
