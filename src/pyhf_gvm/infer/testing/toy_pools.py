"""Toys of several sources, pooled and weighted to stand for any of them (multiple importance sampling).

A toy's weight is its density under a hypothesis, over its density in the pool.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.asymptotics import BAND
from pyhf_gvm.calibration.distributions import normal_tail
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.toy_runs import TIE, ToyOptions, ToySource, run_toys, successful
from pyhf_gvm.infer.testing.calculator import Hypotheses
from pyhf_gvm.infer.testing.toy_tests import IMPOSSIBLE, toy_statistics
from pyhf_gvm.likelihood.problem import Problem, Truth
from pyhf_gvm.results.toy_counts import ToyCount

_LEAST_SHARE = 0.01
"""Of a yield or a control count that is extrapolated."""


def extrapolated(source: ToySource, towards: Truth, reach: float) -> ToySource:
    """With its parameters and yields moved this many times the way to another truth."""
    likelihood, origin = source.likelihood, source.truth
    x = origin.x + reach * (towards.x - origin.x)
    yields = origin.yields + reach * (towards.yields - origin.yields)
    counted, controlled = likelihood.bins.is_poisson, likelihood.constraints.poisson
    yields[counted] = np.maximum(yields, _LEAST_SHARE * origin.yields)[counted]
    x[controlled] = np.maximum(x, _LEAST_SHARE * origin.x)[controlled]
    return replace(source, truth=origin._replace(x=x, yields=yields))


class ToyDrawer:
    """It counts what it has drawn."""

    def __init__(self, hypotheses: Hypotheses, calibration: Calibration, options: ToyOptions) -> None:
        self._hypotheses, self._calibration, self._options = hypotheses, calibration, options
        self.count = ToyCount(0, 0, options.seed)

    def rows(
        self, source: ToySource, values: list[float], truths: list[Truth], ntoys: int, stream: int
    ) -> Array:
        """A row for each toy: its statistic at each value, then its log density under each truth."""
        row = partial(_with_densities, self._hypotheses, values, self._calibration, truths)
        options = replace(self._options, ntoys=ntoys)
        rows = run_toys(source, row, options, columns=len(values) + len(truths), stream=stream)
        self.count += options.count(rows)
        return rows


def _with_densities(
    hypotheses: Hypotheses,
    values: list[float],
    calibration: Calibration,
    truths: list[Truth],
    toy: Problem,
    start: Array,
) -> list[float]:
    densities = [hypotheses.fitter.likelihood.deviance.log_density(truth, toy.data) for truth in truths]
    return toy_statistics(hypotheses, values, calibration, toy, start) + densities


class Pool:
    """The first source is the alternative, which makes the band, and the second is the tested hypothesis."""

    def __init__(self, parts: list[Array], observed: float) -> None:
        """From each source's `rows` at one value, with the densities under all the sources."""
        parts = [successful(part) for part in parts]
        rows = np.concatenate(parts)
        statistic = rows[:, 0]
        densities = np.exp(rows[:, 1:] - rows[:, 1:].max(axis=1, keepdims=True))
        weights = densities[:, :2] / (densities @ [len(part) for part in parts])[:, None]
        weights[statistic >= IMPOSSIBLE, 1] = 0
        self._weights = weights / weights.sum(axis=0)
        order = np.argsort(statistic)
        below = [1 - normal_tail(n) for n in BAND]
        band = statistic[order[np.searchsorted(np.cumsum(self._weights[order, 0]), below)]]
        reached = statistic >= np.array([observed, *band])[:, None] - TIE
        self._reaches_observed = reached[0]
        self.alternative, self.tested = (reached @ self._weights).T
        """How often each reaches the observed statistic, and then each edge of the band."""
        self.tested_toys = len(parts[1])

    def relative_error(self, *, of_ratio: bool) -> float:
        """Of the observed p-value of the tested hypothesis, or of its ratio to the alternative's."""
        influence = self._weights[:, 1] * (self._reaches_observed / self.tested[0] - 1)
        if of_ratio:
            influence -= self._weights[:, 0] * (self._reaches_observed / self.alternative[0] - 1)
        return float(np.sqrt(influence @ influence))
