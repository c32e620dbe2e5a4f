"""The reasons to distrust a result, each decided and worded in one place.

Each function gives a list of sentences, which is empty for an ordinary fit.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pyhf_gvm._compiled import poisson_deviance
from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import some_of
from pyhf_gvm.infer.profiling.fitter import RIVAL_MARGIN, Fitter
from pyhf_gvm.likelihood.bins import SMALL_YIELD
from pyhf_gvm.likelihood.curvature import undetermined
from pyhf_gvm.likelihood.problem import Minimum

CLOSE_RIVAL = 1.0
"""Within this of the best minimum, a rival matters even if only the predicted yields differ."""
_LARGEST_EPSILON = 0.75
"""Coverage is measured up to 0.71, the ε of a width estimated from two numbers."""
_HEAVY_EPSILON, _MANY_TERMS = 0.45, 10
"""With so many such terms, trials show the band's outer edges to be off by 25% and more."""
_OTHER_YIELDS = 0.1
"""The χ² between two predictions from which they are not the same."""
_FEW_EVENTS = 5
"""Below this, an asymptotic limit is typically off by more than 5%."""
_BIASED_FIT_TEST = 0.25
"""In standard deviations of the χ²."""

NO_DEGREES_OF_FREEDOM = "There are no degrees of freedom, so the fit cannot be tested."
OUT_OF_TOYS = "No toy was as extreme, so a p-value is only an upper bound. Raise ntoys to measure it."
_USE_TOYS = 'Tests, limits and intervals can use calctype="toybased".'


def merged(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(doubt for group in groups for doubt in group))


def kind_of(doubt: str) -> str:
    """The same for doubts that differ only in their numbers and in what they list."""
    return re.sub(r"(?<= )-?\d[\d.e+-]*", "", doubt.partition(":")[0])


def one_of_each_kind(*groups: Iterable[str]) -> list[str]:
    """For a result of many points, where a doubt would otherwise recur with other numbers."""
    kinds: dict[str, str] = {}
    for doubt in merged(*groups):
        kinds.setdefault(kind_of(doubt), doubt)
    return list(kinds.values())


def of_many(what: str, by_name: Mapping[str, Iterable[str]]) -> list[str]:
    """Each kind of doubt once, with how many of these points or regions have it."""
    by_kind: dict[str, list[tuple[str, str]]] = {}
    for name, own in by_name.items():
        for doubt in one_of_each_kind(own):
            by_kind.setdefault(kind_of(doubt), []).append((name, doubt))
    return [
        f"In {len(found)} of {len(by_name)} {what}, as in {found[0][0]}: {found[0][1]}"
        for found in by_kind.values()
    ]


def of_fits(
    fitter: Fitter, best: Minimum, others: Iterable[Minimum] = (), tested: Sequence[int] = ()
) -> list[str]:
    """For a result from the best fit, and from other fits in which the `tested` parameters were held."""
    model, found = fitter.model, []
    stops = _stops(fitter, best, ())
    negative = {best.negative_bin}
    others = list(others)
    for fit in others:
        stops += _stops(fitter, fit, tested)
        negative.add(fit.negative_bin)
    if stops:
        found.append(f"A fit stopped at a bound: {some_of(merged(stops))}.")
    if bins := [model.bin_labels[index] for index in fitter.at_zero_yield(best)]:
        found.append(f"The fit stopped where an empty bin's yield is zero: {some_of(bins)}.")
    if negative != {None}:
        found += _of_negative_samples(fitter, [index for index in negative if index is not None])
    if fitter.likelihood.terms.count and fitter.likelihood.bins.any_poisson:
        found += _of_negative_factors(fitter, [best, *others], tested)
    if best.may_be_flat and len(lost := undetermined(fitter.likelihood, fitter.problem, best.x)[0]):
        names = [model.labels[index] for index in lost]
        found.append(f"The data do not determine {some_of(names)}: other values fit as well.")
    if model.terms and len(beyond := np.flatnonzero(fitter.problem.data.k > 2 * _LARGEST_EPSILON**2)):
        large = some_of([fitter.likelihood.terms.terms[index].name for index in beyond])
        found.append(f"An ε is above {_LARGEST_EPSILON:g}, where p-values and intervals may be off: {large}.")
    if model.with_zero_factor:
        found.append(
            "A normsys has a factor of 0, which is taken as 2e-16, as in ROOT. Beyond that 1σ the sample "
            f"stays at nothing: {some_of(model.with_zero_factor)}."
        )
    if fitter.holds_hidden_poi:
        found.append(
            f"The mask hides nearly all the signal, so {model.poi_name} is held at "
            f"{fitter.start[model.poi_index]:g}. For another value, fix it there."
        )
    if fitter.rescues:
        found.append("A fit needed Minuit to converge, so its minimum is less certain.")
    return found


