"""Drawing toys and fitting them, block by block.

Each block has its own random stream, so the toys don't depend on who computes which block.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.errors import FitError, InputError
from pyhf_gvm.infer.execution import check_executor, run_tasks
from pyhf_gvm.numerics.bartlett import Expansion
from pyhf_gvm.numerics.likelihood import Likelihood, Truth
from pyhf_gvm.numerics.minimise import minimise
from pyhf_gvm.numerics.problem import Minimum, Problem
from pyhf_gvm.numerics.terms import Array, Indices, Mask
from pyhf_gvm.results.hypotheses import ToyCount

BLOCK = 100
_TOLERANCE = 1e-4
"""In −2 ln L: far below what any number of toys can resolve."""
DEFAULT_TOYS = 2000
MAX_TOYS = 100_000_000
TIE = 1e-6
"""Counts give exactly equal statistics, which rounding must not tell apart."""

Statistic = Callable[[Likelihood, Problem, Array], Array]
"""From a batch of toys and their true parameters to a row for each toy; NaN where a fit failed."""


@dataclass(frozen=True)
class ToyOptions:
    """How many toys to draw and where to run them."""

    ntoys: int
    seed: int
    executor: Any = None
    track_progress: bool = False
    may_draw_more: bool = False
    """Whether `ntoys` is only the default, which a limit exceeds to reach its precision."""

    @classmethod
    def of(cls, ntoys: int | None, seed: int | None, executor: Any, track_progress: bool) -> "ToyOptions":
        """Without a seed one is chosen, and results record it."""
        check_executor(executor)
        may_draw_more, ntoys = ntoys is None, DEFAULT_TOYS if ntoys is None else ntoys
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
    def each(
        cls, likelihood: Likelihood, problem: Problem, x: Array, tested: Mask | bool = False
    ) -> list["ToySource"]:
        """At each item's fitted parameters, with the scales of the conditional recipe."""
        scales = problem.data.estimates
        if likelihood.terms.count:
            scales = Expansion(likelihood, x, problem.data).unbiased_scales(problem.fixed | tested)
        truths = map(Truth, x, scales, likelihood.main.yields.evaluate(x).yields)
        return [cls(likelihood, problem.select(slice(i, i + 1)), truth) for i, truth in enumerate(truths)]

    def draw(self, count: int, rng: "np.random.Generator") -> Problem:
        likelihood, observed = self.likelihood, self.problem.data
        data = likelihood.draw(self.truth, observed.k[0], count, rng)
        # A fixed parameter's lone constraint cancels in ratios, and is no part of the goodness of fit.
        inert = self.problem.fixed[0]
        inert[likelihood.terms.members] = inert[likelihood.constraints.correlated] = False
        data.auxiliary[:, inert] = observed.auxiliary[0, inert]
        lower, upper = (bounds.repeat(count, axis=0) for bounds in (self.problem.lower, self.problem.upper))
        return Problem(data, lower, upper, _TOLERANCE)


def blocks_of(ntoys: int, shard: tuple[int, int] = (0, 1)) -> range:
    """The blocks that a shard (index, count) computes."""
    index, count = shard
    return range(index, math.ceil(ntoys / BLOCK), count)


def run_toys(
    source: ToySource,
    statistic: Statistic,
    options: ToyOptions,
    *,
    stream: int = 0,
    blocks: range | None = None,
) -> Array:
    """The statistic of each toy, in order."""
    blocks = blocks_of(options.ntoys) if blocks is None else blocks
    task = partial(_run_block, source, statistic, options.ntoys, (options.seed, stream))
    progress = f"toys (blocks of {BLOCK})" if options.track_progress else None
    done = dict(run_tasks(task, blocks, executor=options.executor, progress=progress))
    return np.concatenate([done[index] for index in range(len(blocks))] or [np.zeros(0)])


def _run_block(
    source: ToySource, statistic: Statistic, ntoys: int, key: tuple[int, int], block: int
) -> Array:
    seed, stream = key
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, block)))
    toys = source.draw(BLOCK, rng).select(slice(ntoys - block * BLOCK))
    with np.errstate(all="ignore"):
        return statistic(source.likelihood, toys, np.tile(source.truth.x, (toys.data.batch, 1)))


def fit_pair(
    likelihood: Likelihood, toys: Problem, start: Array, tested: Indices, values: Array
) -> tuple[Minimum, Minimum, Array]:
    """Each toy's best fit, its fit with the tested parameters held, and the likelihood ratio."""
    conditional = minimise(likelihood, toys.holding(tested, values), start)
    best = minimise(likelihood, toys, conditional.x)
    ratio = np.maximum(conditional.deviance - best.deviance, 0)
    return best, conditional, np.where(best.converged & conditional.converged, ratio, np.nan)


def ratio_at_truth(tested: Indices, likelihood: Likelihood, toys: Problem, truth: Array) -> Array:
    return fit_pair(likelihood, toys, truth, tested, truth[:, tested])[2]


def best_deviance(likelihood: Likelihood, toys: Problem, truth: Array) -> Array:
    best = minimise(likelihood, toys, truth)
    return np.where(best.converged, best.deviance, np.nan)


def _failed(values: Array) -> Mask:
    return np.asarray(np.isnan(values.reshape(len(values), -1)).any(axis=1))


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
    count, total = int(happened.sum()), len(happened)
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
