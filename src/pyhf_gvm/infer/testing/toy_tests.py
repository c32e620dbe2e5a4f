"""A hypothesis test from plain toys."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.asymptotics import BAND
from pyhf_gvm.calibration.distributions import normal_tail
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.toy_runs import (
    BLOCK,
    TIE,
    ToyOptions,
    ToySource,
    blocks_of,
    run_toys,
    successful,
    tail_fraction,
    unreached_bound,
)
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.likelihood.problem import Problem
from pyhf_gvm.results.hypotheses import HypotestResult, ToySet

IMPOSSIBLE = 1e100
"""The statistic of data that a hypothesis cannot give. Toy files have no infinity."""


def draw_toy_set(
    hypotheses: Hypotheses,
    poi_test: float,
    calibration: Calibration,
    options: ToyOptions,
    shard: tuple[int, int] = (0, 1),
) -> ToySet:
    """The corrected statistic is compared, as it depends less than the raw one on the unknown scales.

    Only toys that are to be stored need a fingerprint, which is left empty here.
    """
    fitter, index, test_stat, _ = hypotheses
    calculator = Calculator(hypotheses, calibration.analytic)
    blocks = blocks_of(options.ntoys, shard)
    profile = calculator.observed
    ratio = profile.one_sided(test_stat, poi_test)
    statistic = partial(toy_statistics, hypotheses, [poi_test], profile.calibration)
    tested, alternative = (
        run_toys(
            ToySource.at(fitter.likelihood, fitter.problem, fit.x, profile.tested),
            statistic,
            options,
            stream=stream,
            blocks=blocks,
        ).ravel()
        for stream, fit in enumerate([ratio.fit, calculator.at_alternative])
    )
    return ToySet(
        fingerprint="",
        poi=hypotheses.name,
        poi_test=poi_test,
        test_stat=test_stat,
        bartlett=profile.calibration.recipe,
        seed=options.seed,
        ntoys=options.ntoys,
        statistic=min(ratio.raw, IMPOSSIBLE),
        bartlett_factor=ratio.factor,
        poi_bestfit=profile.bestfit,
        at_bound=fitter.at_bound(ratio.fit, [index]),
        numbers=tuple(
            n for block in blocks for n in range(block * BLOCK, min((block + 1) * BLOCK, options.ntoys))
        ),
        tested=tested,
        alternative=alternative,
        doubts=calculator.doubts([ratio.fit]),
    )


def result_of(toy_set: ToySet) -> HypotestResult:
    observed = toy_set.statistic / toy_set.bartlett_factor
    # A hypothesis that makes a yield negative cannot even give its own toys, and so reaches nothing.
    possible = np.where(toy_set.tested >= IMPOSSIBLE, -1, toy_set.tested)
    clsb, clb = (tail_fraction(each, observed) for each in (possible, toy_set.alternative))
    tested = np.sort(successful(possible))
    alternative = np.sort(successful(toy_set.alternative))
    per_toy = _share_reaching(tested, alternative)
    value = clsb.p_value
    error = clsb.error
    shares = np.array([normal_tail(n) for n in BAND])
    bounds = np.full(len(BAND), unreached_bound(len(tested)))
    if toy_set.test_stat != "q0":
        if clb.is_bound:
            raise FitError(
                f"too few toys: none of the {len(alternative)} without signal is as extreme as the data. "
                'Raise ntoys, or use calctype="asymptotics".'
            )
        per_toy = np.minimum(per_toy / _share_reaching(alternative, alternative), 1)
        value = min(clsb.p_value / clb.p_value, 1.0)
        bounds = np.minimum(bounds / shares, 1)
        error = math.hypot(clsb.error, value * clb.error) / clb.p_value
    band_errors = _band_errors(per_toy, shares, shares if toy_set.test_stat != "q0" else np.ones(len(BAND)))
    is_unreached = np.quantile(per_toy, shares, method="lower") == 0
    is_upper_bound = (clsb.is_bound, *is_unreached.tolist())
    return HypotestResult(
        poi=toy_set.poi,
        poi_test=toy_set.poi_test,
        test_stat=toy_set.test_stat,
        calctype="toybased",
        cls=value,
        clsb=clsb.p_value,
        clb=clb.p_value,
        expected=tuple(np.where(is_unreached, bounds, np.quantile(per_toy, shares)).tolist()),
        statistic=toy_set.statistic,
        bartlett=toy_set.bartlett,
        bartlett_factor=toy_set.bartlett_factor,
        poi_bestfit=toy_set.poi_bestfit,
        at_bound=toy_set.at_bound,
        cls_error=error,
        expected_errors=tuple(band_errors.tolist()),
        toys=ToyOptions(toy_set.ntoys, toy_set.seed).count(toy_set.tested, toy_set.alternative),
        is_upper_bound=is_upper_bound,
        doubts=toy_set.doubts + ([doubts.OUT_OF_TOYS] if any(is_upper_bound) else []),
    )


def _band_errors(per_toy: Array, shares: Array, denominators: Array) -> Array:
    """The binomial error of each edge's p-value, and that of where its quantile lies."""
    count = len(per_toy)
    p_values = np.quantile(per_toy, shares) * denominators
    binomial = np.sqrt((p_values * (1 - p_values)).clip(1 / count) / count) / denominators
    # Over two σ, so that a jump to the next count shows.
    reach = 2 * np.sqrt(shares * (1 - shares) / count)
    low, high = np.quantile(per_toy, np.clip([shares - reach, shares + reach], 0, 1))
    return np.asarray(np.hypot(binomial, (high - low) / 4))


def _share_reaching(ordered: Array, values: Array) -> Array:
    return 1 - np.searchsorted(ordered, values - TIE) / len(ordered)


def toy_statistics(
    hypotheses: Hypotheses, values: Sequence[float], calibration: Calibration, toy: Problem, truth: Array
) -> list[float]:
    """A toy's corrected statistic at each value."""
    fitter = Fitter(hypotheses.fitter.model, toy, truth)
    test_stat = hypotheses.test_stat
    profile = Profile(fitter, np.array([hypotheses.poi]), calibration, fitter.best_of_toy())
    return [
        min(profile.one_sided(test_stat, value).corrected, IMPOSSIBLE)
        if profile.counts_against(test_stat, value)
        else 0.0
        for value in values
    ]
