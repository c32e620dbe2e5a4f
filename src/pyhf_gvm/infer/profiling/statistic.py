"""The profile likelihood ratio, calibrated. This is the one test statistic: of data, Asimov data and toys."""

import math
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.calibration.interface import Calibrated, Calibration, RatioCalibration
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling.fitter import Fitter, equally_low
from pyhf_gvm.likelihood.bins import SMALL_YIELD
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.likelihood.signal_path import signal_at
from pyhf_gvm.search.minimum import local_minimum
from pyhf_gvm.spec.compiled import CompiledModel

TEST_STATS = ("qtilde", "q", "q0")
LOWER = 1e-3
"""A conditional fit this far below the best one shows that the search missed the global minimum."""

_WIDEST = 100.0
"""For a parameter's rough width, in the one that it would have if all others were known."""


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
        self._calibrations: dict[int, RatioCalibration] = {}
        """Around each of the lowest minima, by its number."""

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
                self._calibrations.clear()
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
        return self._is_excess() if test_stat == "q0" else bool(self.bestfit < value)

    def _is_excess(self) -> bool:
        """Whether the best fit has a signal. Where the POI can go both ways, a deficit is none."""
        model, problem, poi = self.fitter.model, self.fitter.problem, int(self.tested[0])
        if not problem.lower[poi] < 0 < problem.upper[poi]:
            return self.bestfit != 0
        if model.signal_path is None:
            return self.bestfit > 0
        signal = signal_at(model.likelihood, self.best.x, poi, self.bestfit)
        return bool(model.signal_path.excess @ signal > 0)

    def other_minima(self) -> list[Array]:
        """Along the POI: the best fit's rivals, and those that lie where the signal turns."""
        fitter, poi = self.fitter, self.tested[0]
        minima = [x for _, x in self.best.rivals]
        turns = fitter.model.signal_path.turns if fitter.model.signal_path else np.zeros(0)
        for value in turns[(fitter.problem.lower[poi] < turns) & (turns < fitter.problem.upper[poi])]:
            held = local_minimum(fitter.likelihood, fitter.problem.holding(poi, value), self.best.x)
            fit = local_minimum(fitter.likelihood, fitter.problem, held.x)
            is_known = np.isclose(fit.x[poi], [x[poi] for x in (self.best.x, *minima)], rtol=1e-3, atol=0)
            if fit.converged and fit.deviance < math.inf and not is_known.any():
                minima.append(fit.x)
        return minima

    @property
    def bestfit(self) -> float:
        """Of the first tested parameter."""
        return float(self.best.x[self.tested[0]])

    def _calibrated(self, x: Array, raw: float) -> Calibrated:
        # Else the two halves of a symmetric likelihood would differ, by which one the search met first.
        lowest = equally_low(self.best)
        nearest = (
            int(np.argmin([np.abs(each - x)[self.tested].sum() for each in lowest])) if lowest[1:] else 0
        )
        if nearest not in self._calibrations:
            likelihood, problem = self.fitter.likelihood, self.fitter.problem
            self._calibrations[nearest] = self.calibration.of_ratios(
                likelihood, problem, self.tested, lowest[nearest]
            )
        if not (calibrated := self._calibrations[nearest](x, raw)).factor > 0:
            raise FitError(
                "the Bartlett factor is undefined here. Fix any parameter that the data do not determine."
            )
        return calibrated

    def quoted_step(self, value: float) -> Array:
        """How all parameters move as the first tested one moves by 1σ, with every uncertainty as quoted.

        Its effect is taken as the straight line to this value, since it may have no slope here.
        """
        likelihood, problem = self.fitter.likelihood, self.fitter.problem.without_epsilon()
        deviance, x, poi = likelihood.deviance, self.best.x, int(self.tested[0])
        yields = deviance.expected(x)
        change = signal_at(likelihood, x, poi, value) - signal_at(likelihood, x, poi, self.bestfit)
        slope = change / (value - self.bestfit)
        variances = likelihood.bins.variances(yields)
        # The gradient is linear in the counts, so a small excess shows how the others would absorb this.
        size = np.abs(slope / variances).max() * 2
        excess = slope / size * np.where(likelihood.bins.is_poisson, yields / variances, 1)
        gradients = []
        for counts in (yields, yields + excess):
            deviance.at(x, problem.data._replace(counts=counts))
            gradients.append(deviance.slope())
        pull = (gradients[1] - gradients[0]) * size
        is_held = (x <= problem.lower) | (x >= problem.upper) | (np.arange(len(x)) == poi)
        deviance.use_fisher(is_held, SMALL_YIELD)
        step = np.where(is_held, 0, deviance.solve(np.where(is_held, 0, pull)))
        information = deviance.whitened(slope) ** 2 @ (1 / variances) - pull @ step
        step[poi] = 1
        return np.asarray(step / math.sqrt(abs(information)))

    def width(self) -> float:
        """A rough uncertainty of the first tested parameter, to place the first points."""
        likelihood = self.fitter.likelihood
        problem = self.fitter.problem
        index = self.tested[0]
        size = abs(self.bestfit)
        held, unit = problem.fixed, np.zeros(likelihood.size)
        held[index], unit[index] = False, 1
        likelihood.deviance.at(self.best.x, problem.data)
        likelihood.deviance.use_fisher(held, SMALL_YIELD)
        variance = abs(likelihood.deviance.solve(unit)[index])
        width = min(math.sqrt(variance), problem.upper[index] - problem.lower[index])
        if not likelihood.cells.is_linear:
            # Where free parameters can mimic the tested one, the width is vast, and fits out there are hard.
            model = self.fitter.model
            if index == model.poi_index and model.signal_path:
                width = min(width or math.inf, size + 3 * model.signal_path.unit)
            elif (information := likelihood.deviance.own_information()[index]) > 0:
                width = min(width, max(10 * size, _WIDEST / math.sqrt(information)))
        return float(width) if 0 < width < 1e40 else 1 + size


def toy_ratio(
    model: CompiledModel, calibration: Calibration, tested: Indices, toy: Problem, truth: Array
) -> list[float]:
    """A toy's calibrated ratio at its true values."""
    fitter = Fitter(model, toy, truth)
    return [Profile(fitter, tested, calibration, fitter.best_of_toy()).at(truth[tested]).corrected]
