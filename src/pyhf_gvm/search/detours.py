"""Minima that lie several moves away, behind higher ones.

With heavy tails, quite another set of terms may explain the same tension. No single restart gets there, so
the search goes on from minima that are *not* lower: those with a part of the present explanation barred.
"""

from collections.abc import Iterator

import numpy as np

from pyhf_gvm._compiled import Deviance, GlobalFit
from pyhf_gvm.arrays import Array
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.minimize.newton_settings import NewtonSettings
from pyhf_gvm.search.search_settings import SearchSettings

_BARRED, _FREE, _SLACK = 0.01, 30.0, 10.0
"""Scales: of a barred term, of the others beside it, and of all where none is barred."""
_ROUGH = 0.05
"""The tolerance of the fit at those scales, which only has to arrive in another basin."""
_DISTINCT = 1e-3
_MOST_GAINS = 5


def after_detours(likelihood: Likelihood, problem: Problem, found: Minimum, margin: float) -> Minimum:
    """The lowest of `found` and the ends of its detours, with the others among its rivals."""
    search = likelihood.tool(_screens_only)
    best, ends = found, [found]
    for _ in range(_MOST_GAINS):
        for scales in _scales_to_try(best, likelihood.terms.count):
            ends.append(end := _detour(search, problem, best.x, scales, margin))
            if _is_sound(end) and end.deviance < best.deviance - _DISTINCT:
                best = end._replace(has_changed_valley=True)
                break
        else:
            break
    met = [rival for end in filter(_is_sound, ends) for rival in ((end.deviance, end.x), *end.rivals)]
    others = [rival for rival in met if _DISTINCT < rival[0] - best.deviance < margin]
    return best._replace(rivals=(*best.rivals, *others), iterations=sum(end.iterations for end in ends))


def _screens_only(deviance: Deviance) -> GlobalFit:
    """The other restarts hardly depend on where the search stands, and have been made."""
    settings = SearchSettings(
        tension=np.inf,
        temptation=np.inf,
        mild_temptation=np.inf,
        most_outvoted=0,
        random_work=0,
        displacing_work=0,
    )
    return GlobalFit(deviance, NewtonSettings(), settings)


def _scales_to_try(best: Minimum, terms: int) -> Iterator[Array]:
    yield np.full(terms, _SLACK)
    for barred in best.heavy_tails:
        yield np.where(np.arange(terms) == barred, _BARRED, _FREE)


def _detour(search: GlobalFit, problem: Problem, start: Array, scales: Array, margin: float) -> Minimum:
    held = problem.at_scales(scales)._replace(tolerance=_ROUGH)
    away = Minimum(*search.minimise(held, start, 0.0, is_local=True))
    end = Minimum(*search.minimise(problem, away.x, margin, is_local=False))
    return end._replace(iterations=away.iterations + end.iterations)


def _is_sound(end: Minimum) -> bool:
    return end.converged and not end.is_inverted
