"""The Bartlett factor as a mean over toys."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.calibration.recipes import Correction, Factor
from pyhf_gvm.calibration.toy_runs import Statistic, ToyOptions, ToySource, mean_with_error, run_toys
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Problem
from pyhf_gvm.spec.compiled import CompiledModel


@dataclass(frozen=True)
class ToyCorrection(Correction):
    toys: ToyOptions
    model: CompiledModel

    @property
    def analytic(self) -> Correction:
        return Correction("conditional")

    def ratio(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, conditional: Array, best: Array
    ) -> Factor:
        if not self.applies_to(likelihood):
            return Factor()
        # E[w] is that of a parameter free to go either way: the asymptotic formulae see to its bounds.
        source = ToySource.at(likelihood, problem.bounding(tested, -np.inf, np.inf), conditional, tested)
        return self._mean(source, partial(_ratio_at_truth, self.model, tested), len(tested))

    def fit(self, likelihood: Likelihood, problem: Problem, best: Array, ndof: int) -> Factor:
        if not self.applies_to(likelihood) or ndof < 1:
            return Factor()
        return self._mean(ToySource.at(likelihood, problem, best), partial(_best_deviance, self.model), ndof)

    def _mean(self, source: ToySource, statistic: Statistic, ndof: int) -> Factor:
        mean, error = mean_with_error(run_toys(source, statistic, self.toys))
        return Factor(mean / ndof, error / ndof)


def _ratio_at_truth(model: CompiledModel, tested: Indices, toy: Problem, truth: Array) -> list[float]:
    fitter = Fitter(model, toy, truth)
    return [Profile(fitter, tested, Correction("none"), fitter.best_of_toy()).at(truth[tested]).raw]


def _best_deviance(model: CompiledModel, toy: Problem, truth: Array) -> list[float]:
    return [Fitter(model, toy, truth).best_of_toy().deviance]
