"""Repeat a fit until its result reproduces itself."""

from collections.abc import Callable

import numpy as np

from pyhf_gvm.arrays import Array

_MOST_ROUNDS = 60
_LONGEST_STEP = 2.0
"""In units of the plain step, which goes to the last result."""


def fixed_point(
    result_at: Callable[[Array], Array], start: Array, widths: Array, tolerance: float
) -> tuple[Array, float]:
    """The point, and by how many widths its result still differs from it.

    Each step takes its length from the secant of the last two, which damps a result that swings to and fro.
    """
    x = start
    length = 1.0
    best = (np.inf, start)
    former: tuple[Array, Array] | None = None
    for _ in range(_MOST_ROUNDS):
        gap = (result_at(x) - x) / widths
        if (size := float(np.abs(gap).max())) < best[0]:
            best = size, x
        if size < tolerance:
            break
        if former is not None:
            moved, change = (x - former[0]) / widths, gap - former[1]
            secant = -(moved @ change) / (change @ change or 1)
            length = min(secant if secant > 0 else 1.0, _LONGEST_STEP, 2 * length)
        former = (x, gap)
        x = x + length * gap * widths
    return best[1], best[0]
