"""A fit's covariance: from the curvature, and from the profile likelihood where that means nothing.

A Gaussian covariance is d dᵀ plus the covariance with one parameter held, where d is the step to the
end of that parameter's one-sigma interval. The same sum serves at a bound and along a flat direction,
with d taken from the true profile. Both ends of d fit the data, so predicted yields get sane errors too.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.fitter import Fitter
from pyhf_gvm.infer.intervals import SetSearch, search_sets
from pyhf_gvm.infer.profile import Profile
from pyhf_gvm.numerics.covariance import Curvature, undetermined
from pyhf_gvm.numerics.information import column_blocks
from pyhf_gvm.numerics.minimise import Rivals
from pyhf_gvm.numerics.problem import Minimum
from pyhf_gvm.numerics.terms import Array, Indices, Mask

_AGREEMENT = 1.5
"""A curvature error within this factor of the profile's is kept, as it is what other tools report."""
_MOST_REFITTED = 30
"""Beyond this many profiles, as with hundreds of empty bins, a parameter is scanned with all else held."""


class Uncertainties:
    """The corrected covariance of one best fit. Nothing is computed until it is asked for."""

    def __init__(self, fitter: Fitter, best: Minimum, correction: Correction) -> None:
        self.fitter, self.best, self.correction = fitter, best, correction.analytic
        model, is_fixed = fitter.model, fitter.problem.fixed[0]
        index = None if model.poi_name is None else model.parameters.index(model.poi_name)
        self._poi = None if index is None or is_fixed[index] else index
        # Now, while the executor is alive: a result must pickle, and an executor doesn't.
        self._toy_factor = None if correction.toys is None else self._poi_factor(correction)

    def uncertainty(self) -> Array:
        return np.sqrt(self.covariance.variances * self._factors)

    def correlation(self) -> Array:
        floating = np.flatnonzero(~self.fitter.problem.fixed[0])
        matrix = np.zeros((self.fitter.likelihood.size,) * 2)
        for indices in column_blocks(floating):
            matrix[:, indices] = self.covariance.columns(indices)
        widths = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), np.inf))
        matrix = np.nan_to_num(matrix / widths / widths[:, None])
        matrix = ((matrix + matrix.T) / 2).clip(-1, 1)
        matrix[floating, floating] = 1
        return matrix

    def bartlett_factor(self) -> float:
        return self._toy_factor or self._poi_factor(self.correction)

    @cached_property
    def covariance(self) -> "Covariance":
        """Before the correction."""
        return Covariance(self.fitter, self.best, self.correction, self._factors)

    @cached_property
    def _factors(self) -> Array:
        factors = self.correction.each_parameter(self.fitter.likelihood, self.fitter.problem, self.best.x)
        if self._poi is not None:
            factors[self._poi] = self.bartlett_factor()
        return np.where(factors > 0, factors, 1.0)

    def _poi_factor(self, correction: Correction) -> float:
        if self._poi is None:
            return 1.0
        likelihood, problem, x = self.fitter.likelihood, self.fitter.problem, self.best.x
        return float(correction.ratio(likelihood, problem, np.array([self._poi]), x, x).value[0])


