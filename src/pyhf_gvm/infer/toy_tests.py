"""Hypothesis tests from toys, whole or in shards."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyhf_gvm.errors import FitError, InputError
from pyhf_gvm.infer import doubts
from pyhf_gvm.infer.asymptotics import BAND
from pyhf_gvm.infer.calculator import Hypotheses, one_sided
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.distributions import normal_tail
from pyhf_gvm.infer.fitter import Fitter
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.infer.profile import Profile
from pyhf_gvm.infer.toy_runs import (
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
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.minimise import minimise
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array
from pyhf_gvm.results.hypotheses import HypotestResult, ToySet
from pyhf_gvm.results.result import reported

IMPOSSIBLE = 1e100
"""The statistic of data that a hypothesis cannot give. Toy files have no infinity."""


def toys(
    poi_test: float,
    data: Any,
    model: Any,
    init_pars: Any = None,
    par_bounds: Any = None,
    fixed_params: Any = None,
    *,
    test_stat: str = "qtilde",
    shard: tuple[int, int] = (0, 1),
    **options: Any,
) -> ToySet:
    """Draw and fit `ntoys` under each hypothesis, or only shard (index, count) of them, counted from 0."""
    if not 0 <= shard[0] < shard[1]:
        raise InputError(
            f"shard is {shard[0]} of {shard[1]}, but shards are counted from 0 to {shard[1] - 1}."
        )
    if options.get("seed") is None and shard[1] > 1:
        raise InputError("shards need a seed, the same for all of them.")
    fitter, correction, toy_options = set_up(data, model, init_pars, par_bounds, fixed_params, **options)
    hypotheses = Hypotheses.of(fitter, test_stat)
    return reported(draw_toy_set(hypotheses, hypotheses.checked(poi_test), correction, toy_options, shard))


def draw_toy_set(
    hypotheses: Hypotheses,
    poi_test: float,
    correction: Correction,
    options: ToyOptions,
    shard: tuple[int, int] = (0, 1),
) -> ToySet:
    """The corrected statistic is compared, as it depends less than the raw one on the unknown scales."""
    fitter, index, test_stat, _ = hypotheses
    correction, (first, rivals) = correction.analytic, hypotheses.first_fits(poi_test)
    profile = Profile(fitter, np.array([index]), correction, first.select(np.array([0])))
    ratios = profile.of(np.array([0]), first.select(slice(2, 3)))
    bestfit = profile.best.x[:, index]
    is_poi = np.arange(fitter.likelihood.size) == index
    sources = ToySource.each(
        fitter.likelihood, fitter.problem.select(np.array([0, 0])), first.x[[2, 1]], is_poi
    )
    statistic, blocks = (
        partial(toy_statistics, test_stat, index, [poi_test], correction),
        blocks_of(options.ntoys, shard),
    )
    tested, alternative = (
        run_toys(source, statistic, options, stream=stream, blocks=blocks).ravel()
        for stream, source in enumerate(sources)
    )
    return ToySet(
        fingerprint=_fingerprint(fitter),
        poi=fitter.model.labels[index],
        poi_test=poi_test,
        test_stat=test_stat,
        bartlett=correction.recipe,
        seed=options.seed,
        ntoys=options.ntoys,
        statistic=float(one_sided(test_stat, np.minimum(ratios.raw, IMPOSSIBLE), bestfit, poi_test)[0]),
        bartlett_factor=float(ratios.factor.value[0]),
        poi_bestfit=float(bestfit[0]),
        at_bound=fitter.at_bound(fitter.problem.holding(index, poi_test), ratios.x[0]),
        numbers=tuple(
            n for block in blocks for n in range(block * BLOCK, min((block + 1) * BLOCK, options.ntoys))
        ),
        tested=tested,
        alternative=alternative,
        doubts=hypotheses.doubts(first, rivals, ratios.x),
    )


def merge_toys(shards: Iterable[ToySet]) -> ToySet:
    """Join shards of one run, in any order."""
    shards = list(shards)
    if not shards:
        raise InputError("there are no toy sets to merge.")
    for position, shard in enumerate(shards[1:], start=2):
        for key in ("fingerprint", "poi", "poi_test", "test_stat", "bartlett", "seed", "ntoys"):
            mine, first = getattr(shard, key), getattr(shards[0], key)
            if mine != first:
                what = (
                    "another model, or other data or fit settings"
                    if key == "fingerprint"
                    else f"{key} {mine}, not {first}"
                )
                raise InputError(f"toy set {position} is from another run than the first: it has {what}.")
    numbers = np.array([number for shard in shards for number in shard.numbers], dtype=np.intp)
    order = np.argsort(numbers)
    if (repeated := np.flatnonzero(np.diff(numbers[order]) == 0)).size:
        raise InputError(
            f"toy {numbers[order][repeated[0]]} is a duplicate: a shard is given twice, or shards overlap."
        )
    return replace(
        shards[0],
        numbers=tuple(numbers[order].tolist()),
        tested=np.concatenate([shard.tested for shard in shards])[order],
        alternative=np.concatenate([shard.alternative for shard in shards])[order],
    )


def toy_result(toy_set: ToySet) -> HypotestResult:
    """CLs, or the discovery p-value, from the toys at hand."""
    return reported(result_of(toy_set))


def result_of(toy_set: ToySet) -> HypotestResult:
    observed = toy_set.statistic / toy_set.bartlett_factor
    clsb, clb = (tail_fraction(each, observed) for each in (toy_set.tested, toy_set.alternative))
    tested, alternative = np.sort(successful(toy_set.tested)), np.sort(successful(toy_set.alternative))
    per_toy, value, error = _share_reaching(tested, alternative), clsb.p_value, clsb.error
    shares = np.array([normal_tail(n) for n in BAND])
    bounds = np.full(len(BAND), unreached_bound(len(tested)))
    if toy_set.test_stat != "q0":
        if clb.is_bound:
            raise FitError(
                f"too few toys: none of the {len(alternative)} without signal is as extreme as the data. "
                'Raise ntoys, or use calctype="asymptotics".'
            )
        per_toy = np.minimum(per_toy / _share_reaching(alternative, alternative), 1)
        value, bounds = min(clsb.p_value / clb.p_value, 1.0), np.minimum(bounds / shares, 1)
        error = math.hypot(clsb.error, value * clb.error) / clb.p_value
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
        toys=ToyOptions(toy_set.ntoys, toy_set.seed).count(toy_set.tested, toy_set.alternative),
        is_upper_bound=is_upper_bound,
        doubts=toy_set.doubts + [doubts.OUT_OF_TOYS] * any(is_upper_bound),
    )


def _share_reaching(ordered: Array, values: Array) -> Array:
    return 1 - np.searchsorted(ordered, values - TIE) / len(ordered)


def toy_statistics(
    test_stat: str,
    index: int,
    values: Sequence[float],
    correction: Correction,
    likelihood: Likelihood,
    toys: Problem,
    truth: Array,
) -> Array:
    """Each toy's corrected statistic at each value: (toys, values)."""
    tested, start, conditionals = np.array([index]), truth, []
    for value in values:
        conditionals.append(minimise(likelihood, toys.holding(tested, value), start))
        start = conditionals[-1].x
    lowest = np.argmin([each.deviance for each in conditionals], axis=0)
    best = minimise(
        likelihood, toys, np.array([each.x for each in conditionals])[lowest, np.arange(len(truth))]
    )
    columns = []
    for value, conditional in zip(values, conditionals, strict=True):
        ratio = np.maximum(conditional.deviance - best.deviance, 0)
        ratio /= correction.ratio(likelihood, toys, tested, conditional.x, best.x).value
        statistic = one_sided(test_stat, np.minimum(ratio, IMPOSSIBLE), best.x[:, index], value)
        columns.append(np.where(best.converged & conditional.converged, statistic, np.nan))
    return np.column_stack(columns)


def _fingerprint(fitter: Fitter) -> str:
    model, problem = fitter.model, fitter.problem
    text = json.dumps(
        [model.spec, vars(model.settings)], sort_keys=True, default=lambda array: array.tolist()
    )
    digest = hashlib.sha256(text.encode())
    for array in (*problem.data[:4], problem.lower, problem.upper, fitter.start):
        digest.update(array.astype("<f8").tobytes())
    return digest.hexdigest()
