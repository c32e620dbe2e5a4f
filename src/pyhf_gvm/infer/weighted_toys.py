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

from pyhf_gvm.errors import FitError
from pyhf_gvm.infer import asymptotics
from pyhf_gvm.infer.calculator import ASIMOV, OBSERVED, Calculator, Hypotheses
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.distributions import normal_tail, sigmas
from pyhf_gvm.infer.toy_runs import TIE, ToyOptions, ToySource, run_toys, successful, unreached_bound
from pyhf_gvm.infer.toy_tests import IMPOSSIBLE, toy_statistics
from pyhf_gvm.numerics.likelihood import Likelihood, Truth
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array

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
    fit: Array
    """To the data, at this value."""


class WeightedToys:
    def __init__(self, hypotheses: Hypotheses, correction: Correction, options: ToyOptions) -> None:
        self.hypotheses, self.correction, self.options = hypotheses, correction.analytic, options
        self.first, self.rivals = hypotheses.first_fits()
        self._calculator = Calculator(hypotheses, self.correction, self.first)
        (self._null,) = self._sources(self.first.x[1:2])
        self.drawn = self.failed = 0

    def at(self, values: list[float], ntoys: int) -> list[ToyPoint]:
        """With `ntoys` without signal, and half as many from each other source."""
        items = np.repeat([OBSERVED, ASIMOV], len(values))
        ratios = self._calculator.at(items, np.tile(values, 2), self._calculator.profile.best.x[items])
        observed, asimov = ratios.corrected.clip(max=IMPOSSIBLE).reshape(2, -1).tolist()
        signals = self._sources(ratios.x[: len(values)])
        sources = [
            [self._null, signal, *self._for_deficit(signal, *pair)]
            for signal, *pair in zip(signals, observed, asimov, strict=True)
        ]
        truths = [source.truth for each in sources for source in each]
        shared = self._run(self._null, values, truths, ntoys, stream=0)
        points, column = [], len(values)
        for place, (value, each) in enumerate(zip(values, sources, strict=True)):
            parts = [shared[:, [place, *range(column, column := column + len(each))]]]
            own_truths, count = [source.truth for source in each], max(ntoys // 2, 2)
            parts += [
                self._run(source, [value], own_truths, count, stream)
                for stream, source in enumerate(each)
                if stream
            ]
            cls, is_bound, error = _weighted_cls([successful(part) for part in parts], observed[place])
            points.append(ToyPoint(value, cls, is_bound, error, ntoys, ratios.x[place]))
        return points

    def _sources(self, x: Array) -> list[ToySource]:
        fitter = self.hypotheses.fitter
        is_poi = np.arange(fitter.likelihood.size) == self.hypotheses.poi
        return ToySource.each(fitter.likelihood, fitter.problem.select(np.zeros(len(x), np.intp)), x, is_poi)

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
        statistics = partial(
            toy_statistics, self.hypotheses.test_stat, self.hypotheses.poi, values, self.correction
        )
        rows = run_toys(
            source,
            partial(_with_densities, statistics, truths),
            replace(self.options, ntoys=ntoys),
            stream=stream,
        )
        count = self.options.count(rows)
        self.drawn, self.failed = self.drawn + count.requested, self.failed + count.failed
        return rows


def _with_densities(
    statistics: partial[Array], truths: list[Truth], likelihood: Likelihood, toys: Problem, start: Array
) -> Array:
    densities = [likelihood.log_density(truth, toys.data) for truth in truths]
    return np.column_stack([statistics(likelihood, toys, start), *densities])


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
