"""Toys of several sources, pooled and weighted to stand for any of them (multiple importance sampling).

A toy's weight is its density under a hypothesis, over its density in the pool.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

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
_REPLICAS = 50
"""They give a Monte Carlo error to a tenth of itself."""


class PValues(NamedTuple):
    """The observed one, and then the band. It is 0 where no toy could stand for the tested hypothesis."""

    values: Array
    replicas: Array
    """A row for each resampling of the toys. They see it if a quantile can jump to another count."""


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
        self._sizes = [len(part) for part in parts]
        self.tested_toys = self._sizes[1]
        rows = np.concatenate(parts)
        self._order = np.argsort(-rows[:, 0], kind="stable")
        """From the most extreme toy down."""
        statistic, log_densities = rows[self._order, 0], rows[self._order, 1:]
        densities = np.exp(log_densities - log_densities.max(axis=1, keepdims=True))
        self._weights = densities[:, :2].T / (densities @ self._sizes)
        self._weights[1, statistic >= IMPOSSIBLE] = 0
        self._reaching = np.searchsorted(-statistic, TIE - np.append(statistic, observed), side="right")
        """How many toys reach each toy's statistic, and last the observed one."""

    def alternative_tail(self) -> float:
        """How often the alternative reaches the observed statistic."""
        return float(self._weights[0, : self._reaching[-1]].sum() / self._weights[0].sum())

    def p_values(self, *, of_ratio: bool) -> PValues:
        """Of the tested hypothesis, or their ratio to the alternative's, which is CLs.

        The band is made of their quantiles over the alternative's toys, so it is in order.
        """
        by_toy, _ = self._by_toy(self._weights, of_ratio)
        ranking = np.argsort(by_toy[:-1], kind="stable")

        def with_band(weights: Array) -> Array:
            by_toy, shares = self._by_toy(weights, of_ratio)
            edges = ranking[np.searchsorted(np.cumsum(shares[ranking]), [normal_tail(n) for n in BAND])]
            return by_toy[np.append(-1, edges)]

        replicas = [with_band(self._weights * self._multiplicities(each)) for each in range(_REPLICAS)]
        return PValues(with_band(self._weights), np.array(replicas))

    def _by_toy(self, weights: Array, of_ratio: bool) -> tuple[Array, Array]:
        """The p-value of each toy, and last of the data; and each toy's share of the alternative."""
        # The tested hypothesis has no weight at all if it makes a yield negative.
        shares = weights / weights.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        alternative, tested = np.pad(shares.cumsum(axis=1), ((0, 0), (1, 0)))[:, self._reaching]
        if of_ratio:
            tested = np.divide(tested, alternative, out=np.ones(len(tested)), where=alternative > 0)
        return np.minimum(tested, 1), shares[0]

    def _multiplicities(self, replica: int) -> Array:
        """Of a Bayesian bootstrap. They are the same at every value, as the toys' random numbers are."""
        streams = enumerate(self._sizes)
        drawn = [np.random.default_rng([replica, stream]).exponential(size=size) for stream, size in streams]
        return np.concatenate(drawn)[self._order]
