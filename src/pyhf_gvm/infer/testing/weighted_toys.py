"""CLs from pooled toys.

Near a limit few toys with signal are as extreme as the data, but many of those without it are. The toys
without signal, and their best fits, serve every value.
"""

import math
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.asymptotics import BAND
from pyhf_gvm.calibration.distributions import normal_tail, sigmas
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.toy_runs import ToyOptions, ToySource, unreached_bound
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling.statistic import Ratio
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.toy_pools import Pool, ToyDrawer, extrapolated
from pyhf_gvm.infer.testing.toy_tests import IMPOSSIBLE
from pyhf_gvm.likelihood.problem import Minimum

_DEFICIT = 1.0
"""From this many σ below the background, the data need toys of their own."""


class ToyPoint(NamedTuple):
    """CLs at one value. The arrays hold the observed one, and then the band."""

    value: float
    cls: Array
    is_upper_bound: Array
    replicas: Array
    """A row of `cls` for each resampling of the toys."""
    ntoys: int
    fit: Minimum
    """To the data, at this value."""


class WeightedToys:
    def __init__(self, hypotheses: Hypotheses, calibration: Calibration, options: ToyOptions) -> None:
        self.hypotheses, self.calibration = hypotheses, calibration.analytic
        self.calculator = Calculator(hypotheses, self.calibration)
        self._null = self._source(self.calculator.at_alternative)
        self.drawer = ToyDrawer(hypotheses, self.calibration, options)

    def at(self, values: list[float], ntoys: int) -> list[ToyPoint]:
        """With `ntoys` without signal, and half as many from each other source."""
        pairs = [self.calculator.pair(value) for value in values]
        sources = [self._sources(*pair) for pair in pairs]
        shared = self.drawer.rows(
            self._null, values, [source.truth for each in sources for source in each], ntoys, 0
        )
        points = []
        column = len(values)
        for place, (value, (observed, _), each) in enumerate(zip(values, pairs, sources, strict=True)):
            parts = [shared[:, [place, *range(column, column + len(each))]]]
            column += len(each)
            truths = [source.truth for source in each]
            count = max(ntoys // 2, 2)
            parts += [
                self.drawer.rows(each[stream], [value], truths, count, stream)
                for stream in range(1, len(each))
            ]
            pool = Pool(parts, min(observed.corrected, IMPOSSIBLE))
            points.append(_point(value, pool, ntoys, observed.fit))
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
        return [extrapolated(self._null, signal.truth, -offset / math.sqrt(asimov))]


def _point(value: float, pool: Pool, ntoys: int, fit: Minimum) -> ToyPoint:
    cls, replicas = pool.p_values(of_ratio=True)
    if not pool.alternative_tail() > 0:
        raise FitError(
            'too few toys: none is as extreme as the data. Raise ntoys, or use calctype="asymptotics".'
        )
    is_bound = cls == 0
    reached = [pool.alternative_tail(), *map(normal_tail, BAND)]
    bounds = np.minimum(unreached_bound(pool.tested_toys) / np.array(reached), 1)
    return ToyPoint(value, np.where(is_bound, bounds, cls), is_bound, replicas, ntoys, fit)
