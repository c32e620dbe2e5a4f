"""Confidence sets from the corrected likelihood ratio, with all their pieces."""

import math
from typing import Any

import numpy as np

from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.distributions import ONE_SIGMA, sigmas
from pyhf_gvm.infer.fitter import Fitter, probability
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.infer.profile import Profile
from pyhf_gvm.numerics.crossings import Curve
from pyhf_gvm.numerics.minimise import Rivals
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.estimates import Interval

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
    return confidence_sets(fitter, parameter, cl, correction)[0][0]


def confidence_sets(
    fitter: Fitter, parameter: str | None, cl: float | None, correction: Correction
) -> tuple[list[Interval], Profile]:
    """One for each of the fitter's problems, all searched in the same batches; and the best fits."""
    cl = ONE_SIGMA if cl is None else probability("cl", cl)
    index, level = fitter.floating_index(parameter), sigmas((1 - cl) / 2)
    fitter = fitter.past_default_bound(index)
    # No Bartlett factor exceeds this, so a minimum that is higher still has no piece.
    largest = 1 + (fitter.problem.data.k / 2 * (2 * fitter.likelihood.terms.size + 3)).max(axis=1, initial=0)
    best, rivals = fitter.best_with_rivals(level**2 * largest + 0.5)
    profile = Profile(fitter, np.array([index]), correction, best)
    for _ in range(10):
        factors = correction.ratio(fitter.likelihood, fitter.problem, profile.tested, best.x, best.x).value
        widths = profile.widths()[:, 0] * np.sqrt(factors)
        searches = [_Search(profile, item, level, float(width), rivals) for item, width in enumerate(widths)]
        if _run(profile, searches):
            break
        former = np.array([search.best for search in searches])
        rivals = Rivals(
            *map(np.concatenate, zip(rivals, (np.arange(len(former)), former, best.deviance), strict=True))
        )
    else:
        raise FitError(
            "the interval search kept finding lower minima. Check the model for a runaway parameter."
        )
    name = fitter.model.labels[index]
    return [
        Interval(name, s.centre, s.pieces, cl, s.at_bound, correction.recipe, float(factor))
        for s, factor in zip(searches, factors, strict=True)
    ], profile


def _run(profile: Profile, searches: list["_Search"]) -> bool:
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


class _Search:
    """One problem's √w*, and the values at which it should be evaluated next."""

    def __init__(self, profile: Profile, item: int, level: float, width: float, rivals: Rivals) -> None:
        index, problem = int(profile.tested[0]), profile.fitter.problem
        self.best = profile.best.x[item].copy()
        self.level, self.width, self.centre = level, width, float(self.best[index])
        self.bounds = float(problem.lower[item, index]), float(problem.upper[item, index])
        self.curve = Curve(tolerance=1e-2 if profile.correction.toys else 1e-3 * min(level, 1))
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
            if is_open or math.isinf(
                further := self._within_bounds(curve.beyond(self.level, side, self.centre))
            ):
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
