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
from pyhf_gvm.numerics.problem import Incumbent, Minimum, Problem
from pyhf_gvm.numerics.terms import Array, Indices, Mask

_FAR = 3.0
_CLOSE = 0.05
_ROUNDING_NOISE = 1e-4
_SCORING_STEPS = 25
_SCORING_PATIENCE = 8
_EXACT_STEPS = 200


def descend(
    likelihood: Likelihood,
    problem: Problem,
    start: Array,
    to_beat: Incumbent | None = None,
    *,
    near: bool = False,
) -> Minimum:
    """Go downhill from `start`. An item gives up once it clearly won't get below its `to_beat`."""
    found, items = Minimum.at(problem.clip(start)), np.arange(len(start))
    far = likelihood.bins.any_poisson and not near
    # Scoring doesn't see the corners of clipping, which are what a near start has left to settle.
    if likelihood.curved is not None and not (near and likelihood.curved.clipping):
        items = _Descent(likelihood, problem, items, to_beat, exact=False, far=far).run(found)
        if not len(items):
            return found
        problem, far = problem.select(items), False
    _Descent(likelihood, problem, items, to_beat, exact=True, far=far).run(found)
    return found


class _Descent:
    """The items that are still stepping. An optional array is None while it would say nothing."""

    def __init__(
        self,
        likelihood: Likelihood,
        problem: Problem,
        items: Indices,
        to_beat: Incumbent | None,
        *,
        exact: bool,
        far: bool,
    ) -> None:
        self.likelihood, self.problem, self.items, self.to_beat, self.exact = (
            likelihood,
            problem,
            items,
            to_beat,
            exact,
        )
        self.far: Mask | None = np.ones(len(items), dtype=bool) if far else None
        self.damping: Array | None = None
        self.stalled: Mask | None = None
        self.previous = np.full(len(items), np.nan)
        """The last decrement, if it can be compared with the next."""
        self.matrix: tuple[Solver, Mask] | None = None
        """The last scoring matrix and what it held, while it is good for another step."""
        self.is_stale = False

    def run(self, found: Minimum) -> Indices:
        """Step until every item has left, recording each in `found`. Returns those that are unfinished."""
        point, unfinished = self.likelihood.evaluate(found.x[self.items], self.problem.data), []
        steps = _EXACT_STEPS if self.exact and self.to_beat is None else _SCORING_STEPS
        for iteration in range(1, steps + 1):
            slope = self.likelihood.slope(point, with_bend=iteration > 1 or self.far is None)
            step, target = self._aim(point, slope)
            x, deviance, gradient = point.x, point.deviance, slope.gradient
            converged, finished, leaving = self._judge(
                np.abs(np.add.reduce(gradient * step, axis=1)), deviance, iteration
            )
            if self.to_beat is not None:
                is_back = (
                    self._distance(self.to_beat, target)
                    < np.minimum(self._distance(self.to_beat, found.x[self.items]), 1) / 4
                )
                finished, leaving = finished | is_back, leaving | is_back
            if iteration == steps:
                leaving = np.ones(len(x), dtype=bool)
            if gone := np.count_nonzero(leaving):
                # The last step is too small to need checking, unless it runs along a flat direction.
                last = converged & (np.abs(target - x) < 0.1 * (1 + np.abs(x))).all(axis=1)
                ended = self.items[leaving]
                found.x[ended], found.deviance[ended] = (
                    np.where(last[:, None], target, x)[leaving],
                    deviance[leaving],
                )
                found.converged[ended] = converged[leaving]
                found.iterations[ended] += iteration
                unfinished.append(ended[~finished[leaving]])
                if gone == len(x):
                    break
                self._keep(stay := np.flatnonzero(~leaving))
                x, deviance, gradient, target = x[stay], deviance[stay], gradient[stay], target[stay]
            point, length = line_search(self.likelihood, self.problem, x, deviance, gradient, target)
            self._learn(length, x, target, gradient)
        return np.concatenate(unfinished)

    def _aim(self, point: Point, slope: Slope) -> tuple[Array, Array]:
        """The Newton step, and the point within the bounds that it leads to."""
        likelihood, problem, x, gradient = self.likelihood, self.problem, point.x, slope.gradient
        held, caution = (
            x == np.where(gradient > 0, problem.lower, problem.upper),
            Caution(self.far, self.damping),
        )

        def follow(solver: Solver, direct: Array, force: Array | None) -> tuple[Array, Array]:
            step = -solver.solve(direct[..., None], None if force is None else force[..., None])[..., 0]
            return step, within_bounds(solver, likelihood.layout, problem, x, step, gradient)

        self.is_stale = self.matrix is not None and not np.count_nonzero(held != self.matrix[1])
        if self.matrix is not None and self.is_stale:
            return follow(self.matrix[0], gradient, None)
        push = slope.constraint_gradient, point.force
        if not self.exact:
            scoring = likelihood.scoring(point, slope, held, caution)
            self.matrix = (scoring, held) if self.far is None and self.damping is None else None
            return follow(scoring, *push)
        hessian = likelihood.hessian(point, slope, held, caution)
        indefinite = hessian.is_indefinite()
        if not np.count_nonzero(indefinite):
            return follow(hessian, *push)
        step, target = follow(likelihood.scoring(point, slope, held, caution), *push)
        if not indefinite.all():
            for scored, newton in zip((step, target), follow(hessian, *push), strict=True):
                scored[~indefinite] = newton[~indefinite]
        return step, target

    def _judge(self, decrement: Array, deviance: Array, iteration: int) -> tuple[Mask, Mask, Mask]:
        """Which items have converged; which need no more work; and which leave this descent."""
        tolerance = self.problem.tolerance
        if iteration == 1 and self.far is not None:
            # Every item is still cautious, so none can be judged.
            self.previous, self.far, nobody = decrement, decrement > _FAR, ~self.far
            return nobody, nobody, nobody
        # Each step has shrunk the decrement by this ratio, and the last one, still to be taken, will too.
        ratio = decrement / self.previous
        self.previous = decrement
        converged = decrement * np.fmax(np.fmin(3 * ratio, 3), 0.01) < tolerance
        if self.stalled is not None:
            converged |= self.stalled & (decrement < _ROUNDING_NOISE + 1e-10 * deviance)
        finished = converged
        if self.to_beat is not None:
            is_behind = deviance - self.to_beat.deviance[self.items] > 20 * decrement
            finished = converged | (is_behind & ((decrement < _CLOSE) | (iteration > 3)))
        leaving = finished | ~(decrement < np.inf)
        if not self.exact and not self.is_stale and iteration > 2 and np.count_nonzero(slow := ratio > 0.5):
            leaving |= slow & (decrement < _FAR) & (decrement * ratio**_SCORING_PATIENCE > tolerance)
        if self.matrix is not None and np.count_nonzero((decrement > _CLOSE) | (ratio > 0.25)):
            self.matrix = None
        if (bold := self._bold()) is not None:
            # A cautious step promises too little to judge by.
            converged, finished, leaving = converged & bold, finished & bold, leaving & bold
        if self.damping is not None:
            self.previous = np.where(self.damping == 0, decrement, np.nan)
        if self.far is not None:
            self.far = self.far & (decrement > _FAR)
        return converged, finished, leaving if self.stalled is None else leaving | self.stalled

    def _distance(self, incumbent: Incumbent, x: Array) -> Array:
        """The largest difference of a constrained parameter, in nominal widths."""
        return np.sqrt(
            ((x - incumbent.x[self.items]) ** 2 * self.likelihood.constraints.inverse_variance).max(axis=1)
        )

    def _bold(self) -> Mask | None:
        """The items that step without any caution; None if all do."""
        if self.damping is None:
            return None if self.far is None else ~self.far
        return self.damping == 0 if self.far is None else (self.damping == 0) & ~self.far

    def _keep(self, stay: Indices) -> None:
        self.problem, self.items, self.matrix = self.problem.select(stay), self.items[stay], None
        self.far = None if self.far is None else self.far[stay]
        self.damping = None if self.damping is None else self.damping[stay]
        self.previous = self.previous[stay]

    def _learn(self, length: Array | None, x: Array, target: Array, gradient: Array) -> None:
        """From the share of its step that each item could take."""
        self.stalled, curved = None, self.likelihood.curved
        if length is not None:
            # An item that stalls while cautious gets one more try without.
            bold, self.matrix = self._bold(), None
            self.stalled = length == 0 if bold is None else (length == 0) & bold
            self.far = None if self.far is None else self.far & (length > 0)
        if curved is not None and (length is not None or self.damping is not None):
            self.damping = next_damping(self.damping, length, target - x, gradient, curved.bent)
        if self.far is not None and not np.count_nonzero(self.far):
            self.far = None
