"""Confidence sets from the corrected likelihood ratio, with all their pieces."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyhf_gvm.calibration.distributions import ONE_SIGMA, sigmas
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.estimation.set_search import SetSearch, highest_piece, search_set
from pyhf_gvm.infer.estimation.toy_sets import ToySetSearch
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import RIVAL_MARGIN, Fitter, choice, probability
from pyhf_gvm.infer.profiling.setup import CALCTYPES, Setup, set_up
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import Interval, Intervals
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.selection import indices_matching


def interval(
    data: Any,
    model: Any,
    cl: float | None = None,
    *,
    parameter: str | None = None,
    calctype: str = "asymptotics",
    **options: Any,
) -> Interval:
    """The values of a parameter that the data allow at confidence `cl`; by default, one sigma.

    The default allows for ε, but not for few events. With those, use `calctype="toybased"`: the construction
    of Feldman and Cousins. Without `ntoys`, it draws enough for a Monte Carlo error under 1%.
    """
    setup = set_up(data, model, **options)
    return reported(_interval(setup, parameter, cl, choice("calctype", calctype, CALCTYPES))[0])


def intervals(
    data: Any,
    model: Any,
    parameters: str | Sequence[str] | None = None,
    cl: float | None = None,
    *,
    calctype: str = "asymptotics",
    **options: Any,
) -> Intervals:
    """`interval` for each of several parameters, given by names or wildcards, and their correlation.

    By default they are the measurement's POIs.
    """
    setup = set_up(data, model, **options)
    if parameters is None:
        fitter = setup.fitter
        parameters = [fitter.model.labels[fitter.floating_index()], *fitter.model.other_pois]
    known = setup.fitter.model.parameters
    is_fixed = setup.fitter.problem.fixed
    names = []
    for pattern in [parameters] if isinstance(parameters, str) else parameters:
        found = indices_matching(pattern, known)
        names += [known.labels[i] for i in [i for i in found if not is_fixed[i]] or found]
    if not names:
        raise InputError("name at least one parameter.")
    return reported(
        intervals_of(setup, list(dict.fromkeys(names)), cl, choice("calctype", calctype, CALCTYPES))[0]
    )


def intervals_of(
    setup: Setup, names: Sequence[str], cl: float | None, calctype: str
) -> tuple[Intervals, Minimum]:
    """With the best fit."""
    sets, best = _for_each(names, lambda name, best: _interval(setup, name, cl, calctype, best))
    indices = np.array([setup.fitter.floating_index(name) for name in names])
    correlation = FitDetails(setup.fitter, best, setup.calibration.analytic).correlation(indices)
    ordered = tuple(sets.values())
    return Intervals(ordered, correlation, doubts=doubts.merged(*(each.doubts for each in ordered))), best


def confidence_sets(
    fitter: Fitter, names: Sequence[str], cl: float | None, calibration: Calibration
) -> tuple[dict[str, Interval], Minimum]:
    """`confidence_set` for each, and the best fit."""

    def find(name: str, best: Minimum | None) -> tuple[Interval, Minimum]:
        found, search = confidence_set(fitter, name, cl, calibration, best)
        return found, search.best

    return _for_each(names, find)


def _for_each(
    names: Sequence[str], find: Callable[[str, Minimum | None], tuple[Interval, Minimum]]
) -> tuple[dict[str, Interval], Minimum]:
    sets: dict[str, Interval] = {}
    best = None
    while missing := [name for name in names if name not in sets]:
        found, lowest = find(missing[0], best)
        # A search can meet a lower minimum, which outdates the sets before it.
        sets = (sets if lowest is best else {}) | {missing[0]: found}
        best = lowest
    assert best
    return {name: sets[name] for name in names}, best


def _interval(
    setup: Setup, parameter: str | None, cl: float | None, calctype: str, best: Minimum | None = None
) -> tuple[Interval, Minimum]:
    fitter, calibration, toy_options = setup
    is_asymptotic = calctype == "asymptotics"
    start, search = confidence_set(
        fitter, parameter, cl, calibration if is_asymptotic else calibration.analytic, best
    )
    if is_asymptotic:
        return start, search.best
    toys = ToySetSearch(search, start.cl, toy_options)
    by_toys = replace(
        start,
        pieces=toys.pieces,
        at_bound=any(end in search.bounds for piece in toys.pieces for end in piece),
        half_width_error=toys.half_width_error,
        toys=toys.count,
        doubts=_doubts(search, toys.pieces, is_asymptotic=False),
    )
    return by_toys, search.best


def confidence_set(
    fitter: Fitter,
    parameter: str | None,
    cl: float | None,
    calibration: Calibration,
    best: Minimum | None = None,
) -> tuple[Interval, SetSearch]:
    """`best` is the fit that an earlier set at the same confidence found."""
    cl = ONE_SIGMA if cl is None else probability("cl", cl)
    index = fitter.floating_index(parameter)
    level = sigmas((1 - cl) / 2)
    margin = highest_piece(calibration.largest_factor(fitter.likelihood, fitter.problem), level)
    best = best or fitter.best(max(margin, RIVAL_MARGIN))
    search = search_set(Profile(fitter, np.array([index]), calibration, best), level)
    name = fitter.model.labels[index]
    factor = search.factor
    found = _doubts(search, search.pieces, is_asymptotic=True)
    return Interval(
        name, search.centre, search.pieces, cl, search.at_bound, calibration.recipe, factor, doubts=found
    ), search


def _doubts(search: SetSearch, pieces: list[tuple[float, float]], *, is_asymptotic: bool) -> list[str]:
    fitter = search.profile.fitter
    name = fitter.model.labels[search.index]
    ends = [end for piece in pieces for end in piece]
    fits = [search.trace.nearest_fit(end) for end in ends if math.isfinite(end)]
    found = doubts.of_fits(fitter, search.best, fits, [search.index])
    found += doubts.of_counts(fitter, fits[0].x, fits[-1].x) if fits and is_asymptotic else []
    for end in (ends[0], ends[-1]):
        if math.isinf(end):
            found.append(f"The data do not confine {name}: its confidence set has no end.")
        elif end in search.bounds and end != 0:
            found.append(f"The confidence set of {name} ends at its bound {end:g}, not at the threshold.")
    return doubts.merged(found, doubts.of_rivals(fitter, search.best, search.index))
