"""What a fit's result computes on first use: its corrected uncertainties, and its terms."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm._compiled import Functions
from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.estimation.covariance import Covariance
from pyhf_gvm.infer.estimation.responses import curved_responses
from pyhf_gvm.infer.profiling.fitted_terms import fitted_terms
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.curvature import undetermined
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.results.estimates import TermFit
from pyhf_gvm.search.minimum import local_minimum
from pyhf_gvm.spec.modifiers import MODIFIERS

type Descent = Callable[[Likelihood, Problem, Array], Minimum]

_AGREEMENT = 0.1
"""A curvature error this close to half the interval is kept, as it is what other tools report."""
_NEARBY = 3.0
"""In errors of the POI. No move of one measurement by its σ takes it farther."""
_LARGE_BEND = 0.35
"""Of a parameter's error. Systematics that bend less cannot change its interval by that much."""


class Sides(NamedTuple):
    """How far a one-sigma interval reaches."""

    up: float
    down: float
    is_cut: tuple[bool, bool]
    """Whether each ends at a bound."""

    def as_one_error(self) -> float:
        return max(self.up, self.down) if any(self.is_cut) else (self.up + self.down) / 2

    def telling(self) -> list[int]:
        """For up and down, the side that shows the error. One that a bound cuts shorter gives way."""
        shorter = int(self.down < self.up)
        return [1 - shorter] * 2 if self.is_cut[shorter] else [0, 1]


