"""A bounded Newton descent to the nearest minimum, for a batch of problems at once.

It starts with Fisher scoring, which is safe far from a minimum and cheap. Items that converge slowly
that way go on with the exact Hessian.
"""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.numerics.dataset import Dataset
from pyhf_gvm.numerics.hessian import Solver
from pyhf_gvm.numerics.information import inverse, unit_vectors
from pyhf_gvm.numerics.layout import diagonal_of
from pyhf_gvm.numerics.likelihood import Likelihood, Point, Slope
from pyhf_gvm.numerics.terms import Array, Indices, Mask

# Each of these is a *decrement*: the fall in −2 ln L that the next step promises.
TOLERANCE = 1e-7
_ROUNDING_NOISE = 1e-4
_FAR = 3.0

_SLOW_RATIO = 0.15
_SCORING_STEPS = 20
_EXACT_STEPS = 150
_TRUST_RADIUS = 2.0
_PINS_IN_TURN = 6


class Problem(NamedTuple):
    """A batch of fits. A parameter is fixed by making its bounds equal."""

    data: Dataset
    lower: Array
    upper: Array

    def select(self, items: Indices | Mask | slice) -> "Problem":
        return Problem(self.data.select(items), self.lower[items], self.upper[items])

    def holding(self, indices: Indices | int, values: Array | float) -> "Problem":
        """The same fits with these parameters fixed, whatever their bounds."""
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[:, indices] = upper[:, indices] = values
        return Problem(self.data, lower, upper)

    def clip(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self.lower), self.upper)


class Minimum(NamedTuple):
    """Where each fit of a batch ended."""

    x: Array
    deviance: Array
    converged: Mask
    iterations: Indices

    def select(self, items: Indices | Mask | slice) -> "Minimum":
        return Minimum(*[array[items] for array in self])

    def assign(self, items: Indices | Mask | slice, other: "Minimum") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[items] = theirs


def descend(likelihood: Likelihood, problem: Problem, start: Array, to_beat: Array | None = None) -> Minimum:
    """Go downhill from `start`. An item gives up once it clearly won't get below its `to_beat`."""
    batch = len(start)
    found = Minimum(
        problem.clip(start), np.full(batch, np.inf), np.zeros(batch, bool), np.zeros(batch, np.intp)
    )
    to_beat = np.full(batch, np.inf) if to_beat is None else to_beat
    is_linear = likelihood.curved is None
    items = np.arange(batch)
    with np.errstate(all="ignore"):
        if not is_linear:
            items = _iterate(likelihood, problem, found, items, to_beat, exact=False)
        if len(items):
            _iterate(likelihood, problem.select(items), found, items, to_beat, exact=True)
    return found


def _iterate(
    likelihood: Likelihood, problem: Problem, found: Minimum, items: Indices, to_beat: Array, *, exact: bool
) -> Indices:
    """Step until every item has left the batch, recording each in `found`. Returns the unfinished."""
    point = likelihood.evaluate(found.x[items], problem.data)
    far = np.full(len(items), likelihood.bins.any_poisson and (likelihood.curved is None or not exact))
    previous = np.full(len(items), np.inf)
    stalled = np.zeros(len(items), dtype=bool)
    unfinished = []
    steps = _EXACT_STEPS if exact else _SCORING_STEPS
    for iteration in range(1, steps + 1):
        slope = likelihood.slope(point)
        step, target = _direction(likelihood, problem, point, slope, far, exact=exact)
        x, deviance, gradient = point.x, point.deviance, slope.gradient
        decrement = -(gradient * step).sum(axis=1)
        converged = (np.abs(decrement) < np.where(stalled, _ROUNDING_NOISE, TOLERANCE)) & ~far
        beaten = (decrement < 0.05) & (deviance - 20 * decrement > to_beat[items]) & ~far
        leaving = converged | beaten | stalled | ~np.isfinite(decrement) | (iteration == steps)
        if not exact:
            leaving |= (decrement > _SLOW_RATIO * previous) & (decrement > 100 * TOLERANCE)
        previous = np.where(far, np.inf, decrement)
        far &= decrement > _FAR
        if leaving.any():
            # The last step is too small to need checking, unless it runs along a flat direction.
            last = converged & (np.abs(target - x) < 0.01 * (1 + np.abs(x))).all(axis=1)
            ended = Minimum(
                np.where(last[:, None], target, x), deviance, converged, found.iterations[items] + iteration
            )
            found.assign(items[leaving], ended.select(leaving))
            unfinished.append(items[leaving & ~converged & ~beaten])
            if leaving.all():
                break
            stay = np.flatnonzero(~leaving)
            problem = problem.select(stay)
            items, far, previous, x, deviance, gradient, target = (
                array[stay] for array in (items, far, previous, x, deviance, gradient, target)
            )
        point, stalled = _line_search(likelihood, problem, x, deviance, gradient, target)
        far &= ~stalled
    return np.concatenate(unfinished)