def _of_negative_samples(fitter: Fitter, bins: Iterable[int]) -> list[str]:
    # A Gaussian channel's values may well be negative.
    labels = [fitter.model.bin_labels[i] for i in sorted(bins) if fitter.likelihood.bins.is_poisson[i]]
    if not labels:
        return []
    return [
        "A fit takes a sample's yield far below 0, which weakens a test. pyhf does the same, unless a model "
        f"has clip_sample_data=0. The bins: {some_of(labels)}."
    ]


def _of_negative_factors(fitter: Fitter, fits: Iterable[Minimum], tested: Sequence[int]) -> list[str]:
    """With ε, large pulls can pay for a minimum in which a background is subtracted."""
    model = fitter.model
    signals = {model.poi_name, *model.other_pois, *(model.labels[index] for index in tested)}
    flipped = [
        model.labels[index]
        for fit in fits
        for index in (fit.x * model.init < 0).nonzero()[0].tolist()
        if model.parameters.owners[index].kind == "normfactor" and fit.x[index] < 0
    ]
    if not (names := [name for name in merged(flipped) if name not in signals]):
        return []
    return [f"A fit makes a free factor negative. If its samples cannot be, bound it at 0: {some_of(names)}."]


def _stops(fitter: Fitter, fit: Minimum, tested: Sequence[int]) -> list[str]:
    model, stops = fitter.model, []
    for index in fitter.resting(fit, tested):
        value = fit.x[index]
        label = model.labels[index]
        # The asymptotic formulae allow for a signal of 0, and an empty bin often takes its own factor there.
        if not 0 <= value <= 1e-10 or (label != model.poi_name and model.parameters.owners[index].is_scalar):
            stops.append(f"{label} = {value:g}")
    return stops


def of_rivals(fitter: Fitter, best: Minimum, index: int | None = None) -> list[str]:
    """For other minima that predict other yields, or that put parameter `index` (the POI) elsewhere."""
    model, deviance, x = fitter.model, fitter.likelihood.deviance, best.x
    if not best.rivals:
        return []
    if index is None:
        index = model.poi_index
    yields = model.expected(x)
    weights = 1 / np.where(fitter.likelihood.bins.is_poisson, np.maximum(yields, 1), 1)
    deviance.at(x, fitter.problem.data)
    deviance.use_fisher(fitter.problem.fixed, SMALL_YIELD)
    variances = deviance.variances()
    variances[~(variances > 0)] = np.inf
    for height, rival in sorted(best.rivals, key=lambda each: each[0]):
        rise, distances = height - best.deviance, (rival - x) ** 2 / variances
        # Farther away than a single parabola would allow at that height.
        if index is not None and rise < RIVAL_MARGIN and distances[index] > rise + 1:
            moved = index
        elif (
            rise < CLOSE_RIVAL
            and deviance.whitened(model.expected(rival) - yields) ** 2 @ weights > _OTHER_YIELDS
        ):
            moved = int(distances.argmax())
        else:
            continue
        return [
            f"Another minimum lies only {max(rise, 0):.2f} higher in −2 ln L, at {model.labels[moved]} = "
            f"{rival[moved]:.6g} in place of {x[moved]:.6g}. A small change of the data could swap them."
        ]
    return []


def of_mask(fitter: Fitter) -> list[str]:
    """For a result that gives every parameter, or predicts from them."""
    model = fitter.model
    if model.binning.is_whole:
        return []
    held = np.flatnonzero(model.idle() & ~model.parameters.is_fixed & fitter.problem.fixed)
    values = [f"{model.labels[i]} = {fitter.start[i]:g}" for i in held if i != model.poi_index]
    return [f"Free parameters act only on masked bins, and so are held: {some_of(values)}."] if values else []


