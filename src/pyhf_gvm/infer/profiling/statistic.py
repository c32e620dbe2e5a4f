"""The profile likelihood ratio, calibrated. This is the one test statistic: of data, Asimov data and toys."""

import math
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.calibration.interface import Calibrated, Calibration, RatioCalibration
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.spec.compiled import CompiledModel

TEST_STATS = ("qtilde", "q", "q0")
LOWER = 1e-3
"""A conditional fit this far below the best one shows that the search missed the global minimum."""


class Ratio(NamedTuple):
    raw: float
    calibrated: Calibrated
    fit: Minimum
    """With the tested parameters held."""

    @property
    def corrected(self) -> float:
        """The χ² with the same p-value."""
        return self.calibrated.chi_square

    @property
    def factor(self) -> float:
        return self.calibrated.factor


class Profile:
    """For one problem, given its best fit. A conditional fit that is lower replaces that."""

    def __init__(self, fitter: Fitter, tested: Indices, calibration: Calibration, best: Minimum) -> None:
        self.fitter, self.tested, self.calibration, self.best = fitter, tested, calibration, best
        self._calibrate: RatioCalibration | None = None

    def under(self, calibration: Calibration) -> Profile:
        return Profile(self.fitter, self.tested, calibration, self.best)

    def conditional(self, values: Array | float, start: Array | None = None, margin: float = 0.0) -> Minimum:
        fitter = self.fitter
        fit = fitter.minimise(
            fitter.problem.holding(self.tested, values), self.best.x if start is None else start, margin
        )
        if fit.deviance < self.best.deviance - LOWER:
            former = self.best
            again = fitter.of_problem(fitter.problem, fit.x).best()
            if again.deviance < former.deviance:
                self.best = again._replace(
                    rivals=(*again.rivals, *former.rivals, (former.deviance, former.x))
                )
                self._calibrate = None
        return fit

    def at(self, values: Array | float) -> Ratio:
        """w, at these values of the tested parameters."""
        return self.of(self.conditional(values))

    def one_sided(self, test_stat: str, value: float) -> Ratio:
        """q, q̃ or q0."""
        return self.of(self.conditional(value), test_stat)

    def of(self, fit: Minimum, test_stat: str | None = None) -> Ratio:
        """From a conditional fit. A one-sided one is 0 where the best fit doesn't count against the value."""
        counts = test_stat is None or self.counts_against(test_stat, fit.x[self.tested[0]])
        raw = max(fit.deviance - self.best.deviance, 0.0) if counts else 0.0
        if math.isinf(fit.deviance):
            return Ratio(raw, self.at_best()._replace(chi_square=raw), fit)
        return Ratio(raw, self._calibrated(fit.x, raw), fit)

    def at_best(self) -> Calibrated:
        """Its factor is the mean ratio."""
        return self._calibrated(self.best.x, 0.0)

    def counts_against(self, test_stat: str, value: float) -> bool:
        return bool(self.bestfit > value if test_stat == "q0" else self.bestfit < value)

    @property
    def bestfit(self) -> float:
        """Of the first tested parameter."""
        return float(self.best.x[self.tested[0]])

    def _calibrated(self, x: Array, raw: float) -> Calibrated:
        if self._calibrate is None:
            likelihood, problem = self.fitter.likelihood, self.fitter.problem
            self._calibrate = self.calibration.of_ratios(likelihood, problem, self.tested, self.best.x)
        if not (calibrated := self._calibrate(x, raw)).factor > 0:
            raise FitError(
                "the Bartlett factor is undefined here. Fix any parameter that the data do not determine."
            )
        return calibrated

    def quoted_step(self) -> Array:
        """How all parameters move as the first tested one moves by 1σ, with every uncertainty as quoted."""
        problem = self.fitter.problem.without_epsilon()
        x = self.best.x
        column = self._column(problem, (x <= problem.lower) | (x >= problem.upper))
        return np.asarray(column / math.sqrt(abs(column[self.tested[0]])))

    def _column(self, problem: Problem, held: Mask) -> Array:
        """Of the covariance, for the first tested parameter."""
        deviance = self.fitter.likelihood.deviance
        unit = np.zeros(len(held))
        unit[self.tested[0]], held[self.tested[0]] = 1, False
        deviance.at(self.best.x, problem.data)
        # An empty bin at zero yield would claim infinite information.
        deviance.use_fisher(held, 0.1)
        return np.asarray(deviance.solve(unit))

    def width(self) -> float:
        """A rough uncertainty of the first tested parameter, to place the first points."""
        likelihood = self.fitter.likelihood
        problem = self.fitter.problem
        index = self.tested[0]
        size = abs(self.bestfit)
        variance = abs(self._column(problem, problem.fixed)[index])
        width = min(math.sqrt(variance), problem.upper[index] - problem.lower[index])
        if not likelihood.cells.is_linear:
            # Where free parameters can mimic the tested one, the width is vast, and fits out there are hard.
            width = min(width, 10 * max(size, 1))
        return float(width) if 0 < width < 1e40 else 1 + size


def toy_ratio(
    model: CompiledModel, calibration: Calibration, tested: Indices, toy: Problem, truth: Array
) -> list[float]:
    """A toy's calibrated ratio at its true values."""
    fitter = Fitter(model, toy, truth)
    return [Profile(fitter, tested, calibration, fitter.best_of_toy()).at(truth[tested]).corrected]
