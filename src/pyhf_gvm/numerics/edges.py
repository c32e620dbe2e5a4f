"""A local minimum in spite of the likelihood's edges: negative yields, empty bins and corners."""

import numpy as np

from pyhf_gvm.numerics.bins import EMPTY, NO_FLOOR, barrier
from pyhf_gvm.numerics.likelihood import Likelihood, Point
from pyhf_gvm.numerics.newton import descend
from pyhf_gvm.numerics.problem import Incumbent, Minimum, Problem
from pyhf_gvm.numerics.terms import Array, Mask

_BESIDE_CORNER = 1e-12
_ROUNDINGS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7)


def local_minimum(
    likelihood: Likelihood, problem: Problem, start: Array, to_beat: Incumbent | None = None
) -> tuple[Minimum, Point]:
    """The nearest minimum with no negative yield, and the likelihood there."""
    with np.errstate(all="ignore"):
        walled = _with_walls(likelihood, problem)
        found = _across_corners(likelihood, walled, start, to_beat)
        point = likelihood.evaluate(found.x, problem.data)
        found.deviance[:] = point.deviance
        if not np.count_nonzero(point.yields < walled.data.wall):
            return found, point
        if to_beat is None:
            _restart_from_negative_yields(likelihood, walled, found, point.yields, start)
        _push_back_to_walls(likelihood, walled, found)
        point = likelihood.evaluate(found.x, problem.data)
        impossible = impossible_bins(likelihood, problem, point.yields).any(axis=1)
        found.deviance[:] = np.where(impossible, np.inf, point.deviance)
        # The walls push too, and only with them is the gradient 0.
        return found, point._replace(force=likelihood.bins.deviance(point.yields, walled.data)[1])


def impossible_bins(likelihood: Likelihood, problem: Problem, yields: Array) -> Mask:
    """Where the likelihood is zero or undefined: events with no yield, or a negative yield."""
    return likelihood.bins.is_poisson & (
        yields < np.where(problem.data.counts < EMPTY, -problem.tolerance, 1e-20)
    )


def _with_walls(likelihood: Likelihood, problem: Problem) -> Problem:
    """An empty bin would reward a negative yield, so it gets a soft wall at 0."""
    data = problem.data
    empty = likelihood.bins.empty(data.counts)
    if not np.count_nonzero(empty):
        return problem
    walled = data._replace(
        counts=np.where(empty, 0.0, data.counts),
        log_floor=np.where(empty, NO_FLOOR, data.log_floor),
        wall=data.wall.copy(),
        stiffness=np.where(empty, 10 / likelihood.main.typical_yields, data.stiffness),
    )
    return problem._replace(data=walled)


def _restart_from_negative_yields(
    likelihood: Likelihood, problem: Problem, found: Minimum, yields: Array, start: Array
) -> None:
    """Where a bin with events is left with no yield, approach again over gentler barriers."""
    occupied = (problem.data.counts > 0) & likelihood.bins.is_poisson
    items = np.flatnonzero(((yields < problem.data.wall) & occupied).any(axis=1))
    if not len(items):
        return
    problem, occupied, x = problem.select(items), occupied[items], start[items]
    data = problem.data
    for share in (0.1, 1e-3, 1e-6):
        pairs = zip(barrier(data.counts, share), (data.log_floor, data.wall, data.stiffness), strict=True)
        floor, wall, stiffness = (np.where(occupied, gentle, steep) for gentle, steep in pairs)
        gentler = descend(
            likelihood,
            problem._replace(data=data._replace(log_floor=floor, wall=wall, stiffness=stiffness)),
            x,
        )
        x = gentler.x
    again = _across_corners(likelihood, problem, x)
    # If even the gentle barrier can't lift a yield above 0, that is the answer, however the steep one ends.
    hopeless = gentler.converged & (
        (likelihood.main.yields.evaluate(again.x).yields <= 1e-20) & occupied
    ).any(axis=1)
    found.assign(items, again._replace(converged=again.converged | hopeless))


def _push_back_to_walls(likelihood: Likelihood, problem: Problem, found: Minimum) -> None:
    """The method of multipliers: move and stiffen each wall, in place, until its yield rests at 0."""
    data, items = problem.data, np.flatnonzero(found.converged)
    # A last step that goes unchecked must be too short to run into a stiff wall.
    exacting = problem._replace(tolerance=min(problem.tolerance, 1e-8))
    for _ in range(12 if len(items) else 0):
        empty = (data.counts[items] == 0) & likelihood.bins.is_poisson
        yields = likelihood.main.yields.evaluate(found.x[items]).yields
        depth = np.where(empty, np.maximum(data.wall[items] - yields, 0), 0)
        error = np.abs(yields) * (depth > 0) * np.maximum(data.stiffness[items] * depth, 1)
        unsettled = (error > problem.tolerance / 100).any(axis=1)
        if not unsettled.any():
            return
        items, empty, depth = items[unsettled], empty[unsettled], depth[unsettled]
        data.wall[items] = np.where(empty, depth / 30, data.wall[items])
        data.stiffness[items] *= np.where(depth > 0, 30, 1)
        again = _across_corners(likelihood, exacting.select(items), found.x[items], near=True)
        found.assign(items, again._replace(iterations=again.iterations + found.iterations[items]))
        found.walled[items] = True


def _across_corners(
    likelihood: Likelihood,
    problem: Problem,
    start: Array,
    to_beat: Incumbent | None = None,
    *,
    near: bool = False,
) -> Minimum:
    """A minimum often lies right on a corner of clipping, so round those, less and less."""
    if likelihood.curved is None or likelihood.curved.clipping is None:
        return _side_by_side(likelihood, problem, start, to_beat, near=near)
    # Rounding shifts the deviance, so only the incumbent's position can be compared.
    to_beat = to_beat and to_beat._replace(deviance=np.full(len(start), np.inf))
    first, *rest = _ROUNDINGS[-1:] if near else _ROUNDINGS
    found = _side_by_side(likelihood.rounded(first), problem, start, to_beat, near=near)
    items = np.arange(len(start)) if to_beat is None else np.flatnonzero(found.converged)
    for share in rest if len(items) else ():
        sharper = _side_by_side(likelihood.rounded(share), problem.select(items), found.x[items], near=True)
        found.assign(items, sharper._replace(iterations=sharper.iterations + found.iterations[items]))
    return found


def _side_by_side(
    likelihood: Likelihood,
    problem: Problem,
    start: Array,
    to_beat: Incumbent | None = None,
    *,
    near: bool = False,
) -> Minimum:
    """Where α = 0 is a corner, treat it as a bound; then let those that rest on it try the other side."""
    if likelihood.curved is None or not len(likelihood.curved.kinked):
        return descend(likelihood, problem, start, to_beat, near=near)
    crossable = np.zeros(start.shape, dtype=bool)
    crossable[:, likelihood.curved.kinked] = True
    crossable &= (problem.lower < 0) & (problem.upper > 0)
    x, positive, deviance = start, start >= 0, np.full(len(start), np.inf)
    for _ in range(50):
        lower = np.where(crossable & positive, _BESIDE_CORNER, problem.lower)
        upper = np.where(crossable & ~positive, -_BESIDE_CORNER, problem.upper)
        found = descend(likelihood, problem._replace(lower=lower, upper=upper), x, near=near)
        resting = crossable & (np.abs(found.x) <= _BESIDE_CORNER)
        moving = resting.any(axis=1) & found.converged & (found.deviance < deviance - problem.tolerance)
        if not moving.any():
            return found
        x, positive, deviance = found.x, positive ^ resting, found.deviance
    return found._replace(converged=found.converged & ~moving)
