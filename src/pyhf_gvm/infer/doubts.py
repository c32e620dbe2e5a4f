"""The reasons to distrust a result, each decided and worded in one place.

Each function gives a list of sentences, which is empty for an ordinary fit.
"""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from pyhf_gvm.infer.fitter import Fitter
from pyhf_gvm.numerics.bins import poisson_deviance
from pyhf_gvm.numerics.covariance import undetermined
from pyhf_gvm.numerics.minimise import Rivals
from pyhf_gvm.numerics.problem import Minimum
from pyhf_gvm.numerics.terms import Array

RIVAL_MARGIN = 4.0
"""Another minimum that is more than 2σ above the best one is not reported."""
CLOSE_RIVAL = 1.0
"""Within this of the best minimum, a rival matters even if only the predicted yields differ."""
_OTHER_YIELDS = 0.1
"""The χ² between two predictions from which they are not the same."""
_FEW_EVENTS = 5
"""Below this, an asymptotic limit is typically off by more than 5%."""
_BIASED_FIT_TEST = 0.25
"""In standard deviations of the χ²."""
_NAMED = 5

NO_DEGREES_OF_FREEDOM = "There are no degrees of freedom, so the fit cannot be tested."
OUT_OF_TOYS = "No toy was as extreme, so a p-value is only an upper bound. Raise ntoys to measure it."
_USE_TOYS = 'Tests and limits can use calctype="toybased".'


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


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


def of_fits(
    fitter: Fitter, best: Array, others: Iterable[Array] = (), tested: Sequence[int] = ()
) -> list[str]:
    """For a result from the best fit, and from other fits in which the `tested` parameters were held."""
    fits = np.array([best, *others])
    return [
        *_at_bounds(fitter, fits, tested),
        *_at_zero_yield(fitter, best),
        *_undetermined(fitter, best),
        *["A fit needed Minuit to converge, so its minimum is less certain."] * bool(fitter.rescues),
    ]


def _at_bounds(fitter: Fitter, fits: Array, tested: Sequence[int]) -> list[str]:
    model, lower, upper = fitter.model, fitter.problem.lower[0], fitter.problem.upper[0]
    resting = (fits <= lower) ^ (fits >= upper)
    resting[1:, list(tested)] = False
    found = []
    for fit, index in zip(*resting.nonzero(), strict=True):
        value, label, owner = fits[fit, index], model.labels[index], model.parameters.owners[index]
        # The asymptotic formulae allow for a signal of 0, and an empty bin often takes its own factor there.
        if not 0 <= value <= 1e-10 or (owner.is_scalar and label != model.poi_name):
            found.append(f"{label} = {value:g}")
    return [f"A fit stopped at a bound: {listed(merged(found))}."] * bool(found)


def _at_zero_yield(fitter: Fitter, best: Array) -> list[str]:
    at_zero, lower = fitter.at_zero_yield(best), fitter.problem.lower[0]
    if at_zero.any():
        # A bin that is empty because a factor is 0 has not stopped the fit.
        at_zero &= fitter.model.expected(np.where((best <= lower) & (lower >= 0), 1.0, best)) < 1e-6
    names = [fitter.model.bin_labels[i] for i in at_zero.nonzero()[0]]
    return [f"The fit stopped where an empty bin's yield is zero: {listed(names)}."] * bool(names)


def _undetermined(fitter: Fitter, best: Array) -> list[str]:
    names = [fitter.model.labels[i] for i in undetermined(fitter.likelihood, fitter.problem, best[None])[0]]
    return [f"The data do not determine {listed(names)}: other values fit as well."] * bool(names)


def of_rivals(
    fitter: Fitter, best: Minimum, rivals: Rivals, item: int = 0, index: int | None = None
) -> list[str]:
    """For other minima that predict other yields, or that put parameter `index` (the POI) elsewhere."""
    model, likelihood, x = fitter.model, fitter.likelihood, best.x[item]
    own = (rivals.item == item) & (np.abs(rivals.x - x) > 1e-3 * (1e-6 + np.abs(x))).any(axis=1)
    if not own.any():
        return []
    if index is None and model.poi_name is not None:
        index = model.parameters.index(model.poi_name)
    yields, data = model.expected(x), fitter.problem.data
    point = likelihood.evaluate(x[None], data)
    information = likelihood.fisher(
        point.x,
        np.maximum(point.yields, 0.1),
        likelihood.slope(point).jacobian,
        point.pulls.scales,
        fitter.problem.fixed,
    )
    variances = np.abs(information.variances()[0])
    for rise, rival in sorted(
        zip(rivals.deviance[own] - best.deviance[item], rivals.x[own].tolist(), strict=True)
    ):
        distances = (rival - x) ** 2 / np.where(variances > 0, variances, np.inf)
        change = likelihood.bins.whiten((model.expected(rival) - yields)[None, :, None])[0, :, 0]
        is_other_yield = change**2 @ likelihood.bins.fisher_weight(np.maximum(yields, 1)) > _OTHER_YIELDS
        # Farther away than a single parabola would allow at that height.
        is_elsewhere = index is not None and distances[index] > rise + 1
        if (is_elsewhere and rise < RIVAL_MARGIN) or (is_other_yield and rise < CLOSE_RIVAL):
            moved = index if is_elsewhere and index is not None else int(distances.argmax())
            return [
                f"Another minimum lies only {max(rise, 0):.2f} higher in −2 ln L, at {model.labels[moved]} = "
                f"{rival[moved]:.6g} in place of {x[moved]:.6g}. A small change of the data could swap them."
            ]
    return []


def of_counts(fitter: Fitter, first: Array, second: Array) -> list[str]:
    """For an asymptotic test between two fits, if few events tell their yields apart.

    The number of events is that of one Poisson count with the same skewness as the test statistic.
    """
    bins, counts = fitter.likelihood.bins, fitter.problem.data.counts[0]
    if not bins.any_poisson:
        return []
    one, other = fitter.model.expected(first), fitter.model.expected(second)
    change = bins.whiten((one - other)[None, :, None])[0, :, 0]
    counted = bins.is_poisson & (one + other > 1e-12)
    mean = (one + other)[counted] / 2
    weights, gaussian = np.abs(change[counted]) / mean, float((change[~bins.is_poisson] ** 2).sum())
    variance, third_moment = weights**2 @ mean + gaussian, weights**3 @ mean
    if not third_moment > 1e-18:
        return []
    seen = min((weights**2 @ counts[counted] + gaussian) / variance, 1)
    if variance**3 / third_moment**2 * seen >= _FEW_EVENTS:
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
    bias = float((chances * poisson_deviance(counts, sparse)).sum()) - len(sparse)
    is_all_sparse = fitter.likelihood.bins.is_poisson.all() and (counted < _FEW_EVENTS).all()
    if abs(bias) < _BIASED_FIT_TEST * math.sqrt(2 * ndof) and not is_all_sparse:
        return []
    return [f"The bins have too few events for the statistic to follow a χ². {_USE_TOYS}"]
