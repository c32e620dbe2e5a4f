"""A confidence set from toys: Neyman's construction, ordered by the likelihood ratio (Feldman and Cousins).

The toys at each value are drawn around the fit to the data at that value.
"""

import math
from bisect import insort
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.asymptotics import cls_height
from pyhf_gvm.calibration.toy_runs import (
    MOST_DEFAULT_TOYS,
    Statistic,
    ToyOptions,
    ToySource,
    blocks_of,
    run_toys,
    tail_fraction,
)
from pyhf_gvm.errors import FitError, InputError
from pyhf_gvm.infer.estimation.set_search import SetSearch
from pyhf_gvm.infer.profiling.statistic import toy_ratio
from pyhf_gvm.likelihood.problem import Problem
from pyhf_gvm.results.toy_counts import ToyCount

PRECISION = 0.007
"""The relative Monte Carlo error of the half-width that the default number of toys aims at."""
_MORE_WITH_TIES = 4
"""With counts alone, the p-value is a sawtooth with flat stretches, and equal toys need only one fit."""
_FEWEST_BEYOND = 5
_FIRST_SHARE, _CLEAR = 6, 4.0
"""A value is decided by a sixth of its toys, if their p-value is this many errors from the level."""
_STEP, _RESOLUTION = 0.15, 0.004
"""Both relative to an end's distance from the centre."""
_STRAIGHT = 0.2
"""In σ. Over less than this, the curve is interpolated."""
_TOOTH_SLOPE, _TOOTH_HEIGHT = 2.5, 2.5
"""The steepest that ln p rises along a tooth, per unit of that distance; and the most that p does."""
_MOST_VALUES = 300


