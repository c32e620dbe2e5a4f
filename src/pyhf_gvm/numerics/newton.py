"""A bounded Newton descent to the nearest minimum, for a batch of problems at once.

It starts with Fisher scoring, which is safe far from a minimum and cheap. Items that converge slowly
that way go on with the exact Hessian. Progress is judged by the *decrement*: the fall in −2 ln L that
the next step promises.
"""

import numpy as np

from pyhf_gvm.numerics.bounded_step import within_bounds
from pyhf_gvm.numerics.hessian import Solver
from pyhf_gvm.numerics.likelihood import Likelihood, Point, Slope
from pyhf_gvm.numerics.problem import Minimum, Problem
from pyhf_gvm.numerics.terms import Array, Indices, Mask

_FAR = 3.0
_ROUNDING_NOISE = 1e-4
_SCORING_STEPS = 25
_SCORING_PATIENCE = 8
_EXACT_STEPS = 150
_TRUST_RADIUS = 2.0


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
    far = np.ones(len(items), dtype=bool) if start_far else None
    previous, stalled, unfinished = np.zeros(len(items)), None, []
    steps = _EXACT_STEPS if exact else _SCORING_STEPS
    for iteration in range(1, steps + 1):
        slope = likelihood.slope(point)
        step, target = _direction(likelihood, problem, point, slope, far, exact=exact)
        x, deviance, gradient = point.x, point.deviance, slope.gradient
        decrement = np.abs(np.add.reduce(gradient * step, axis=1))
        # Each step has shrunk the decrement by this ratio, and the last one, still to be taken, will too.
        ratio = decrement / previous
        converged = decrement * np.fmin(np.fmax(3 * ratio, 0.01), 1) < (
            tolerance if iteration > 1 else tolerance / 10
        )
        if stalled is not None:
            converged |= stalled & (decrement < _ROUNDING_NOISE + 1e-10 * deviance)
        finished, previous = converged, decrement
        if to_beat is not None:
            finished = converged | ((decrement < 0.05) & (deviance - 20 * decrement > to_beat[items]))
        leaving = finished | ~(decrement < np.inf)
        if not exact and iteration > 2:
            leaving |= (decrement < _FAR) & (decrement * ratio**_SCORING_PATIENCE > tolerance) & (ratio > 0.3)
        if far is not None:
            # The expected curvature can be far too large, and then promises too little.
            leaving &= ~far
            far = far & (decrement > _FAR)
        if stalled is not None or iteration == steps:
            leaving |= iteration == steps or stalled
        if gone := np.count_nonzero(leaving):
            # The last step is too small to need checking, unless it runs along a flat direction.
            last = converged & (np.abs(target - x) < 0.1 * (1 + np.abs(x))).all(axis=1)
            ended = Minimum(
                np.where(last[:, None], target, x), deviance, converged, found.iterations[items] + iteration
            )
            found.assign(items[leaving], ended.select(leaving))
            unfinished.append(items[leaving & ~finished])
            if gone == len(items):
                break
            stay = np.flatnonzero(~leaving)
            problem, far = problem.select(stay), None if far is None else far[stay]
            items, previous, x, deviance, gradient, target = (
                array[stay] for array in (items, previous, x, deviance, gradient, target)
            )
        point, stalled = _line_search(likelihood, problem, x, deviance, gradient, target)
        if far is not None and stalled is not None:
            far, stalled = far & ~stalled, stalled & ~far
        if far is not None and not np.count_nonzero(far):
            far = None
    return np.concatenate(unfinished)


def _direction(
    likelihood: Likelihood, problem: Problem, point: Point, slope: Slope, far: Mask | None, *, exact: bool
) -> tuple[Array, Array]:
    """The Newton step, and the point within the bounds that it leads to."""
    x, gradient = point.x, slope.gradient
    held = x == np.where(gradient > 0, problem.lower, problem.upper)

    def follow(solver: Solver) -> tuple[Array, Array]:
        step = -solver.solve(slope.constraint_gradient[..., None], point.force[..., None])[..., 0]
        return step, within_bounds(solver, likelihood.layout, problem, x, step, gradient)

    if not exact:
        return follow(likelihood.scoring(point, slope, held, far))
    hessian = likelihood.hessian(point, slope, held, far)
    indefinite = hessian.is_indefinite()
    if not np.count_nonzero(indefinite):
        return follow(hessian)
    step, target = follow(likelihood.scoring(point, slope, held, far))
    if not indefinite.all():
        for scored, newton in zip((step, target), follow(hessian), strict=True):
            scored[~indefinite] = newton[~indefinite]
    return step, target


def _line_search(
    likelihood: Likelihood, problem: Problem, x: Array, deviance: Array, gradient: Array, target: Array
) -> tuple[Point, Mask | None]:
    """The next point, and which items, if any, found no lower one."""
    move = target - x
    if likelihood.curved is not None and np.count_nonzero(np.abs(move) > _TRUST_RADIUS):
        alphas = likelihood.curved.interpolated
        reach = (np.abs(move[:, alphas]) / (_TRUST_RADIUS + np.abs(x[:, alphas]))).max(
            axis=1, initial=1, keepdims=True
        )
        move /= reach
        target = np.where(reach > 1, x + move, target)
    point = likelihood.evaluate(target, problem.data)
    promised = 2 * np.abs(np.add.reduce(gradient * move, axis=1))
    accepted = point.deviance < deviance - 0.01 * promised
    if np.count_nonzero(accepted) == len(x):
        return point, None

    items, reached, target = np.flatnonzero(~accepted), point.deviance[~accepted], target.copy()
    length, stalled = np.ones(len(x)), np.zeros(len(x), dtype=bool)
    for _ in range(40):
        fall = promised[items] * length[items]
        parabola = fall / (2 * (reached - deviance[items] + fall))
        length[items] *= np.fmin(np.fmax(parabola, 0.2), 0.5)
        target[items] = x[items] + length[items, None] * move[items]
        reached = likelihood.evaluate(target[items], problem.data.select(items)).deviance
        fall = promised[items] * length[items]
        failing = ~(reached < deviance[items] - 0.01 * fall)
        hopeless = failing & ~(fall > 1e-10)
        stalled[items[hopeless]] = True
        items, reached = items[failing & ~hopeless], reached[failing & ~hopeless]
        if not len(items):
            break
    stalled[items] = True
    target[stalled] = x[stalled]
    return likelihood.evaluate(target, problem.data), stalled if stalled.any() else None
