"""Confidence sets from the corrected likelihood ratio, with all their pieces."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pyhf_gvm.calibration.distributions import ONE_SIGMA, sigmas
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.estimation.set_search import Reach, SetSearch, highest_piece, search_set
from pyhf_gvm.infer.estimation.toy_sets import ToySetSearch
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    choice,
    probability,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fitter import RIVAL_MARGIN, Fitter
from pyhf_gvm.infer.profiling.setup import CALCTYPES, Method, Setup
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import Interval, Intervals
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.names import Patterns, as_list
from pyhf_gvm.spec.selection import indices_matching


@with_shared_docs
def interval(
    data: Numbers,
    model: AnyModel,
    cl: float | None = None,
    *,
    parameter: str | None = None,
    calctype: str = "asymptotics",
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Interval:
    """Find the values of one parameter that the data allow.

    These are the values where the calibrated profile likelihood ratio is below its threshold. Inputs that
    disagree can split the set into several pieces, and all of them are given. With toys it is the
    construction of Feldman and Cousins, which is also valid for few events and near a bound.

    Parameters
    ----------
    $data_and_model
    $cl
    $parameter
    $calctype
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Interval
        The best value and the pieces of the set. An end is infinite if the data do not confine it.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> print(gvm.infer.interval(data, model))
    68.27% confidence set
    parameter  value    low   high
    ---------  -----  -----  -----
    mu         1.129  0.922  1.351
    Factor 1.036 from pyhf-gvm's own calibration (adjusted).
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    result, _ = _interval(setup.about(parameter), parameter, cl, choice("calctype", calctype, CALCTYPES))
    return reported(result)


@with_shared_docs
def intervals(
    data: Numbers,
    model: AnyModel,
    parameters: Patterns | None = None,
    cl: float | None = None,
    *,
    calctype: str = "asymptotics",
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Intervals:
    """Find the `interval` of each of several parameters, and their correlation.

    Each is found with the others floating. For a joint region, use `likelihood_scan` or `joint_test`.

    Parameters
    ----------
    $data_and_model
    parameters : str or list of str, optional
        Names or wildcards. The default is the measurement's parameters of interest.
    $cl
    $calctype
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Intervals
        The sets, which can be looked up by name, and the correlation matrix.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> result = gvm.infer.intervals(data, model, ["mu", "top_norm"])
    >>> print(f"{result['top_norm'].value:.2f} ± {result['top_norm'].half_width:.2f}")
    1.05 ± 0.05
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    if parameters is None:
        fitter = setup.fitter
        parameters = [fitter.model.labels[fitter.floating_index()], *fitter.model.other_pois]
    known = setup.fitter.model.parameters
    is_fixed = setup.fitter.problem.fixed
    names = []
    for pattern in as_list(parameters):
        found = indices_matching(pattern, known)
        floating = [index for index in found if not is_fixed[index]]
        # If all that match are fixed, the search says so by name.
        names += [known.labels[index] for index in floating or found]
    if not names:
        raise InputError("name at least one parameter.")
    names = list(dict.fromkeys(names))
    result, _ = intervals_of(setup.about(*names), names, cl, choice("calctype", calctype, CALCTYPES))
    return reported(result)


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
    fitter: Fitter,
    names: Sequence[str],
    cl: float | None,
    calibration: Calibration,
    best: Minimum | None = None,
) -> tuple[dict[str, Interval], Minimum]:
    """`confidence_set` for each, and the best fit."""

    def find(name: str, best: Minimum | None) -> tuple[Interval, Minimum]:
        found, search = confidence_set(fitter, name, cl, calibration, best)
        return found, search.best

    return _for_each(names, find, best)


def _for_each(
    names: Sequence[str],
    find: Callable[[str, Minimum | None], tuple[Interval, Minimum]],
    best: Minimum | None = None,
) -> tuple[dict[str, Interval], Minimum]:
    sets: dict[str, Interval] = {}
    while missing := [name for name in names if name not in sets]:
        found, lowest = find(missing[0], best)
        if lowest is not best:
            # The search met a lower minimum, which outdates the sets before it.
            sets.clear()
        sets[missing[0]] = found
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
    reach: Reach | None = None,
) -> tuple[Interval, SetSearch]:
    """`best` is the fit that an earlier set at the same confidence found; `reach` is a similar model's."""
    cl = ONE_SIGMA if cl is None else probability("cl", cl)
    index = fitter.floating_index(parameter)
    level = sigmas((1 - cl) / 2)
    margin = highest_piece(calibration.largest_factor(fitter.likelihood, fitter.problem), level)
    best = best or fitter.best(max(margin, RIVAL_MARGIN))
    search = search_set(Profile(fitter, np.array([index]), calibration, best), level, reach)
    name = fitter.model.labels[index]
    factor = search.factor
    found = _doubts(search, search.pieces, is_asymptotic=True)
    result = Interval(
        name, search.centre, search.pieces, cl, search.at_bound, calibration.recipe, factor, doubts=found
    )
    return result, search


def _doubts(search: SetSearch, pieces: list[tuple[float, float]], *, is_asymptotic: bool) -> list[str]:
    fitter = search.profile.fitter
    name = fitter.model.labels[search.index]
    ends = [end for piece in pieces for end in piece]
    fits = [search.trace.nearest_fit(end) for end in ends if math.isfinite(end)]
    found = doubts.of_fits(fitter, search.best, fits, [search.index])
    if fits and is_asymptotic:
        found += doubts.of_counts(fitter, fits[0].x, fits[-1].x)
    for end in (ends[0], ends[-1]):
        if math.isinf(end):
            found.append(f"The data do not confine {name}: its confidence set has no end.")
        elif end in search.bounds and end != 0:
            found.append(f"The confidence set of {name} ends at its bound {end:g}, not at the threshold.")
    return doubts.merged(found, doubts.of_rivals(fitter, search.best, search.index))
