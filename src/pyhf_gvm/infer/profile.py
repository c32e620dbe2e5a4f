"""The profile likelihood ratio, corrected, at any values of the tested parameters."""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.correction import Correction, Factor
from pyhf_gvm.infer.fitter import Fitter
from pyhf_gvm.numerics.problem import Minimum
from pyhf_gvm.numerics.terms import Array, Indices


class Ratios(NamedTuple):
    """The likelihood ratio at a batch of tested values."""

    raw: Array
    factor: Factor
    x: Array
    """The conditional fits."""
    is_lower: bool
    """Whether one of them beat the best fit, which then was not the global minimum."""

    @property
    def corrected(self) -> Array:
        return self.raw / self.factor.value


class Profile:
    """For each problem of a fitter, given its best fit."""

    def __init__(self, fitter: Fitter, tested: Indices, correction: Correction, best: Minimum) -> None:
        self.fitter, self.tested, self.correction, self.best = fitter, tested, correction, best

    def at(self, items: Indices, values: Array, start: Array) -> Ratios:
        """`values` is (points, tested), and `items` says which problem each point belongs to."""
        conditional = self.fitter.conditional(
            self.fitter.problem.select(items).holding(self.tested, values), start
        )
        return self.of(items, conditional)

    def of(self, items: Indices, conditional: Minimum) -> Ratios:
        """From conditional fits that are already done."""
        problem, best = self.fitter.problem.select(items), self.best.select(items)
        raw = conditional.deviance - best.deviance
        lower = (raw < -1e-3) & (problem.clip(conditional.x) == conditional.x).all(axis=1)
        for point in np.flatnonzero(lower):
            item = items[point : point + 1]
            again = self.fitter.conditional(
                self.fitter.problem.select(item), conditional.x[point : point + 1]
            )
            if again.deviance[0] < self.best.deviance[item[0]]:
                self.best.assign(item, again)
        if lower.any():
            best = self.best.select(items)
            raw = conditional.deviance - best.deviance
        around = np.where(np.isinf(raw)[:, None], best.x, conditional.x)
        factor = self.correction.ratio(self.fitter.likelihood, problem, self.tested, around, best.x)
        if not (factor.value > 0).all():
            raise FitError(
                "the Bartlett factor is undefined here. Fix any parameter that the data do not determine."
            )
        return Ratios(np.maximum(raw, 0), factor, conditional.x, bool(lower.any()))

    def widths(self) -> Array:
        """A rough uncertainty of each tested parameter, to place the first points: (items, tested)."""
        likelihood, problem = self.fitter.likelihood, self.fitter.problem
        point = likelihood.evaluate(self.best.x, problem.data)
        # An empty bin at zero yield would claim infinite information.
        yields = np.maximum(point.yields, 0.1)
        information = likelihood.fisher(
            point.x, yields, likelihood.slope(point).jacobian, point.pulls.scales, problem.fixed
        )
        widths = np.sqrt(np.abs(np.einsum("bii->bi", information.covariance(self.tested))))
        widths = np.fmin(widths, (problem.upper - problem.lower)[:, self.tested])
        if likelihood.curved is not None:
            # Where free parameters can mimic the tested one, the width is vast, and fits out there are hard.
            widths = np.fmin(widths, 10 * np.maximum(np.abs(point.x[:, self.tested]), 1))
        return np.where((widths > 0) & (widths < 1e50), widths, 1 + np.abs(point.x[:, self.tested]))
