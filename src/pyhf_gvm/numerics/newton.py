"""A bounded Newton descent to the nearest minimum, for a batch of problems at once.

It starts with Fisher scoring, which is safe far from a minimum and cheap. Items that converge slowly
that way go on with the exact Hessian. Progress is judged by the *decrement*: the fall in −2 ln L that
the next step promises.
"""

import numpy as np

from pyhf_gvm.numerics.bounded_step import within_bounds
from pyhf_gvm.numerics.hessian import Solver
from pyhf_gvm.numerics.likelihood import Caution, Likelihood, Point, Slope
from pyhf_gvm.numerics.line_search import line_search, next_damping
from pyhf_gvm.numerics.problem import Minimum, Problem
from pyhf_gvm.numerics.terms import Array, Indices

_FAR = 3.0
_ROUNDING_NOISE = 1e-4
_SCORING_STEPS = 25
_SCORING_PATIENCE = 8
_EXACT_STEPS = 200


def descend(
    likelihood: Likelihood,
    problem: Problem,
    start: Array,
    to_beat: Array | None = None,
    *,
    near: bool = False,
) -> Minimum:
    """Go downhill from `start`. An item gives up once it clearly won't get below its `to_beat`."""
    batch = len(start)
    found = Minimum(problem.clip(start), np.empty(batch), np.zeros(batch, bool), np.zeros(batch, np.intp))
    items, far = np.arange(batch), likelihood.bins.any_poisson and not near
    if likelihood.curved is None:
        _iterate(likelihood, problem, found, items, to_beat, exact=True, start_far=far)
    elif len(items := _iterate(likelihood, problem, found, items, to_beat, exact=False, start_far=far)):
        _iterate(likelihood, problem.select(items), found, items, to_beat, exact=True, start_far=False)
    return found


def _iterate(
    likelihood: Likelihood,
    problem: Problem,
    found: Minimum,
    items: Indices,
    to_beat: Array | None,
    *,
    exact: bool,
    start_far: bool,
) -> Indices:
    """Step until every item has left the batch, recording each in `found`. Returns the unfinished."""
    point, tolerance = likelihood.evaluate(found.x[items], problem.data), problem.tolerance
    far, damping = np.ones(len(items), dtype=bool) if start_far else None, None
    previous, stalled, unfinished = np.zeros(len(items)), None, []
    steps = _EXACT_STEPS if exact and to_beat is None else _SCORING_STEPS
    for iteration in range(1, steps + 1):
        slope = likelihood.slope(point)
        step, target = _direction(likelihood, problem, point, slope, Caution(far, damping), exact=exact)
        x, deviance, gradient = point.x, point.deviance, slope.gradient
        decrement = np.abs(np.add.reduce(gradient * step, axis=1))
        # Each step has shrunk the decrement by this ratio, and the last one, still to be taken, will too.
        ratio, previous = decrement / previous, decrement
        left_over = decrement * (np.fmin(np.fmax(3 * ratio, 0.01), 1) if iteration > 1 else 10)
        finished = converged = left_over < tolerance
        if stalled is not None:
            finished = converged = converged | (stalled & (decrement < _ROUNDING_NOISE + 1e-10 * deviance))
        if to_beat is not None:
            is_behind = deviance - to_beat[items] > 20 * decrement
            finished = converged | (is_behind & ((decrement < 0.05) | (iteration > 3)))
        leaving = finished | ~(decrement < np.inf)
        if not exact and iteration > 2:
            leaving |= (decrement < _FAR) & (ratio > 0.3) & (decrement * ratio**_SCORING_PATIENCE > tolerance)
        # A cautious step promises too little to judge by.
        if far is not None:
            leaving, far = leaving & ~far, far & (decrement > _FAR)
        if damping is not None:
            leaving, previous = leaving & (damping == 0), previous * (damping == 0)
        ending = leaving if stalled is None else leaving | stalled
        if iteration == steps:
            ending = np.ones(len(items), dtype=bool)
        if gone := np.count_nonzero(ending):
            # The last step is too small to need checking, unless it runs along a flat direction.
            last = converged & (np.abs(target - x) < 0.1 * (1 + np.abs(x))).all(axis=1)
            counted = found.iterations[items] + iteration
            ended = Minimum(np.where(last[:, None], target, x), deviance, converged & leaving, counted)
            found.assign(items[ending], ended.select(ending))
            unfinished.append(items[ending & ~(finished & leaving)])
            if gone == len(items):
                break
            stay = np.flatnonzero(~ending)
            problem = problem.select(stay)
            far, damping = None if far is None else far[stay], None if damping is None else damping[stay]
            items, previous, deviance = items[stay], previous[stay], deviance[stay]
            x, gradient, target = x[stay], gradient[stay], target[stay]
        point, length = line_search(likelihood, problem, x, deviance, gradient, target)
        stalled = None
        if length is not None:
            # An item that stalls while cautious gets one more try without.
            stalled = (
                (length == 0) & (True if far is None else ~far) & (True if damping is None else damping == 0)
            )
            far = None if far is None else far & (length > 0)
        if likelihood.curved is not None and (length is not None or damping is not None):
            damping = next_damping(damping, length, target - x, gradient, likelihood.curved.bent)
        if far is not None and not np.count_nonzero(far):
            far = None
    return np.concatenate(unfinished)


def _direction(
    likelihood: Likelihood, problem: Problem, point: Point, slope: Slope, caution: Caution, *, exact: bool
) -> tuple[Array, Array]:
    """The Newton step, and the point within the bounds that it leads to."""
    x, gradient = point.x, slope.gradient
    held = x == np.where(gradient > 0, problem.lower, problem.upper)

    def follow(solver: Solver) -> tuple[Array, Array]:
        step = -solver.solve(slope.constraint_gradient[..., None], point.force[..., None])[..., 0]
        return step, within_bounds(solver, likelihood.layout, problem, x, step, gradient)

    if not exact:
        return follow(likelihood.scoring(point, slope, held, caution))
    hessian = likelihood.hessian(point, slope, held, caution)
    indefinite = hessian.is_indefinite()
    if not np.count_nonzero(indefinite):
        return follow(hessian)
    step, target = follow(likelihood.scoring(point, slope, held, caution))
    if not indefinite.all():
        for scored, newton in zip((step, target), follow(hessian), strict=True):
            scored[~indefinite] = newton[~indefinite]
    return step, target
