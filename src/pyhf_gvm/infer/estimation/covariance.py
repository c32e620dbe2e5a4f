"""A fit's covariance: from the curvature, and from the profile likelihood where that means nothing.

A Gaussian covariance is d dᵀ plus the covariance with one parameter held, where d is the step to the
end of that parameter's one-sigma interval. The same sum serves at a bound and along a flat direction,
with d taken from the true profile. Both ends of d fit the data, so predicted yields get sane errors too.
"""

import math

import numpy as np

from pyhf_gvm.arrays import Array, Indices, Mask, unit_vectors
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.estimation.set_search import SetSearch, search_set
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.curvature import Curvature, undetermined
from pyhf_gvm.likelihood.problem import Minimum

_AGREEMENT = 1.5
"""A curvature error within this factor of the profile's is kept, as it is what other tools report."""
_MOST_REFITTED = 30
"""Beyond this many profiles, as with hundreds of empty bins, a parameter is scanned with all else held."""


class Covariance:
    """Σ d dᵀ over the `profiled` parameters, plus the inverse curvature with those held."""

    def __init__(self, fitter: Fitter, best: Minimum, calibration: Calibration, factors: Array) -> None:
        self._fitter, self._best, self._calibration, self._factors = fitter, best, calibration, factors
        self.profiled: list[int] = []
        self._steps: list[Array] = []
        self._held = fitter.problem.fixed
        self._is_endless = np.zeros(len(best.x), dtype=bool)
        self._walls = np.zeros(fitter.likelihood.bins.count, dtype=bool)
        self._walls[fitter.at_zero_yield(best)] = True
        for index in sorted(
            fitter.resting(best), key=lambda i: not fitter.model.parameters.owners[i].is_scalar
        ):
            self._adopt(index, self._profile_step(index))
        checked: set[int] = set()
        while True:
            self._curvature = Curvature(
                fitter.likelihood, fitter.problem.data, best.x, self._held, self._walls
            )
            variances = self._curvature.variances()
            if not self._replace_one(variances, checked):
                break
        self.variances = variances + sum(step**2 for step in self._steps)
        self.variances[self._is_endless] = np.inf

    def columns(self, indices: Indices) -> Array:
        """(parameters, len(indices))"""
        return self.times(unit_vectors(len(self._held), indices))

    def times(self, vectors: Array) -> Array:
        """(parameters, n)"""
        return self._curvature.times(vectors) + sum(np.outer(step, step @ vectors) for step in self._steps)

    def among(self, indices: Indices) -> Array:
        return self._curvature.among(indices) + sum(np.outer(s[indices], s[indices]) for s in self._steps)

    def one_sigma_search(self, index: int, held: Mask) -> SetSearch:
        """One parameter's confidence set, in the valley of the best fit."""
        fitter = self._fitter.of_problem(self._fitter.problem.holding(held, self._best.x[held]), self._best.x)
        return search_set(
            Profile(fitter, np.array([index]), self._calibration, self._best._replace(rivals=())), 1.0
        )

    def _replace_one(self, variances: Array, checked: set[int]) -> bool:
        """Profile the first parameter whose curvature error turns out to be wrong, if there is one."""
        suspects = [index for index in self._suspects(variances) if index not in checked]
        columns = self._curvature.times(unit_vectors(len(variances), np.array(suspects, np.intp)))
        for index, column in zip(suspects, columns.T, strict=True):
            error = math.sqrt(variances[index])
            if error < math.inf and self._is_parabolic(index, column / error):
                continue
            step = self._profile_step(index)
            if not abs(step[index]) / _AGREEMENT < error < abs(step[index]) * _AGREEMENT:
                self._adopt(index, step)
                return True
            checked.add(index)
        return False

    def _suspects(self, variances: Array) -> list[int]:
        """The parameters whose error is so large, or so small, that the curvature may not describe it."""
        likelihood, problem, x = self._fitter.likelihood, self._fitter.problem, self._best.x
        constraints = likelihood.constraints
        room = np.minimum(x - problem.lower, problem.upper - x)
        if likelihood.bins.any_poisson:
            room = np.minimum(room, np.abs(x))
        likelihood.deviance.at(x, problem.data)
        scales = constraints.spread(likelihood.deviance.terms()[1])
        is_free = constraints.widths == 0
        # Twice its constraint's width is possible only where the yields' curvature nearly cancels that.
        room = np.where(is_free, room, 2 * constraints.widths * np.sqrt(np.maximum(scales, 1)))
        suspect = ~self._held & (~(np.sqrt(variances) < room) | (is_free & self._walls.any()))
        suspect[self._undetermined()] = True
        return sorted(np.flatnonzero(suspect).tolist(), key=lambda index: not is_free[index])

    def _undetermined(self) -> list[int]:
        """Among those not yet held."""
        if not self._best.may_be_flat:
            return []
        problem = self._fitter.problem.holding(self._held, self._best.x[self._held])
        return undetermined(self._fitter.likelihood, problem, self._best.x)[0].tolist()

    def _is_parabolic(self, index: int, step: Array) -> bool:
        """Whether −2 ln L has risen by about 1 where the curvature says so, on at least one side."""
        problem = self._fitter.problem
        for end in (self._best.x + step, self._best.x - step):
            if problem.lower[index] <= end[index] <= problem.upper[index]:
                rise = (
                    self._fitter.likelihood.deviance.at(problem.clip(end), problem.data) - self._best.deviance
                )
                if _AGREEMENT**-2 < rise < _AGREEMENT**2:
                    return True
        return False

    def _profile_step(self, index: int) -> Array:
        """Half of the way across the one-sigma set; or, if a boundary cuts that, the way to its far end."""
        is_other = np.arange(len(self._held)) != index
        try:
            search = self.one_sigma_search(
                index, self._held if len(self.profiled) < _MOST_REFITTED else is_other
            )
        except FitError:
            # The search fails far out along a direction that nothing confines.
            return np.where(is_other, 0.0, np.inf)
        steps = [self._step_to(search, index, end) for end in search.central_piece()]
        shorter, longer = sorted(steps, key=lambda step: abs(step[index]))
        is_cut = search.at_bound or abs(shorter[index]) < 1e-3 * abs(longer[index])
        return (longer if is_cut else (steps[1] - steps[0]) / 2) / math.sqrt(self._factors[index])

    def _step_to(self, search: SetSearch, index: int, end: float) -> Array:
        step = (search.trace.start_at(end) if math.isfinite(end) else self._best.x) - self._best.x
        step[index] = end - self._best.x[index]
        return step

    def _adopt(self, index: int, step: Array) -> None:
        self.profiled.append(index)
        if math.isinf(step[index]):
            # So are those that move with it.
            lost = self._undetermined()
            self._is_endless[lost if index in lost else index] = True
        else:
            self._steps.append(step)
        self._held[index] = True
