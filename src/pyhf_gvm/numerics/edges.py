"""A local minimum in spite of the likelihood's edges: negative yields, empty bins and corners."""

import numpy as np

from pyhf_gvm.numerics.bins import EMPTY, barrier
from pyhf_gvm.numerics.likelihood import Likelihood, Point
from pyhf_gvm.numerics.newton import TOLERANCE, Minimum, Problem, descend
from pyhf_gvm.numerics.terms import Array

_BESIDE_CORNER = 1e-12


def local_minimum(
    likelihood: Likelihood, problem: Problem, start: Array, to_beat: Array | None = None
) -> tuple[Minimum, Point]:
    """The nearest minimum with no negative yield, and the likelihood there."""
    with np.errstate(all="ignore"):
        start = problem.clip(start)
        walled = _with_walls(likelihood, problem, start) if likelihood.bins.any_poisson else problem
        found = _across_corners(likelihood, walled, start, to_beat)
        point = likelihood.evaluate(found.x, problem.data)
        if likelihood.bins.any_poisson and (point.yields < walled.data.wall).any():
            _restart_from_negative_yields(likelihood, walled, found, point.yields, start)
            _push_back_to_walls(likelihood, walled, found)
            point = likelihood.evaluate(found.x, problem.data)
    return found._replace(deviance=point.deviance), point


def _with_walls(likelihood: Likelihood, problem: Problem, start: Array) -> Problem:
    """An empty bin would reward a negative yield, so it gets a soft wall at 0."""
    data = problem.data
    empty = (data.counts < EMPTY) & likelihood.bins.is_poisson
    if not empty.any():
        return problem
    counts = np.where(empty, 0.0, data.counts)
    typical = np.maximum(np.abs(likelihood.main.yields.evaluate(start).yields), 0.01)
    stiffness = np.where(empty, 10 / typical, data.stiffness)
    return problem._replace(
        data=data._replace(counts=counts, log_floor=barrier(counts)[0], stiffness=stiffness)
    )


def _restart_from_negative_yields(
    likelihood: Likelihood, problem: Problem, found: Minimum, yields: Array, start: Array
) -> None:
    """Where a bin with events is left with no yield, approach again over gentler barriers."""
    occupied = problem.data.counts > 0
    items = np.flatnonzero(((yields < problem.data.wall) & occupied).any(axis=1))
    if not len(items):
        return
    problem, occupied, x = problem.select(items), occupied[items] & likelihood.bins.is_poisson, start[items]
    data = problem.data
    for share in (0.1, 1e-3, 1e-6):
        steep = (data.log_floor, data.wall, data.stiffness)
        floor, wall, stiffness = (
            np.where(occupied, *pair) for pair in zip(barrier(data.counts, share), steep, strict=True)
        )
        gentle = data._replace(log_floor=floor, wall=wall, stiffness=stiffness)
        x = descend(likelihood, problem._replace(data=gentle), x).x
    found.assign(items, _across_corners(likelihood, problem, x))


def _push_back_to_walls(likelihood: Likelihood, problem: Problem, found: Minimum) -> None:
    """The method of multipliers: move and stiffen each wall until the yield rests at 0."""
    items = np.arange(len(found.x))
    for _ in range(12):
        data = problem.data
        empty = (data.counts == 0) & likelihood.bins.is_poisson
        yields = likelihood.main.yields.evaluate(found.x[items]).yields
        depth = np.where(empty, np.maximum(data.wall - yields, 0), 0)
        unsettled = (np.abs(yields) * (depth > 0) * np.maximum(data.stiffness * depth, 1) > 1e-9).any(axis=1)
        if not unsettled.any():
            return
        stiffer = data._replace(
            wall=np.where(empty, depth / 10, data.wall), stiffness=np.where(empty, 10, 1) * data.stiffness
        )
        items, problem = items[unsettled], problem._replace(data=stiffer).select(unsettled)
        again = _across_corners(likelihood, problem, found.x[items])
        found.assign(items, again._replace(iterations=again.iterations + found.iterations[items]))
    yields = likelihood.main.yields.evaluate(found.x[items]).yields
    found.converged[items] &= ~((yields < -1e-7) & likelihood.bins.is_poisson).any(axis=1)


def _across_corners(
    likelihood: Likelihood, problem: Problem, start: Array, to_beat: Array | None = None
) -> Minimum:
    """Where α = 0 is a corner, treat it as a bound; then let those that rest on it try the other side."""
    kinked = () if likelihood.curved is None else likelihood.curved.kinked
    if not len(kinked):
        return descend(likelihood, problem, start, to_beat)
    crossable = np.zeros(start.shape, dtype=bool)
    crossable[:, kinked] = True
    crossable &= (problem.lower < 0) & (problem.upper > 0)
    x, positive, deviance = start, start >= 0, np.full(len(start), np.inf)
    for _ in range(50):
        lower = np.where(crossable & positive, _BESIDE_CORNER, problem.lower)
        upper = np.where(crossable & ~positive, -_BESIDE_CORNER, problem.upper)
        found = descend(likelihood, Problem(problem.data, lower, upper), x)
        resting = crossable & (np.abs(found.x) <= _BESIDE_CORNER)
        moving = resting.any(axis=1) & (found.deviance < deviance - 10 * TOLERANCE)
        if not moving.any():
            return found
        x, positive, deviance = found.x, positive ^ resting, found.deviance
    return found._replace(converged=found.converged & ~moving)
