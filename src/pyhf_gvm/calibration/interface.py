"""What inference asks of a calibration: the p-value of a statistic, and how high a threshold can lie."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from pyhf_gvm._compiled import Functions
from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum, Problem


class Tails(NamedTuple):
    """How heavy a likelihood ratio's tails are at one value."""

    freedom: float
    ratio: float
    """The nearest Student's law has this D, and this is the ratio D ln(1 + t²/(D − 1))."""
    weight: float
    """The largest k²δ of a term: how soon one could take over, though it is a small part of the error."""
    growth: float
    """The largest factor by which a scale exceeds that of the best fit."""


class Calibrated(NamedTuple):
    """A statistic's p-value, as the χ² that has it. That reaches far tails, and suits pyhf's formulae."""

    chi_square: float
    factor: float = 1.0
    """The statistic over that χ². Where both are 0, it is the statistic's mean per degree of freedom."""
    factor_error: float | None = None
    """From toys."""
    tails: Tails | None = None
    """If the recipe knows them."""


RatioCalibration = Callable[[Array, float], Calibrated]
"""From a fit with the tested parameters held, and its height above the best fit."""


@dataclass(frozen=True)
class Calibration:
    """This one takes each statistic for a χ², which is right without ε. The recipes override it."""

    recipe: str
    knows_tails: ClassVar[bool] = False
    """Whether its ratios come with their `Tails`."""

    @property
    def analytic(self) -> Calibration:
        """What to use inside toys, where more toys would cost too much."""
        return self

    def of_ratios(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, best: Array
    ) -> RatioCalibration:
        return _as_it_is

    def of_fit(self, likelihood: Likelihood, problem: Problem, best: Minimum, ndof: int) -> Calibrated:
        """For the goodness of fit, with at least one degree of freedom."""
        return Calibrated(max(best.deviance, 0))

    def centre(self, likelihood: Likelihood, problem: Problem, best: Array) -> Array:
        """The parameters at which the recipe judges a fit."""
        return best

    def each_function(
        self,
        likelihood: Likelihood,
        problem: Problem,
        best: Array,
        functions: Functions,
        offsets: Array | None = None,
    ) -> Array:
        """The mean likelihood ratio of each of these functions of the parameters, tested alone.

        If they are not linear, give their slopes at the `centre`, and their `offsets` there.
        """
        return np.ones_like(functions.at(best))

    def largest_factor(self, likelihood: Likelihood, problem: Problem) -> float:
        """A ratio for one parameter is past a χ² threshold for sure, if it is this many times as high."""
        return 1.0


def _as_it_is(conditional: Array, ratio: float) -> Calibrated:
    return Calibrated(ratio)
