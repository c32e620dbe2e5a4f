"""Drawing toys and fitting them, block by block.

Each block has its own random stream, so the toys don't depend on who computes which block.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.calibration.marginal_ratio import marginal_scales
from pyhf_gvm.errors import FitError, InputError
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Dataset, Problem, Truth
from pyhf_gvm.parallel.execution import check_executor, run_tasks
from pyhf_gvm.results.toy_counts import ToyCount

BLOCK = 100
_TOLERANCE = 1e-4
"""In −2 ln L: far below what any number of toys can resolve."""
_TOLERANCE_WITH_TIES = 1e-8
"""Where all data are counts, many toys equal the observed data, and their fits must agree to within `TIE`."""
DEFAULT_TOYS = 2000
MOST_DEFAULT_TOYS = 200_000
"""At one value, for a result that draws as many as its precision needs."""
MAX_TOYS = 100_000_000
TIE = 1e-5
"""Counts give exactly equal statistics, which rounding must not tell apart."""

Statistic = Callable[[Problem, Array], Sequence[float]]
"""From a toy and its true parameters to some numbers. It raises `FitError` if a fit fails."""


@dataclass(frozen=True)
class ToyOptions:
    """How many toys to draw and where to run them."""

    ntoys: int
    seed: int
    executor: Any = None
    track_progress: bool = False
    may_draw_more: bool = False
    """Whether `ntoys` is only the default, which a limit or an interval exceeds to reach its precision."""

    @classmethod
    def of(cls, ntoys: int | None, seed: int | None, executor: Any, track_progress: bool) -> ToyOptions:
        """Without a seed one is chosen, and results record it."""
        check_executor(executor)
        may_draw_more = ntoys is None
        ntoys = DEFAULT_TOYS if ntoys is None else ntoys
        seed = int.from_bytes(os.urandom(4), "little") if seed is None else seed
        if not isinstance(ntoys, Integral) or not 2 <= ntoys <= MAX_TOYS:
            raise InputError(f"ntoys is {ntoys}, but must be a whole number from 2 to {MAX_TOYS:,}.")
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed is {seed}, but must be a whole number, 0 or more.")
        return cls(int(ntoys), int(seed), executor, track_progress, may_draw_more)

    def count(self, *statistics: Array) -> ToyCount:
        failed = sum(int(_failed(values).sum()) for values in statistics)
        return ToyCount(sum(map(len, statistics)), failed, self.seed)


@dataclass(frozen=True)
class ToySource:
    """True parameters and scales to draw from, and the bounds to fit within."""

    likelihood: Likelihood
    problem: Problem
    truth: Truth

    @classmethod
    def at(
        cls, likelihood: Likelihood, problem: Problem, x: Array, tested: Indices | None = None
    ) -> ToySource:
        """At a fit in which the `tested` parameters were held, with the marginal scales."""
        held = problem if tested is None else problem.holding(tested, x[tested])
        scales = marginal_scales(likelihood, held, x)
        return cls(likelihood, problem, Truth(x, scales, likelihood.deviance.expected(x), scales))

    def draw(self, count: int, rng: np.random.Generator) -> Iterator[Problem]:
        observed, lower, upper, _ = self.problem
        counts, auxiliary, estimates = self.likelihood.draw(self.truth, observed.k, count, rng)
        inert = self._inert()
        auxiliary[:, inert] = observed.auxiliary[inert]
        tolerance = _TOLERANCE_WITH_TIES if self.has_ties else _TOLERANCE
        for toy in zip(counts, auxiliary, estimates, strict=True):
            yield Problem(Dataset(*toy, observed.k), lower, upper, tolerance)

    @cached_property
    def has_ties(self) -> bool:
        """Whether all that is drawn is counts."""
        sigmas = self.likelihood.constraints.sigmas
        return bool(self.likelihood.bins.is_poisson.all() and not sigmas[~self._inert()].any())

    def _inert(self) -> Mask:
        """A fixed parameter's lone constraint cancels in ratios, and is no part of the goodness of fit."""
        inert = self.problem.fixed
        inert[self.likelihood.terms.members] = inert[self.likelihood.constraints.correlated] = False
        return inert


def blocks_of(ntoys: int, shard: tuple[int, int] = (0, 1)) -> range:
    """The blocks that a shard (index, count) computes."""
    index, count = shard
    return range(index, math.ceil(ntoys / BLOCK), count)


def run_toys(
    source: ToySource,
    statistic: Statistic,
    options: ToyOptions,
    *,
    columns: int = 1,
    stream: int = 0,
    blocks: range | None = None,
) -> Array:
    """A row for each toy, in order, with the `columns` numbers of the statistic; NaN where a fit failed."""
    blocks = blocks_of(options.ntoys) if blocks is None else blocks
    task = partial(_run_block, source, statistic, columns, options.ntoys, (options.seed, stream))
    progress = f"toys (blocks of {BLOCK})" if options.track_progress else None
    done = dict(run_tasks(task, blocks, executor=options.executor, progress=progress))
    return np.concatenate([np.zeros((0, columns)), *(done[index] for index in range(len(blocks)))])


def _run_block(
    source: ToySource, statistic: Statistic, columns: int, ntoys: int, key: tuple[int, int], block: int
) -> Array:
    seed, stream = key
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, block)))
    rows = np.full((min(BLOCK, ntoys - block * BLOCK), columns), np.nan)
    for row, toy in zip(rows, source.draw(BLOCK, rng), strict=False):
        with suppress(FitError):
            row[:] = statistic(toy, source.truth.x)
    return rows


def _failed(values: Array) -> Mask:
    return np.asarray(np.isnan(values).any(axis=tuple(range(1, values.ndim))))


def successful(values: Array) -> Array:
    """The toys whose fits worked. Leaving out many would bias any result."""
    worked = values[~_failed(values)] if len(values) else values
    if len(worked) < max(2, 0.9 * len(values)):
        raise FitError(
            f"only {len(worked)} of {len(values)} toys could be fitted, too few to trust the rest."
        )
    return worked


def mean_with_error(values: Array) -> tuple[float, float]:
    values = successful(values)
    return float(values.mean()), float(values.std(ddof=1) / math.sqrt(len(values)))


def fraction_with_error(happened: Mask) -> tuple[float, float]:
    """The binomial error is that of at least one toy either way, so that it is never 0."""
    count = int(happened.sum())
    total = len(happened)
    return count / total, math.sqrt(max(count, 1) * max(total - count, 1) / total**3)


class Tail(NamedTuple):
    """How often toys reach a statistic. If none does, `p_value` is an upper bound at 95% CL."""

    p_value: float
    error: float
    is_bound: bool


def unreached_bound(count: int) -> float:
    """The probability at which all of this many toys would miss in 5% of runs."""
    return 1 - 0.05 ** (1 / count)


def tail_fraction(values: Array, observed: float) -> Tail:
    reached = successful(values) >= observed - TIE
    fraction, error = fraction_with_error(reached)
    return Tail(fraction or unreached_bound(len(reached)), error, fraction == 0)