class Covariance:
    """Σ d dᵀ over the `profiled` parameters, plus the inverse curvature with those held."""

    def __init__(self, fitter: Fitter, best: Minimum, correction: Correction, factors: Array) -> None:
        self._fitter, self._best, self._correction, self._factors = fitter, best, correction, factors
        problem, self._x = fitter.problem, best.x[0]
        self.profiled: list[int] = []
        self._steps: list[Array] = []
        self._is_endless = np.zeros(len(self._x), dtype=bool)
        self._held, self._walls = problem.fixed[0].copy(), fitter.at_zero_yield(self._x)
        resting = ~self._held & ((self._x <= problem.lower[0]) | (self._x >= problem.upper[0]))
        for index in sorted(
            np.flatnonzero(resting).tolist(), key=lambda i: not fitter.model.parameters.owners[i].is_scalar
        ):
            self._adopt(index, self._profile_step(index))
        checked: set[int] = set()
        while True:
            self._curvature = Curvature(fitter.likelihood, problem, best.x, self._held, self._walls)
            variances = self._curvature.variances()
            if not self._replace_one(variances, checked):
                break
        self.variances = variances + sum(step**2 for step in self._steps)
        self.variances[self._is_endless] = np.inf

    def columns(self, indices: Indices) -> Array:
        """(parameters, len(indices))"""
        return self._curvature.columns(indices) + sum(np.outer(step, step[indices]) for step in self._steps)

    def _replace_one(self, variances: Array, checked: set[int]) -> bool:
        """Profile the first parameter whose curvature error turns out to be wrong, if there is one."""
        for index in self._suspects(variances):
            error = math.sqrt(variances[index])
            if index in checked or self._is_parabolic(index, error):
                continue
            step = self._profile_step(index)
            if not abs(step[index]) / _AGREEMENT < error < abs(step[index]) * _AGREEMENT:
                self._adopt(index, step)
                return True
            checked.add(index)
        return False

    def _suspects(self, variances: Array) -> list[int]:
        """The parameters whose error is so large, or so small, that the curvature may not describe it."""
        fitter, x = self._fitter, self._x
        likelihood, problem, errors = fitter.likelihood, fitter.problem, np.sqrt(variances)
        is_free = likelihood.constraints.widths == 0
        room = np.minimum(x - problem.lower[0], problem.upper[0] - x)
        if likelihood.bins.any_poisson:
            room = np.minimum(room, np.abs(x))
        scales = likelihood.terms.spread(likelihood.constraints.pulls(x[None], problem.data).scales, len(x))[
            0
        ]
        # Twice its constraint's width is possible only where the yields' curvature nearly cancels that.
        room = np.where(is_free, room, 2 * likelihood.constraints.widths * np.sqrt(np.maximum(scales, 1)))
        suspect: Mask = ~self._held & (~(errors < room) | (is_free & self._walls.any()))
        suspect[
            undetermined(likelihood, problem.holding(np.flatnonzero(self._held), x[self._held]), x[None])[0]
        ] = True
        return sorted(np.flatnonzero(suspect).tolist(), key=lambda index: not is_free[index])

    def _is_parabolic(self, index: int, error: float) -> bool:
        """Whether −2 ln L has risen by about 1 where the curvature says so, on at least one side."""
        if not 0 < error < math.inf:
            return False
        problem, step = self._fitter.problem, self._curvature.columns(np.array([index]))[:, 0] / error
        for end in (self._x + step, self._x - step):
            if problem.lower[0, index] <= end[index] <= problem.upper[0, index]:
                with np.errstate(all="ignore"):
                    point = self._fitter.likelihood.evaluate(problem.clip(end[None]), problem.data)
                if _AGREEMENT**-2 < point.deviance[0] - self._best.deviance[0] < _AGREEMENT**2:
                    return True
        return False

    def _profile_step(self, index: int) -> Array:
        """Half of the way across the one-sigma set; or, if a boundary cuts that, the way to its far end."""
        held = self._held.copy()
        if len(self.profiled) >= _MOST_REFITTED:
            held = np.arange(len(held)) != index
        try:
            search = self.one_sigma_search(index, held)
        except FitError:
            # The search fails far out along a direction that nothing confines.
            return np.where(np.arange(len(held)) == index, np.inf, 0.0)
        ends = piece_around_centre(search)
        steps = [self._step_to(search, index, end) for end in ends]
        longer = max(steps, key=lambda step: abs(step[index]))
        is_cut = search.at_bound or min(abs(step[index]) for step in steps) < 1e-3 * abs(longer[index])
        return (longer if is_cut else (steps[1] - steps[0]) / 2) / math.sqrt(self._factors[index])

    def _step_to(self, search: SetSearch, index: int, end: float) -> Array:
        step = (search.curve.start_at(end) if math.isfinite(end) else self._x) - self._x
        step[index] = end - self._x[index]
        return step

    def one_sigma_search(self, index: int, held: Mask) -> SetSearch:
        """One parameter's confidence set, in the valley of the best fit."""
        problem = self._fitter.problem.holding(np.flatnonzero(held), self._x[held])
        fitter = replace(self._fitter, problem=problem, start=self._best.x)
        profile = Profile(fitter, np.array([index]), self._correction, self._best.select(np.array([0])))
        return search_sets(profile, 1.0, Rivals(np.zeros(0, np.intp), self._best.x[:0], np.zeros(0)))[0]

    def _adopt(self, index: int, step: Array) -> None:
        self.profiled.append(index)
        if math.isinf(step[index]):
            # So are those that move with it.
            problem = self._fitter.problem.holding(np.flatnonzero(self._held), self._x[self._held])
            lost = undetermined(self._fitter.likelihood, problem, self._best.x)[0]
            self._is_endless[lost if index in lost else index] = True
        else:
            self._steps.append(step)
        self._held[index] = True


def piece_around_centre(search: SetSearch) -> tuple[float, float]:
    return min(search.pieces, key=lambda piece: max(piece[0] - search.centre, search.centre - piece[1]))
