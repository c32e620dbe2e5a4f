"""CLs from toys that serve both hypotheses, through weights (multiple importance sampling).

Near a limit few toys with signal are as extreme as the data, but many of those without it are. So at each
value the toys of all sources are pooled, and weighted by their density under a hypothesis over their
density in the pool. The toys without signal, and their best fits, serve every value.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.distributions import normal_tail, sigmas
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.toy_runs import TIE, ToyOptions, ToySource, run_toys, successful, unreached_bound
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling.statistic import Ratio
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.toy_tests import IMPOSSIBLE, toy_statistics
from pyhf_gvm.likelihood.problem import Minimum, Problem, Truth

_DEFICIT = 1.0
"""From this many σ below the background, the data need toys of their own."""
_LEAST_SHARE = 0.01
"""Of the background, in the toys for a deficit."""


class ToyPoint(NamedTuple):
    """CLs at one value. The arrays hold the observed one, and then the band."""

    value: float
    cls: Array
    is_upper_bound: Array
    relative_error: float
    """Of the observed CLs."""
    ntoys: int
    fit: Minimum
    """To the data, at this value."""


class WeightedToys:
    def __init__(self, hypotheses: Hypotheses, calibration: Calibration, options: ToyOptions) -> None:
        self.hypotheses, self.calibration, self.options = hypotheses, calibration.analytic, options
        self.calculator = Calculator(hypotheses, self.calibration)
        self._null = self._source(self.calculator.at_alternative)
        self.drawn = self.failed = 0

    def at(self, values: list[float], ntoys: int) -> list[ToyPoint]:
        """With `ntoys` without signal, and half as many from each other source."""
        pairs = [self.calculator.pair(value) for value in values]
        sources = [self._sources(*pair) for pair in pairs]
        shared = self._run(
            self._null, values, [source.truth for each in sources for source in each], ntoys, 0
        )
        points, column = [], len(values)
        for place, (value, (observed, _), each) in enumerate(zip(values, pairs, sources, strict=True)):
            parts = [shared[:, [place, *range(column, column := column + len(each))]]]
            truths, count = [source.truth for source in each], max(ntoys // 2, 2)
            parts += [
                self._run(each[stream], [value], truths, count, stream) for stream in range(1, len(each))
            ]
            cls, is_bound, error = _weighted_cls(
                [successful(part) for part in parts], min(observed.corrected, IMPOSSIBLE)
            )
            points.append(ToyPoint(value, cls, is_bound, error, ntoys, observed.fit))
        return points

    def _source(self, fit: Minimum) -> ToySource:
        fitter = self.hypotheses.fitter
        return ToySource.at(fitter.likelihood, fitter.problem, fit.x, self.calculator.observed.tested)

    def _sources(self, observed: Ratio, asimov: Ratio) -> list[ToySource]:
        signal = self._source(observed.fit)
        return [self._null, signal, *self._for_deficit(signal, observed.corrected, asimov.corrected)]

    def _for_deficit(self, signal: ToySource, observed: float, asimov: float) -> list[ToySource]:
        """A negative signal, of the size that makes data as extreme as these common."""
        offset = sigmas(asymptotics.observed(observed, asimov, self.hypotheses.test_stat).clb)
        if not (_DEFICIT < offset < math.inf and asimov > 0):
            return []
        likelihood, null, reach = signal.likelihood, self._null.truth, offset / math.sqrt(asimov)
        x = null.x + reach * (null.x - signal.truth.x)
        yields = null.yields + reach * (null.yields - signal.truth.yields)
        counted, controlled = likelihood.bins.is_poisson, likelihood.constraints.poisson
        yields[counted] = np.maximum(yields, _LEAST_SHARE * null.yields)[counted]
        x[controlled] = np.maximum(x, _LEAST_SHARE * null.x)[controlled]
        return [replace(self._null, truth=Truth(x, null.scales, yields))]

    def _run(
        self, source: ToySource, values: list[float], truths: list[Truth], ntoys: int, stream: int
    ) -> Array:
        """A row for each toy: its statistic at each value, then its log density under each truth."""
        row = partial(_with_densities, self.hypotheses, values, self.calibration, truths)
        options = replace(self.options, ntoys=ntoys)
        rows = run_toys(source, row, options, columns=len(values) + len(truths), stream=stream)
        count = self.options.count(rows)
        self.drawn, self.failed = self.drawn + count.requested, self.failed + count.failed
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


def _weighted_cls(parts: list[Array], observed: float) -> tuple[Array, Array, float]:
    """From each source's rows of (statistic, log density under each source). The first two are H0 and H1."""
    rows = np.concatenate(parts)
    statistic, densities = rows[:, 0], np.exp(rows[:, 1:] - rows[:, 1:].max(axis=1, keepdims=True))
    weights = densities[:, :2] / (densities @ [len(part) for part in parts])[:, None]
    weights /= weights.sum(axis=0)
    order = np.argsort(statistic)
    below = [1 - normal_tail(n) for n in asymptotics.BAND]
    band = statistic[order[np.searchsorted(np.cumsum(weights[order, 0]), below)]]
    reached = statistic >= np.array([observed, *band])[:, None] - TIE
    clb, clsb = (reached @ weights).T
    if not clb[0] > 0:
        raise FitError(
            'too few toys: none is as extreme as the data. Raise ntoys, or use calctype="asymptotics".'
        )
    is_bound = clsb == 0
    cls = np.minimum(np.where(is_bound, unreached_bound(len(parts[1])), clsb) / clb, 1)
    if is_bound[0]:
        return cls, is_bound, 1.0
    influence = weights[:, 1] * (reached[0] / clsb[0] - 1) - weights[:, 0] * (reached[0] / clb[0] - 1)
    return cls, is_bound, math.sqrt(influence @ influence)
