"""How much of a step to take, and how much to damp the next one."""

import numpy as np

from pyhf_gvm.numerics.likelihood import Likelihood, Point
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array, Indices

_TRUST_RADIUS = 2.0
_SUFFICIENT = 0.01
"""The share of the promised fall that a step has to deliver."""
_NEGLIGIBLE_DAMPING = 0.05


def line_search(
    likelihood: Likelihood, problem: Problem, x: Array, deviance: Array, gradient: Array, target: Array
) -> tuple[Point, Array | None]:
    """The next point; and the share of the step taken, unless that is 1 for all. It is 0 if none is lower."""
    move, length = target - x, None
    promised = 2 * np.abs(np.add.reduce(gradient * move, axis=1))
    if likelihood.curved is not None and np.count_nonzero(np.abs(move) > _TRUST_RADIUS):
        alphas = likelihood.curved.bent
        reach = (np.abs(move[:, alphas]) / (_TRUST_RADIUS + np.abs(x[:, alphas]))).max(axis=1, initial=1)
        if reach.max() > 1:
            length = 1 / reach
            target = np.where(reach[:, None] > 1, x + length[:, None] * move, target)
    point = likelihood.evaluate(target, problem.data)
    accepted = point.deviance < deviance - _SUFFICIENT * (promised if length is None else promised * length)
    if np.count_nonzero(accepted) == len(x):
        return point, length

    items, reached, target = np.flatnonzero(~accepted), point.deviance[~accepted], target.copy()
    length = np.ones(len(x)) if length is None else length
    for _ in range(40):
        fall = promised[items] * length[items]
        parabola = fall / (2 * (reached - deviance[items] + fall))
        length[items] *= np.fmin(np.fmax(parabola, 0.2), 0.5)
        target[items] = x[items] + length[items, None] * move[items]
        reached = likelihood.evaluate(target[items], problem.data.select(items)).deviance
        fall = promised[items] * length[items]
        failing = ~(reached < deviance[items] - _SUFFICIENT * fall)
        hopeless = failing & ~(fall > 1e-10)
        length[items[hopeless]] = 0
        items, reached = items[failing & ~hopeless], reached[failing & ~hopeless]
        if not len(items):
            break
    length[items] = 0
    target[length == 0] = x[length == 0]
    return likelihood.evaluate(target, problem.data), length


def next_damping(
    damping: Array | None, length: Array | None, move: Array, gradient: Array, alphas: Indices
) -> Array | None:
    """Levenberg's extra precision on the αs: raised where a step was cut, and soon dropped elsewhere.

    Cutting a step holds back every parameter for the sake of one that the yields bend with.
    """
    relaxed = np.zeros(len(move)) if damping is None else damping / 8
    if length is not None:
        distance = (move[:, alphas] ** 2).sum(axis=1)
        needed = np.abs((gradient * move).sum(axis=1)) / distance * (1 / length - 1)
        is_cut = (length > 0) & (length < 0.6) & (distance > 0.1)
        relaxed = np.where(is_cut, np.maximum(32 * relaxed, needed / 4), relaxed * (length > 0))
    relaxed[relaxed < _NEGLIGIBLE_DAMPING] = 0
    return relaxed if np.count_nonzero(relaxed) else None