class ToySetSearch:
    """It moves the ends that the asymptotic search found. After that, `pieces` is the confidence set."""

    def __init__(self, search: SetSearch, cl: float, options: ToyOptions) -> None:
        self._search = search
        self._level = 1 - cl
        self._has_ties = self._source(search.best.x).has_ties
        self._options = replace(options, ntoys=self._default_toys()) if options.may_draw_more else options
        if self._level * self._options.ntoys < _FEWEST_BEYOND:
            raise InputError(
                f"ntoys is {self._options.ntoys}, too few for a confidence level of {cl:.10g}. Give at least "
                f'{math.ceil(_FEWEST_BEYOND / self._level):,}, or use calctype="asymptotics".'
            )
        self.count = ToyCount(0, 0, options.seed)
        self._p_values = {search.centre: 1.0}
        self._variance = 0.0
        self.pieces = self._find_pieces()
        self.half_width_error = math.sqrt(self._variance) / 2

    def _default_toys(self) -> int:
        needed = (self._height_error(1) / (self._search.level * PRECISION)) ** 2 / 2
        if self._has_ties:
            needed *= _MORE_WITH_TIES
        return min(math.ceil(needed / 1000) * 1000, MOST_DEFAULT_TOYS)

    def _height_error(self, ntoys: int) -> float:
        """In σ, for a p-value at the level."""
        return math.sqrt(self._level * (1 - self._level) / ntoys) / (2 * NormalDist().pdf(self._search.level))

    def _find_pieces(self) -> list[tuple[float, float]]:
        search, pieces = self._search, []
        for piece in search.pieces:
            low, high = piece
            inside = search.centre if piece == search.central_piece() else (low + high) / 2
            if math.isinf(inside):
                pieces.append(piece)
            elif self._p_value(inside) > self._level:
                pieces.append((self._end(inside, low, 0), self._end(inside, high, 1)))
        return _merged(pieces)

    def _end(self, inside: float, guess: float, side: int) -> float:
        """The outermost accepted value on one side, 0 for below and 1 for above."""
        search = self._search
        bound = search.bounds[side]
        sign = 1 if side else -1
        if math.isinf(guess) or inside == bound:
            return bound
        reach = abs(guess - inside) or search.width
        room = abs(bound - inside)
        distances = [0.0]
        p_values = {0.0: self._p_value(inside)}
        wanted: float | None = min(reach, room)
        while wanted is not None:
            if len(distances) > _MOST_VALUES:
                raise FitError("the toys do not confine the parameter. Look at the likelihood with a scan.")
            insort(distances, wanted)
            p_values[wanted] = self._p_value(bound if wanted == room else inside + sign * wanted)
            wanted = self._next_distance([(each, p_values[each]) for each in distances], reach, room)
        last = max(each for each in distances if p_values[each] > self._level)
        if last == room:
            return bound
        beyond = distances[distances.index(last) + 1]
        distance = float(
            np.interp(search.level, [_height(p_values[x]) for x in (last, beyond)], [last, beyond])
        )
        self._variance += (self._height_error(self._options.ntoys) * distance / search.level) ** 2
        return inside + sign * distance

    def _next_distance(self, points: list[tuple[float, float]], reach: float, room: float) -> float | None:
        """From the distances tried so far, each with its p-value."""
        farthest, p_value = points[-1]
        if farthest < room and p_value * (_TOOTH_HEIGHT if self._has_ties else 1) > self._level:
            return min(farthest * (1 + _STEP * (1 if farthest < 2 * reach else 5)), room)
        if p_value > self._level:
            return None
        for (near, near_p), (far, far_p) in reversed(list(pairwise(points))):
            gap, rise = (far - near) / max(far, reach), _height(far_p) - _height(near_p)
            if near_p > self._level:
                if gap < _RESOLUTION or (rise < _STRAIGHT and not self._has_ties):
                    return None
                # A little inside the estimate of the crossing, so that the bracket closes from both sides.
                share = (self._search.level - _STRAIGHT / 3 - _height(near_p)) / rise
                return near + (far - near) * (share if share > 0.5 and not self._has_ties else 0.5)
            if self._has_ties and gap > _RESOLUTION and near_p * math.exp(_TOOTH_SLOPE * gap) > self._level:
                return (near + far) / 2
        return None

    def _p_value(self, value: float) -> float:
        if value not in self._p_values:
            self._search.trace.add(value)
            ratio = self._search.trace.ratios[value]
            is_possible = math.isfinite(ratio.raw)
            self._p_values[value] = self._share_reaching(ratio.fit.x, ratio.corrected) if is_possible else 0.0
        return self._p_values[value]

    def _share_reaching(self, x: Array, observed: float) -> float:
        profile, options = self._search.profile, self._options
        statistic: Statistic = partial(toy_ratio, profile.fitter.model, profile.calibration, profile.tested)
        run = partial(run_toys, self._source(x), _Remembered(statistic) if self._has_ties else statistic)
        blocks = blocks_of(options.ntoys)
        first = math.ceil(len(blocks) / _FIRST_SHARE)
        toys = run(options, blocks=blocks[:first])
        tail = tail_fraction(toys, observed)
        if abs(tail.p_value - self._level) < _CLEAR * math.sqrt(self._level / len(toys)):
            toys = np.concatenate([toys, run(options, blocks=blocks[first:])])
            tail = tail_fraction(toys, observed)
        self.count += options.count(toys)
        return tail.p_value

    def _source(self, x: Array) -> ToySource:
        profile = self._search.profile
        return ToySource.at(profile.fitter.likelihood, profile.fitter.problem, x, profile.tested)


class _Remembered:
    """A statistic that fits equal toys once."""

    def __init__(self, statistic: Statistic) -> None:
        self._statistic = statistic
        self._known: dict[bytes, Sequence[float]] = {}

    def __call__(self, toy: Problem, truth: Array) -> Sequence[float]:
        key = toy.data.counts.tobytes() + toy.data.auxiliary.tobytes()
        if key not in self._known:
            self._known[key] = self._statistic(toy, truth)
        return self._known[key]


def _height(p_value: float) -> float:
    """In two-sided σ."""
    return min(cls_height(p_value), 10.0)


def _merged(pieces: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for low, high in sorted(pieces):
        if merged and low <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged
