"""Confidence sets from the corrected likelihood ratio, with all their pieces."""

import math
from typing import Any

import numpy as np

from pyhf_gvm.calibration.distributions import ONE_SIGMA, sigmas
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.infer.estimation.set_search import SetSearch, highest_piece, search_set
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import RIVAL_MARGIN, Fitter, probability
from pyhf_gvm.infer.profiling.setup import set_up
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.result import reported


def interval(
    data: Any,
    model: Any,
    cl: float | None = None,
    *,
    parameter: str | None = None,
    **options: Any,
) -> Interval:
    """The values of a parameter that the data allow at confidence `cl`; by default, one sigma.

    This is asymptotic in the counts: the correction is for ε, not for few events.
    """
    fitter, calibration, _ = set_up(data, model, **options)
    return reported(confidence_set(fitter, parameter, cl, calibration)[0])


def confidence_set(
    fitter: Fitter,
    parameter: str | None,
    cl: float | None,
    calibration: Calibration,
    best: Minimum | None = None,
) -> tuple[Interval, SetSearch]:
    """`best` is the fit that an earlier set at the same confidence found."""
    cl = ONE_SIGMA if cl is None else probability("cl", cl)
    index, level = fitter.floating_index(parameter), sigmas((1 - cl) / 2)
    margin = highest_piece(calibration.largest_factor(fitter.likelihood, fitter.problem), level)
    best = best or fitter.best(max(margin, RIVAL_MARGIN))
    search = search_set(Profile(fitter, np.array([index]), calibration, best), level)
    name, factor = fitter.model.labels[index], search.factor
    found = _doubts(fitter, search) + doubts.of_rivals(fitter, search.best, index)
    return Interval(
        name, search.centre, search.pieces, cl, search.at_bound, calibration.recipe, factor, doubts=found
    ), search


def _doubts(fitter: Fitter, search: SetSearch) -> list[str]:
    name, ends = fitter.model.labels[search.index], [end for piece in search.pieces for end in piece]
    fits = [search.trace.nearest_fit(end) for end in ends if math.isfinite(end)]
    found = doubts.of_fits(fitter, search.best, fits, [search.index])
    found += doubts.of_counts(fitter, fits[0].x, fits[-1].x) if fits else []
    for end in (ends[0], ends[-1]):
        if math.isinf(end):
            found.append(f"The data do not confine {name}: its confidence set has no end.")
        elif end in search.bounds and end != 0:
            found.append(f"The confidence set of {name} ends at its bound {end:g}, not at the threshold.")
    return doubts.merged(found)