def of_zero(fitter: Fitter) -> list[str]:
    """For a discovery test, if the data are measured values of the POI and not counts over a background."""
    model = fitter.model
    index = fitter.floating_index()
    if fitter.likelihood.bins.any_poisson:
        return []
    without, with_one = (
        model.expected(np.where(np.arange(len(model.init)) == index, value, model.init)) for value in (0, 1)
    )
    if not (np.abs(without[without != with_one]) > 1e-30).any():
        return [
            f"This is the distance of {model.labels[index]} from 0, not a tension between measurements. "
            "For that, use `tension` or the goodness of fit."
        ]
    return []


def of_deficit(fitter: Fitter, observed: float, expected: float) -> list[str]:
    """For a significance, if an interference can make a deficit that it does not count."""
    path, poi, problem = fitter.model.signal_path, fitter.floating_index(), fitter.problem
    is_two_way = problem.lower[poi] < 0 < problem.upper[poi]
    if not (path and len(path.turns) and is_two_way) or (observed and expected):
        return []
    name = fitter.model.labels[poi]
    return [f"A deficit counts as 0σ, though {name} can cause one. To count it, bound {name} at 0."]


def of_alternative(poi: str, value: float) -> list[str]:
    """For expected results, which are for no signal or for the nominal one."""
    if value in (0, 1):
        return []
    return [f"A signal of 1 is outside the bounds, so what is expected is for {poi} = {value:g}."]


def of_band(fitter: Fitter) -> list[str]:
    """For asymptotic expected limits."""
    if (heavy := np.count_nonzero(fitter.problem.data.k > 2 * _HEAVY_EPSILON**2)) < _MANY_TERMS:
        return []
    return [
        f"The outer edges of the band are rough: {heavy} terms have an ε above {_HEAVY_EPSILON:g}, and other "
        "data could send any of them into its tail."
    ]


def of_counts(fitter: Fitter, first: Array, second: Array) -> list[str]:
    """For an asymptotic test between two fits, if few events tell their yields apart.

    The number of events is that of one Poisson count with the same skewness as the test statistic.
    """
    bins, deviance = fitter.likelihood.bins, fitter.likelihood.deviance
    if not bins.any_poisson:
        return []
    one, other = deviance.expected(first), deviance.expected(second)
    variance = third_moment = seen = 0.0
    columns = (bins.is_poisson, deviance.whitened(one - other), (one + other) / 2, fitter.problem.data.counts)
    for is_poisson, change, mean, count in zip(*[column.tolist() for column in columns], strict=True):
        if not is_poisson:
            variance, seen = variance + change**2, seen + change**2
        elif mean > 1e-12:
            weight = abs(change) / mean
            variance, seen = variance + weight**2 * mean, seen + weight**2 * count
            third_moment += weight**3 * mean
    if not third_moment > 1e-18 or variance**2 * min(seen, variance) >= _FEW_EVENTS * third_moment**2:
        return []
    return [f"The bins that matter have too few events for the asymptotic formulae. {_USE_TOYS}"]


def of_fit_test(fitter: Fitter, best: Array, ndof: int) -> list[str]:
    """For an asymptotic goodness of fit, if sparse bins keep the deviance from following a χ²."""
    if not ndof:
        return [NO_DEGREES_OF_FREEDOM]
    yields = fitter.model.expected(best)
    counted = yields[fitter.likelihood.bins.is_poisson & (yields > 1e-12)]
    sparse = counted[counted < 2 * _FEW_EVENTS, None]
    counts = np.arange(8 * _FEW_EVENTS)
    chances = np.exp(counts * np.log(sparse) - sparse - [math.lgamma(n + 1) for n in counts])
    deviances = np.vectorize(poisson_deviance, otypes=[float])(counts, sparse)
    bias = float((chances * deviances).sum()) - len(sparse)
    is_all_sparse = fitter.likelihood.bins.is_poisson.all() and (counted < _FEW_EVENTS).all()
    if abs(bias) < _BIASED_FIT_TEST * math.sqrt(2 * ndof) and not is_all_sparse:
        return []
    return [f"The bins have too few events for the statistic to follow a χ². {_USE_TOYS}"]
