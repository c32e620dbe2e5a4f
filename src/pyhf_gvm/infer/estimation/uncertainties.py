"""What a fit's result computes on first use: its corrected uncertainties, and its terms."""

from functools import cached_property
from typing import Any

import numpy as np

from pyhf_gvm._compiled import Functions
from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.infer.estimation.covariance import Covariance
from pyhf_gvm.infer.profiling.fitted_terms import fitted_terms
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import TermFit
from pyhf_gvm.spec.modifiers import MODIFIERS


class FitDetails:
    """The `Details` of a `FitResult`, and the source of the covariance for impacts and yields."""

    def __init__(self, fitter: Fitter, best: Minimum, calibration: Calibration) -> None:
        self.fitter, self.best, self.calibration = fitter, best, calibration.analytic
        # Now, while the executor is alive: a result must pickle, and an executor doesn't.
        self._toy_factor = None if calibration is self.calibration else self._poi_factor(calibration)

    def uncertainty(self) -> Array:
        return np.sqrt(self.covariance.variances * self.factors)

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
