"""A Newton step that respects bounds."""

import numpy as np

from pyhf_gvm.numerics.hessian import Solver
from pyhf_gvm.numerics.information import inverse, unit_vectors
from pyhf_gvm.numerics.layout import Layout, diagonal_of
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array

_MOST_PINS = 30


def within_bounds(
    solver: Solver, layout: Layout, problem: Problem, x: Array, step: Array, gradient: Array
) -> Array:
    """Follow the step to the first bound, pin that parameter there, re-aim the others, and repeat."""
    unbounded = aim = x + step
    clipped = problem.clip(aim)
    if not np.count_nonzero(outside := np.abs(clipped - aim) > 0):
        return aim
    reached = downhill = x
    pinned = np.zeros(x.shape, dtype=bool)
    for _ in range(_MOST_PINS):
        share = np.where(outside, (clipped - reached) / (aim - reached), 1.0)
        first = share.min(axis=1, keepdims=True)
        hit = outside & (share <= first)
        reached = np.where(hit, clipped, reached + first * (aim - reached))
        downhill = np.where((gradient * (reached - x)).sum(axis=1, keepdims=True) < 0, reached, downhill)
        if layout.slots:
            # Parameters of separate bins hardly affect each other, so they need not take turns.
            hit |= outside & layout.is_local & (hit & layout.is_local).any(axis=1, keepdims=True)
            reached = np.where(hit, clipped, reached)
        pinned |= hit
        # Each item's pinned parameters come first; the rest only pad it to the widest item.
        columns = np.argsort(~pinned, axis=1, kind="stable")[:, : pinned.sum(axis=1).max()]
        items = np.arange(len(x))[:, None]
        active = pinned[items, columns]
        response = solver.solve(unit_vectors(columns, x.shape[1], len(x))) * active[:, None, :]
        block = response[items, columns] * active[..., None]
        diagonal_of(block)[...] += ~active
        push = inverse(block) @ ((reached - unbounded)[items, columns] * active)[..., None]
        aim = np.where(pinned, reached, unbounded + (response @ push)[..., 0])
        clipped = problem.clip(aim)
        if not np.count_nonzero(outside := np.abs(clipped - aim) > 0):
            break
    return np.where(
        (gradient * (clipped - x)).sum(axis=1, keepdims=True) < 0, clipped, problem.clip(downhill)
    )