def _direction(
    likelihood: Likelihood, problem: Problem, point: Point, slope: Slope, far: Mask, *, exact: bool
) -> tuple[Array, Array]:
    """The Newton step, and the point within the bounds that it leads to."""
    x, gradient = point.x, slope.gradient
    held = ((x <= problem.lower) & (gradient >= 0)) | ((x >= problem.upper) & (gradient <= 0))

    def follow(solver: Solver) -> tuple[Array, Array]:
        step = -solver.solve(slope.constraint_gradient[..., None], point.force[..., None])[..., 0]
        return step, _within_bounds(solver, problem, x, step, gradient)

    if not exact:
        return follow(likelihood.scoring(point, slope, held, far))
    hessian = likelihood.hessian(point, slope, held, far if far.any() else None)
    indefinite = hessian.negative_directions() != 0
    if not indefinite.any():
        return follow(hessian)
    step, target = follow(likelihood.scoring(point, slope, held, far))
    if not indefinite.all():
        for scored, newton in zip((step, target), follow(hessian), strict=True):
            scored[~indefinite] = newton[~indefinite]
    return step, target


def _within_bounds(solver: Solver, problem: Problem, x: Array, step: Array, gradient: Array) -> Array:
    """Follow the step to the first bound, pin that parameter there, re-aim the others, and repeat."""
    unbounded = aim = x + step
    reached, pinned = x, np.zeros(x.shape, dtype=bool)
    for attempt in range(_PINS_IN_TURN + 2):
        clipped = problem.clip(aim)
        outside = clipped != aim
        if not outside.any():
            break
        share = np.where(outside, (clipped - reached) / (aim - reached), 1.0)
        first = share.min(axis=1, keepdims=True)
        # Many bounds at once are those of separate bins, which hardly affect each other.
        hit = outside & (share <= first) if attempt < _PINS_IN_TURN else outside
        reached = np.where(hit, clipped, problem.clip(reached + first * (aim - reached)))
        if attempt == 0:
            downhill = reached
        pinned |= hit
        columns = np.flatnonzero(pinned.any(axis=0))
        active = pinned[:, columns]
        response = solver.solve(unit_vectors(columns, x.shape[1], len(x))) * active[:, None, :]
        block = response.take(columns, axis=1) * active[..., None]
        diagonal_of(block)[...] += ~active
        push = inverse(block) @ ((reached - unbounded)[:, columns] * active)[..., None]
        aim = np.where(pinned, reached, unbounded + (response @ push)[..., 0])
    if reached is x:
        return aim
    return np.where(((gradient * (clipped - x)).sum(axis=1) < 0)[:, None], clipped, downhill)


def _line_search(
    likelihood: Likelihood, problem: Problem, x: Array, deviance: Array, gradient: Array, target: Array
) -> tuple[Point, Mask]:
    """The next point, and which items found no lower one."""
    move = target - x
    length = np.ones(len(x))
    if likelihood.curved is not None and len(alphas := likelihood.curved.interpolated):
        reach = np.abs(move.take(alphas, axis=1)) / (_TRUST_RADIUS + np.abs(x.take(alphas, axis=1)))
        if reach.max() > 1:
            length = 1 / np.maximum(reach.max(axis=1), 1)
            target = np.where(length[:, None] < 1, x + length[:, None] * move, target)
    point = likelihood.evaluate(target, problem.data)
    promised = np.minimum(2 * (gradient * move).sum(axis=1), 0)
    stalled = np.zeros(len(x), dtype=bool)
    failing = ~(point.deviance < deviance + 0.01 * promised * length)
    if not failing.any():
        return point, stalled

    items, reached, target = np.flatnonzero(failing), point.deviance[failing], target.copy()
    for _ in range(40):
        slope = promised[items] * length[items]
        parabola = -slope / (2 * (reached - deviance[items] - slope))
        length[items] *= np.fmin(np.fmax(parabola, 0.2), 0.5)
        target[items] = x[items] + length[items, None] * move[items]
        reached = likelihood.evaluate(target[items], problem.data.select(items)).deviance
        fall = -promised[items] * length[items]
        failing = ~(reached < deviance[items] - 0.01 * fall)
        hopeless = failing & ~(fall > 1e-3 * TOLERANCE)
        stalled[items[hopeless]] = True
        items, reached = items[failing & ~hopeless], reached[failing & ~hopeless]
        if not len(items):
            break
    stalled[items] = True
    target[stalled] = x[stalled]
    return likelihood.evaluate(target, problem.data), stalled
