"""Confidence sets from the corrected likelihood ratio, with all their pieces."""

import math
from typing import Any

import numpy as np

from pyhf_gvm.errors import FitError
from pyhf_gvm.infer import doubts
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.distributions import ONE_SIGMA, sigmas
from pyhf_gvm.infer.fitter import Fitter, probability
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.infer.profile import Profile
from pyhf_gvm.numerics.crossings import Curve
from pyhf_gvm.numerics.minimise import Rivals
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.result import reported

_ROUNDS = 100
_POINTS_AMONG_RIVALS = 41
_UNLIMITED = 1e12
"""A set that reaches this many widths from the best fit has no end."""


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
    fitter, correction, _ = set_up(data, model, **options)
    return reported(confidence_sets(fitter, parameter, cl, correction)[0][0])


def confidence_sets(
    fitter: Fitter, parameter: str | None, cl: float | None, correction: Correction
) -> tuple[list[Interval], Profile]:
    """One for each of the fitter's problems, all searched in the same batches; and the best fits."""
    cl = ONE_SIGMA if cl is None else probability("cl", cl)
    index, level = fitter.floating_index(parameter), sigmas((1 - cl) / 2)
    # A minimum that is higher than the largest threshold has no piece.
    margin = level**2 * correction.largest_factor(fitter.likelihood, fitter.problem) + 0.5
    best, rivals = fitter.best_with_rivals(np.maximum(margin, doubts.RIVAL_MARGIN))
    profile = Profile(fitter, np.array([index]), correction, best)
    close = rivals.deviance < (best.deviance + margin)[rivals.item]
    searches = search_sets(profile, level, Rivals(*(each[close] for each in rivals)))
    return [
        Interval(
            fitter.model.labels[index],
            search.centre,
            search.pieces,
            cl,
            search.at_bound,
            correction.recipe,
            search.factor,
            doubts=_doubts(fitter.item(item), index, search)
            + doubts.of_rivals(fitter.item(item), best, rivals, item, index),
        )
        for item, search in enumerate(searches)
    ], profile


def search_sets(profile: Profile, level: float, rivals: Rivals) -> list["SetSearch"]:
    """Where √w* is below the level, for each problem. A lower best fit met on the way is adopted."""
    fitter, best = profile.fitter, profile.best
    for _ in range(10):
        factors = profile.correction.ratio(fitter.likelihood, fitter.problem, profile.tested, best.x, best.x)
        searches = [
            SetSearch(profile, item, level, float(width * math.sqrt(factor)), rivals, float(factor))
            for item, (width, factor) in enumerate(zip(profile.widths()[:, 0], factors.value, strict=True))
        ]
        if _run(profile, searches):
            return searches
        former = np.array([search.best for search in searches])
        rivals = Rivals(
            *map(np.concatenate, zip(rivals, (np.arange(len(former)), former, best.deviance), strict=True))
        )
    raise FitError("the interval search kept finding lower minima. Check the model for a runaway parameter.")


def _doubts(fitter: Fitter, index: int, search: "SetSearch") -> list[str]:
    name, ends = fitter.model.labels[index], [end for piece in search.pieces for end in piece]
    fits = [search.curve.nearest_fit(end) for end in ends if math.isfinite(end)]
    found = doubts.of_fits(fitter, search.best, fits, [index])
    found += doubts.of_counts(fitter, fits[0], fits[-1]) if fits else []
    for end in (ends[0], ends[-1]):
        if math.isinf(end):
            found.append(f"The data do not confine {name}: its confidence set has no end.")
        elif end in search.bounds and end != 0:
            found.append(f"The confidence set of {name} ends at its bound {end:g}, not at the threshold.")
    return doubts.merged(found)


def _run(profile: Profile, searches: list["SetSearch"]) -> bool:
    """Evaluate what the searches ask for until all are settled; False if a best fit had to be replaced."""
    for attempt in range(_ROUNDS):
        wanted = [(item, *point) for item, search in enumerate(searches) for point in search.wanted(attempt)]
        if not wanted:
            return True
        items, values, starts = map(np.array, zip(*wanted, strict=True))
        try:
            ratios = profile.at(items, values[:, None], starts)
        except FitError as error:
            farthest = values[np.abs(values).argmax()]
            raise FitError(
                f"the search for the interval's ends got as far as {farthest:.4g}, where {error} "
                "If that is far out, the data hardly bound the parameter: give it bounds."
            ) from None
        if ratios.is_lower:
            return False
        for item, value, height, x in zip(
            items, values.tolist(), np.sqrt(ratios.corrected).tolist(), ratios.x, strict=True
        ):
            searches[item].curve.add(value, height, x)
    raise FitError("the ends of the interval could not be located. Look at the likelihood with a scan.")


class SetSearch:
    """One problem's √w*, and the values at which it should be evaluated next."""

    def __init__(
        self, profile: Profile, item: int, level: float, width: float, rivals: Rivals, factor: float
    ) -> None:
        index, problem = int(profile.tested[0]), profile.fitter.problem
        self.best, self.factor = profile.best.x[item].copy(), factor
        self.level, self.width, self.centre = level, width, float(self.best[index])
        self.bounds = float(problem.lower[item, index]), float(problem.upper[item, index])
        self.curve = Curve(1e-2 if profile.correction.toys else 1e-3 * min(level, 1), self.centre, width)
        self.curve.add(self.centre, 0.0, self.best)
        self.pieces: list[tuple[float, float]] = []
        self.at_bound = False
        anchors = {round((x[index] - self.centre) / width, 1): x for x in rivals.x[rivals.item == item]}
        anchors[0] = self.best
        offsets = [-level, level]
        if len(anchors) > 1:
            offsets += np.linspace(
                min(anchors) - 2 * level, max(anchors) + 2 * level, _POINTS_AMONG_RIVALS
            ).tolist()
        self._first = [(float(x[index]), x) for offset, x in anchors.items() if offset]
        for offset in offsets:
            nearest = min(anchors, key=lambda anchor: abs(anchor - offset))
            self._first.append((self._within_bounds(self.centre + offset * width), anchors[nearest]))

    def wanted(self, attempt: int) -> list[tuple[float, Array]]:
        """Values to evaluate, each with a starting point. Once there are none, `pieces` is final."""
        if attempt == 0:
            return self._first
        if self.pieces:
            return []
        curve = self.curve
        crossings = curve.crossings(self.level, attempt)
        values = [crossing.position for crossing in crossings if not crossing.settled]
        ends = [crossing.position for crossing in crossings]
        for side in (0, -1):
            outermost = curve.positions[side]
            if curve.heights[side] > self.level:
                continue
            is_open = outermost == self.bounds[side] or abs(outermost - self.centre) > _UNLIMITED * self.width
            if is_open or math.isinf(further := self._within_bounds(curve.beyond(self.level, side))):
                self.at_bound = True
                ends.append(self.bounds[side])
            elif self.level - curve.heights[side] < 1e-9:
                ends.append(outermost)
            else:
                values.append(further)
        if not values:
            ends.sort()
            self.pieces = list(zip(ends[::2], ends[1::2], strict=True))
        return [(value, curve.start_at(value)) for value in values]

    def _within_bounds(self, value: float) -> float:
        return min(max(value, self.bounds[0]), self.bounds[1])
