"""The observed value of each target, as cheaply as it can be had, and its linearised change with ε."""

import math
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.infer.estimation.set_search import SetSearch
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile, Ratio
from pyhf_gvm.infer.studies.epsilon_trials import EpsilonTrials
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.limit_search import LimitSearch
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.pieces import half_width


class Question(NamedTuple):
    """The signal strength that CLs tests, and the CLs at which a signal is excluded."""

    poi_test: float
    level: float


class Measure:
    """A significance, a CLs or a limit."""

    value: float
    conditional: Minimum
    """The fit behind it."""

    def __init__(self, fitter: Fitter, calibration: Calibration, question: Question) -> None:
        raise NotImplementedError

    def estimates(self, trials: EpsilonTrials) -> Array:
        raise NotImplementedError

    def doubts(self) -> list[str]:
        raise NotImplementedError


class _Significance(Measure):
    def __init__(self, fitter: Fitter, calibration: Calibration, question: Question) -> None:
        hypotheses = Hypotheses.of(fitter, "q0")
        self._profile = Profile(fitter, np.array([hypotheses.poi]), calibration, fitter.best())
        self._ratio = self._profile.one_sided("q0", hypotheses.checked(0.0))
        self.value = math.sqrt(self._ratio.corrected)
        self.conditional = self._ratio.fit

    def estimates(self, trials: EpsilonTrials) -> Array:
        return np.sqrt(trials.around(self._profile, is_asimov=trials.is_asimov).corrected(self._ratio))

    def doubts(self) -> list[str]:
        fitter, best = self._profile.fitter, self._profile.best
        found = doubts.of_fits(fitter, best, [self.conditional], self._profile.tested.tolist())
        return found + (doubts.of_counts(fitter, best.x, self.conditional.x) if self.value else [])


class _Exclusion(Measure):
    """What CLs and a limit share."""

    _calculator: Calculator
    _ratios: tuple[Ratio, Ratio]

    def _estimated_cls(self, trials: EpsilonTrials) -> list[float]:
        calculator = self._calculator
        observed = trials.around(calculator.observed, is_asimov=trials.is_asimov).corrected(self._ratios[0])
        asimov = trials.around(calculator.asimov, is_asimov=True).corrected(self._ratios[1])
        return list(map(_cls, observed.tolist(), asimov.tolist(), strict=True))

    def doubts(self) -> list[str]:
        fitter, null = self._calculator.hypotheses.fitter, self._calculator.at_alternative
        found = self._calculator.doubts([self.conditional])
        return found + doubts.of_counts(fitter, null.x, self.conditional.x)


class _Cls(_Exclusion):
    def __init__(self, fitter: Fitter, calibration: Calibration, question: Question) -> None:
        hypotheses = Hypotheses.of(fitter, "qtilde")
        self._calculator = Calculator(hypotheses, calibration)
        self._ratios = observed, asimov = self._calculator.pair(hypotheses.checked(question.poi_test))
        self.value = _cls(observed.corrected, asimov.corrected)
        self.conditional = observed.fit

    def estimates(self, trials: EpsilonTrials) -> Array:
        return np.array(self._estimated_cls(trials))


class _Limit(_Exclusion):
    def __init__(self, fitter: Fitter, calibration: Calibration, question: Question) -> None:
        hypotheses = Hypotheses.of(fitter, "qtilde").without_upper_bound()
        self._search = search = LimitSearch(hypotheses, calibration, question.level, needs_band=False)
        self.value = search.limits()[0]
        self._calculator = search.calculator
        nearest = min(search.observed_trace.ratios, key=lambda value: abs(value - self.value))
        self._ratios = search.observed_trace.ratios[nearest], search.asimov_trace.ratios[nearest]
        self.conditional = self._ratios[0].fit

    def estimates(self, trials: EpsilonTrials) -> Array:
        """The limit moves by the change of CLs there, over its slope."""
        height = asymptotics.cls_height(_cls(*(ratio.corrected for ratio in self._ratios)))
        falls = height - np.array(list(map(asymptotics.cls_height, self._estimated_cls(trials))))
        limits = self.value + falls / self._search.observed.steepness(self.value)
        return np.maximum(limits, self.value / 2)


def _cls(observed: float, asimov: float) -> float:
    return asymptotics.observed(observed, asimov, "qtilde").cls


MEASURES: dict[str, type[Measure]] = {"significance": _Significance, "cls": _Cls, "limit": _Limit}


def estimated_intervals(search: SetSearch, trials: EpsilonTrials) -> tuple[Array, Array]:
    """The value and the half-width. An end moves by the change of √w* there, over its slope."""
    linearised = trials.around(search.profile, is_asimov=trials.is_asimov)
    widths = np.full(len(trials.names), half_width(search.pieces))
    for end in {end for piece in search.pieces for end in piece} - {*search.bounds, search.centre}:
        ratio = search.trace.ratios[min(search.trace.ratios, key=lambda value: abs(value - end))]
        widths += (
            (math.sqrt(ratio.corrected) - np.sqrt(linearised.corrected(ratio)))
            / search.curve.steepness(end)
            / 2
        )
    return search.centre + linearised.shifts, widths
