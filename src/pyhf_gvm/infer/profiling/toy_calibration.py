"""The recipe `toys`: a second Bartlett step, which divides the default's χ² by its mean over toys."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.calibration.adjusted import Adjusted
from pyhf_gvm.calibration.interface import Calibrated, Calibration, RatioCalibration
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.calibration.toy_runs import Statistic, ToyOptions, ToySource, mean_with_error, run_toys
from pyhf_gvm.infer.profiling.fit_quality import toy_fit_statistic
from pyhf_gvm.infer.profiling.statistic import toy_ratio
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.spec.compiled import CompiledModel


@dataclass(frozen=True)
class ToyCalibration(Adjusted):
    toys: ToyOptions
    model: CompiledModel

    @property
    def analytic(self) -> Calibration:
        return Adjusted(DEFAULT_RECIPE)

    def of_ratios(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, best: Array
    ) -> RatioCalibration:
        first_step = super().of_ratios(likelihood, problem, tested, best)
        # The mean is that of a parameter free to go either way: the asymptotic formulae see to its bounds.
        return partial(self._of_ratio, first_step, problem.bounding(tested, -np.inf, np.inf), tested)

    def _of_ratio(
        self,
        first_step: RatioCalibration,
        problem: Problem,
        tested: Indices,
        conditional: Array,
        ratio: float,
    ) -> Calibrated:
        source = ToySource.at(self.model.likelihood, problem, conditional, tested)
        statistic = partial(toy_ratio, self.model, self.analytic, tested)
        return self._second_step(first_step(conditional, ratio), source, statistic, len(tested))

    def of_fit(self, likelihood: Likelihood, problem: Problem, best: Minimum, ndof: int) -> Calibrated:
        statistic = partial(toy_fit_statistic, self.model, self.analytic, ndof)
        first_step = super().of_fit(likelihood, problem, best, ndof)
        return self._second_step(first_step, ToySource.at(likelihood, problem, best.x), statistic, ndof)

    def _second_step(
        self, first: Calibrated, source: ToySource, statistic: Statistic, ndof: int
    ) -> Calibrated:
        mean, error = mean_with_error(run_toys(source, statistic, self.toys) / ndof)
        return Calibrated(first.chi_square / mean, first.factor * mean, first.factor * error, first.tails)