class FitDetails:
    """The `Details` of a `FitResult`, and the source of the covariance for impacts and yields."""

    def __init__(self, fitter: Fitter, best: Minimum, calibration: Calibration) -> None:
        self.fitter, self.best, self.calibration = fitter, best, calibration.analytic
        # Now, while the executor is alive: a result must pickle, and an executor doesn't.
        self._toy_factor = None if calibration is self.calibration else self._poi_factor(calibration)

    def uncertainty(self) -> Array:
        errors = self.curvature_errors()
        for index, sides in self._profile_errors.items():
            errors[index] = sides.as_one_error()
        return errors

    def curvature_errors(self) -> Array:
        return np.sqrt(self.covariance.variances * self.factors)

    def asymmetric_errors(self) -> dict[str, tuple[float, float]]:
        labels = self.fitter.model.labels
        return {labels[index]: (sides.up, sides.down) for index, sides in self._profile_errors.items()}

    def refit(self, problem: Problem, start: Array, descend: Descent = local_minimum) -> Minimum:
        """Of a slightly changed problem, in the best fit's valley."""
        fitter, poi = self.fitter, self._poi
        if poi is not None and fitter.model.signal_path:
            # A descent would stay on the vertex of c², or slip to its mirror image. So search, but nearby.
            reach = _NEARBY * self.curvature_errors()[poi]
            low = max(self.best.x[poi] - reach, problem.lower[poi])
            high = min(self.best.x[poi] + reach, problem.upper[poi])
            return fitter.of_problem(problem.bounding(poi, low, high), start).best()
        found = descend(fitter.likelihood, problem, start)
        return found if found.converged else fitter.minimise(problem, self.best.x)

    def sides(self, index: int) -> Sides:
        problem, value = self.fitter.problem, float(self.best.x[index])
        low, high = self.covariance.one_sigma_search(index, problem.fixed).central_piece()
        return Sides(high - value, value - low, (high >= problem.upper[index], low <= problem.lower[index]))

    @cached_property
    def _profile_errors(self) -> dict[int, Sides]:
        """Of the free parameters whose error from the curvature disagrees with their interval."""
        errors, found = self.curvature_errors(), {}
        for index in self._suspects():
            # Where the profile cannot be followed, the curvature is all that there is.
            with suppress(FitError):
                sides = self.sides(index)
                if _AGREEMENT * errors[index] < abs(sides.as_one_error() - errors[index]) < math.inf:
                    found[index] = sides
        return found

    def _suspects(self) -> Iterator[int]:
        """A profile costs several fits, so two tests that cost none choose whom to check."""
        fitter, x, covariance = self.fitter, self.best.x, self.covariance
        model, widths = fitter.model, np.sqrt(covariance.variances)
        is_free = fitter.likelihood.constraints.widths == 0
        is_checked = is_free & np.array([owner.is_scalar for owner in model.parameters.owners], dtype=bool)
        pois = [model.parameters.index(name) for name in (model.poi_name, *model.other_pois) if name]
        is_checked[pois] = True
        is_checked &= (widths > 0) & (widths < np.inf)
        is_checked[covariance.profiled] = False
        if self.best.may_be_flat:
            # Along a flat direction the errors must stay in proportion, or they would no longer cancel.
            is_checked[undetermined(fitter.likelihood, fitter.problem, x)[0]] = False
        checked = np.flatnonzero(is_checked)
        steps = np.where(is_free | (widths == np.inf), 0, widths)
        for index, column in zip(checked.tolist(), covariance.columns(checked).T.copy(), strict=True):
            bends = curved_responses(fitter, x, column, steps).mean(axis=0)
            if np.linalg.norm(bends) > _LARGE_BEND * widths[index] or (
                index in pois and not self._rises_as_expected(column / widths[index])
            ):
                yield index

    def _rises_as_expected(self, step: Array) -> bool:
        """Along a straight line, which shows no systematic's bend. The calibration sees to ε's own tails."""
        problem, deviance, x = self.fitter.problem, self.fitter.likelihood.deviance, self.best.x
        deviance.at(x, problem.data)
        data = problem.at_scales(deviance.terms()[1]).data
        ends = np.array([deviance.at(problem.clip(x + side * step), data) for side in (1, -1)])
        rises = ends - deviance.at(x, data)
        deviance.slope()
        shares = rises / (step @ deviance.hessian_product(step))
        return bool((shares > 0).all() and abs((shares**-0.5).mean() - 1) < _AGREEMENT / 2)

    def correlation(self, indices: Indices | None = None) -> Array:
        """By default, among all parameters."""
        indices = np.arange(self.fitter.likelihood.size) if indices is None else indices
        matrix = self.covariance.among(indices)
        widths = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), np.inf))
        matrix = np.nan_to_num(matrix / widths / widths[:, None])
        matrix = ((matrix + matrix.T) / 2).clip(-1, 1)
        np.fill_diagonal(matrix, ~self.fitter.problem.fixed[indices])
        return matrix

    def bartlett_factor(self) -> float:
        return self._toy_factor or self._analytic_factor

    @cached_property
    def _analytic_factor(self) -> float:
        return self._poi_factor(self.calibration)

    def factors_of(self, functions: Functions, offsets: Array | None = None) -> Array:
        """What the calibration multiplies each one's variance by."""
        fitter = self.fitter
        factors = self.calibration.each_function(
            fitter.likelihood, fitter.problem, self.best.x, functions, offsets
        )
        return np.where(factors > 0, factors, 1.0)

    def is_mc_statistic(self) -> Mask:
        return np.array(
            [MODIFIERS[owner.kind].is_mc_statistic for owner in self.fitter.model.parameters.owners]
        )

    def prefit(self) -> Array:
        return self.fitter.likelihood.constraints.preferred(
            self.fitter.problem.data.auxiliary, self.fitter.model.init
        )

    def prefit_width(self) -> Array:
        return self.fitter.likelihood.constraints.widths.copy()

    def terms(self) -> tuple[TermFit, ...]:
        return fitted_terms(self.fitter, self.fitter.problem, self.best.x)

    @cached_property
    def covariance(self) -> Covariance:
        """Before the correction."""
        return Covariance(self.fitter, self.best, self.calibration, self.factors)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "covariance"}

    @cached_property
    def factors(self) -> Array:
        """Of each parameter."""
        factors = self.factors_of(Functions.of_each_parameter(len(self.best.x)))
        if self._poi is not None:
            factors[self._poi] = self.bartlett_factor()
        return factors

    @property
    def _poi(self) -> int | None:
        index = self.fitter.model.poi_index
        return None if index is None or self.fitter.problem.fixed[index] else index

    def _poi_factor(self, calibration: Calibration) -> float:
        if self._poi is None:
            return 1.0
        return Profile(self.fitter, np.array([self._poi]), calibration, self.best).at_best().factor
