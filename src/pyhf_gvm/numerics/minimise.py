"""The global minimum: descend, look for other minima, and move to the lowest until none is lower."""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.numerics.edges import local_minimum
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.other_minima import alpha_starts, scale_starts, scattered_starts
from pyhf_gvm.numerics.problem import Incumbent, Minimum, Problem
from pyhf_gvm.numerics.terms import Array, Indices, Mask

_DISTINCT = 1e-4
_ROUNDS = 12


class Rivals(NamedTuple):
    """Local minima met on the way. The global ones and repeats may be among them."""

    item: Indices
    x: Array
    deviance: Array


def minimise(likelihood: Likelihood, problem: Problem, start: Array) -> Minimum:
    """The global minimum of each item."""
    return minimise_with_rivals(
        likelihood, problem, start, np.zeros(len(start)), np.zeros(len(start), dtype=bool)
    )[0]


def minimise_with_rivals(
    likelihood: Likelihood, problem: Problem, start: Array, margin: Array, thorough: Mask
) -> tuple[Minimum, Rivals]:
    """The global minimum of each item, and its other minima that are within `margin` of that.

    A `thorough` item also gets random restarts if it fits badly. That is for best fits, not tested values.
    """
    parts = likelihood.batches(len(start))
    with np.errstate(all="ignore"):
        if len(parts) == 1:
            return _search(likelihood, problem, start, margin, thorough)
        minima, rivals = zip(
            *[_search(likelihood, problem.select(p), start[p], margin[p], thorough[p]) for p in parts],
            strict=True,
        )
    shifted = [each._replace(item=each.item + part.start) for each, part in zip(rivals, parts, strict=True)]
    return Minimum.join(list(minima)), Rivals(*map(np.concatenate, zip(*shifted, strict=True)))


def _search(
    likelihood: Likelihood, problem: Problem, start: Array, margin: Array, thorough: Mask
) -> tuple[Minimum, Rivals]:
    best, point = local_minimum(likelihood, problem, start)
    items, searched, left = np.arange(len(start)), problem, None
    met = [Rivals(items, point.x.copy(), point.deviance)]
    for _ in range(_ROUNDS):
        proposals = (
            alpha_starts(likelihood, searched, point, left),
            scale_starts(likelihood, searched, point, margin[items]),
            scattered_starts(likelihood, point, start[items], thorough[items]),
        )
        if not any(len(which) for which, _ in proposals):
            break
        which, starts = (np.concatenate(part) for part in zip(*proposals, strict=True))
        owner = items[which]
        current = np.where(best.converged, best.deviance, np.inf)[owner]
        to_beat = current + margin[owner] - 10 * _DISTINCT
        home = np.where(best.converged[:, None], best.x, np.nan)[owner]
        tries = [
            local_minimum(
                likelihood, problem.select(owner[part]), starts[part], Incumbent(to_beat[part], home[part])
            )[0]
            for part in likelihood.batches(len(owner))
        ]
        tried = Minimum.join(tries)
        met.append(Rivals(owner[tried.converged], tried.x[tried.converged], tried.deviance[tried.converged]))
        # A fit that got lower without converging shows that the present minimum is not the answer.
        lower = np.flatnonzero(
            tried.deviance < np.where(tried.converged, current, best.deviance[owner]) - _DISTINCT
        )
        if not len(lower):
            break
        lower = lower[np.argsort(tried.deviance[lower] + 10 * _DISTINCT * ~tried.converged[lower])]
        items, first = np.unique(owner[lower], return_index=True)
        winners = tried.select(lower[first])
        for place in np.flatnonzero(~winners.converged):
            part = slice(place, place + 1)
            winners.assign(part, local_minimum(likelihood, problem.select(items[part]), winners.x[part])[0])
        left = best.x[items]
        best.assign(items, winners._replace(iterations=winners.iterations + best.iterations[items]))
        searched = problem.select(items)
        point = likelihood.evaluate(winners.x, searched.data)
    item, x, deviance = met[0] if len(met) == 1 else map(np.concatenate, zip(*met, strict=True))
    close = deviance < (best.deviance + margin)[item]
    return best, Rivals(item[close], x[close], deviance[close])
