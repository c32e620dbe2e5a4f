"""Measure the parameter of interest in each channel or group of channels, and test that they agree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.interface import Calibrated
from pyhf_gvm.infer.estimation.intervals import confidence_set, intervals_of
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fit_quality import chi_square_test
from pyhf_gvm.infer.profiling.setup import Setup, set_up
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.regions import Split
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.splitting import Groups, split_names, with_factors


def split_poi(
    data: Any, model: Any, groups: Groups | None = None, cl: float | None = None, **options: Any
) -> Split:
    """Fit a POI for each channel with signal, or for each group, as in `{"low": "SR_low*", "high": "SR_h*"}`.

    Channels in no group share one more part; with next to no signal, they join the most sensitive one.
    All systematics stay shared, and each part keeps the POI's bounds.
    The test of equality is a likelihood ratio, with one degree of freedom fewer than there are parts.
    It is too lenient where a part rests on a bound: let the POI go negative.
    """
    setup = set_up(data, model, **options)
    whole = setup.model_as_posed()
    poi = setup.fitter.model.labels[setup.fitter.floating_index()]
    fitted = {piece.channel for pieces in whole.binning.channels for piece in pieces}
    names = split_names(whole.spec, poi, groups, fitted)
    parts = list(dict.fromkeys(names.values()))
    common, search = confidence_set(setup.fitter, None, cl, setup.calibration)
    apart = _with_factors(whole, {channel: [name] for channel, name in names.items()}, parts)
    apart = replace(
        apart, init=_placed(apart, _by_label(whole, search.best.x) | dict.fromkeys(parts, common.value))
    )
    sets, best = intervals_of(split := setup.for_model(data, apart), parts, cl, "asymptotics")
    ratio = max(search.best.deviance - best.deviance, 0.0)
    calibrated = Calibrated(ratio)
    if whole.likelihood.terms.count and ratio:
        fits = (
            (_by_label(apart, best.x), best.deviance),
            (_by_label(whole, search.best.x), search.best.deviance),
        )
        calibrated = _calibrated(setup, data, names, max(sets.intervals, key=_precision), *fits)
    found = doubts.merged(sets.doubts, common.doubts)
    if resting := [name for name in parts if name in split.fitter.at_bound(best)]:
        found.append(f"The test is too lenient, as a part rests on its bound: {doubts.listed(resting)}.")
    test = chi_square_test(ratio, calibrated, len(parts) - 1, setup.calibration.recipe, [])
    channels = {part: tuple(channel for channel in names if names[channel] == part) for part in parts}
    return reported(Split(sets.intervals, sets.correlation, common, test, channels, doubts=found))


def _with_factors(
    whole: CompiledModel, factors: Mapping[str, Sequence[str]], like_poi: Sequence[str]
) -> CompiledModel:
    """The first of `like_poi` is the new POI, and all of them get the old one's bounds."""
    poi = str(whole.poi_name)
    model = whole.rebuilt(with_factors(whole.spec, poi, factors)["channels"], like_poi[0], whole.binning)
    is_like = np.isin(model.labels, like_poi)
    old = whole.parameters.index(poi)
    lower = np.where(is_like, whole.lower[old], model.lower)
    upper = np.where(is_like, whole.upper[old], model.upper)
    return replace(model, lower=lower, upper=upper)


def _by_label(model: CompiledModel, x: Array) -> dict[str, float]:
    return dict(zip(model.labels, x.tolist(), strict=True))


def _placed(model: CompiledModel, values: Mapping[str, float]) -> Array:
    return np.array([values[label] for label in model.labels])


def _precision(part: Interval) -> float:
    return abs(part.value) / part.half_width


_Fit = tuple[dict[str, float], float]


def _calibrated(
    setup: Setup, data: Any, names: Mapping[str, str], reference: Interval, apart: _Fit, together: _Fit
) -> Calibrated:
    """A calibration holds parameters. So the other parts become ratios to one, to be held at 1."""
    whole = setup.model_as_posed()
    first = reference.parameter
    ratios = [name for name in dict.fromkeys(names.values()) if name != first]
    model = _with_factors(
        whole, {channel: list(dict.fromkeys([first, name])) for channel, name in names.items()}, [first]
    )
    tested = np.array([model.parameters.index(name) for name in ratios])
    if whole.lower[whole.parameters.index(str(whole.poi_name))] < 0:
        model.lower[tested] = -np.inf
    fitter, calibration, _ = setup.for_model(data, model)
    best = apart[0] | {name: apart[0][name] / (reference.value or 1) for name in ratios}
    equal = together[0] | dict.fromkeys(ratios, 1.0) | {first: together[0][str(whole.poi_name)]}
    profile = Profile(fitter, tested, calibration, Minimum(_placed(model, best), apart[1]))
    if equal[first] == 0:
        # Without a common signal the ratios mean nothing, and the mean factor has to serve.
        factor = profile.at_best().factor
        return Calibrated((together[1] - apart[1]) / factor, factor)
    return profile.of(Minimum(_placed(model, equal), together[1])).calibrated
