"""What a fit's result computes on first use: its corrected uncertainties, and its terms."""

from functools import cached_property
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.infer.estimation.covariance import Covariance
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import TermFit

_COLUMNS_AT_ONCE = 400


class FitDetails:
    def __init__(self, fitter: Fitter, best: Minimum, calibration: Calibration) -> None:
        self.fitter, self.best, self.calibration = fitter, best, calibration.analytic
        # Now, while the executor is alive: a result must pickle, and an executor doesn't.
        self._toy_factor = None if calibration is self.calibration else self._poi_factor(calibration)

    def uncertainty(self) -> Array:
        return np.sqrt(self.covariance.variances * self._factors)

    def correlation(self) -> Array:
        floating = np.flatnonzero(~self.fitter.problem.fixed)
        matrix = np.zeros((self.fitter.likelihood.size,) * 2)
        for first in range(0, len(floating), _COLUMNS_AT_ONCE):
            indices = floating[first : first + _COLUMNS_AT_ONCE]
            matrix[:, indices] = self.covariance.columns(indices)
        widths = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), np.inf))
        matrix = np.nan_to_num(matrix / widths / widths[:, None])
        matrix = ((matrix + matrix.T) / 2).clip(-1, 1)
        matrix[floating, floating] = 1
        return matrix

    def bartlett_factor(self) -> float:
        return self._toy_factor or self._poi_factor(self.calibration)

    def prefit(self) -> Array:
        return self.fitter.likelihood.constraints.preferred(
            self.fitter.problem.data.auxiliary, self.fitter.model.init
        )

    def prefit_width(self) -> Array:
        return self.fitter.likelihood.constraints.widths.copy()

    def terms(self) -> tuple[TermFit, ...]:
        likelihood, labels = self.fitter.likelihood, self.fitter.model.labels
        likelihood.deviance.at(self.best.x, self.fitter.problem.data)
        squares, scales = likelihood.deviance.terms()
        return tuple(
            TermFit(
                t.name,
                t.epsilon,
                len(t.indices),
                squared,
                scale,
                tuple(labels[i] for i in t.indices.tolist()),
            )
            for t, squared, scale in zip(
                likelihood.terms.terms, squares.tolist(), scales.tolist(), strict=True
            )
        )

    @cached_property
    def covariance(self) -> Covariance:
        """Before the correction."""
        return Covariance(self.fitter, self.best, self.calibration, self._factors)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "covariance"}

    @cached_property
    def _factors(self) -> Array:
        factors = self.calibration.each_parameter(self.fitter.likelihood, self.fitter.problem, self.best.x)
        if self._poi is not None:
            factors[self._poi] = self.bartlett_factor()
        return np.where(factors > 0, factors, 1.0)

    @property
    def _poi(self) -> int | None:
        model = self.fitter.model
        index = None if model.poi_name is None else model.parameters.index(model.poi_name)
        return None if index is None or self.fitter.problem.fixed[index] else index

    def _poi_factor(self, calibration: Calibration) -> float:
        if self._poi is None:
            return 1.0
        return Profile(self.fitter, np.array([self._poi]), calibration, self.best).at_best().factor
