"""Measure the parameter of interest in each channel or group of channels, and test that they agree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.calibration.interface import Calibrated
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import some_of
from pyhf_gvm.infer.estimation.intervals import confidence_set, intervals_of
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fit_quality import chi_square_test
from pyhf_gvm.infer.profiling.setup import Method, Setup
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.curvature import undetermined
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.regions import Split
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.names import Groups
from pyhf_gvm.spec.splitting import split_names, with_factors


@with_shared_docs
def split_poi(
    data: Numbers,
    model: AnyModel,
    groups: Groups | None = None,
    cl: float | None = None,
    *,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Split:
    """Measure the parameter of interest in each channel or group, and test that the parts agree.

    All systematics stay shared, and the parts and their common value can go negative, unless a bound was
    written or the data do not determine a part. The test is a likelihood ratio with one degree of freedom
    fewer than there are parts. It is too lenient where a part rests on a bound.

    Parameters
    ----------
    $data_and_model
    groups : mapping, optional
        The channels of each part, by name or wildcard. By default each channel with signal is a part.
        Channels in no group share one more part, or join the most sensitive one if they have next to no
        signal.
    $cl
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Split
        The interval of each part, the common one, and the test of their compatibility.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> result = gvm.infer.split_poi(data, model, {"e": "SR_electron", "m": "SR_muon"})
    >>> print([each.parameter for each in result.intervals], f"p = {result.compatibility.p_value:.2f}")
    ['mu_e', 'mu_m'] p = 0.45
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    index = setup.fitter.floating_index()
    whole = setup.model_as_posed()
    poi = whole.labels[index]
    fitted = {piece.channel for pieces in whole.binning.channels for piece in pieces}
    names = split_names(whole.spec, poi, groups, fitted)
    parts = list(dict.fromkeys(names.values()))
    apart = _with_factors(whole, {channel: [name] for channel, name in names.items()}, parts)
    is_written = par_bounds is not None or whole.parameters.owners[index].has_user_bounds
    is_part = np.isin(apart.labels, parts)
    if whole.lower[index] == 0 and not is_written and _can_go_negative(setup.for_model(data, apart), is_part):
        # A part that stopped at 0 would hide its deficit from the test.
        whole.lower[index] = apart.lower[is_part] = -np.inf
        setup = setup.for_model(data, whole)
    common, search = confidence_set(setup.fitter, None, cl, setup.calibration)
    apart = replace(
        apart, init=_placed(apart, _by_label(whole, search.best.x) | dict.fromkeys(parts, common.value))
    )
    split = setup.for_model(data, apart)
    sets, best = intervals_of(split, parts, cl, "asymptotics")
    ratio = max(search.best.deviance - best.deviance, 0.0)
    calibrated = Calibrated(ratio)
    if whole.likelihood.terms.count and ratio:
        fit_apart = _Fit(_by_label(apart, best.x), best.deviance)
        fit_together = _Fit(_by_label(whole, search.best.x), search.best.deviance)
        reference = max(sets.intervals, key=_precision)
        calibrated = _calibrated(setup, data, names, reference, fit_apart, fit_together)
    found = doubts.merged(sets.doubts, common.doubts)
    if resting := [name for name in parts if name in split.fitter.at_bound(best)]:
        found.append(f"The test is too lenient, as a part rests on its bound: {some_of(resting)}.")
    test = chi_square_test(ratio, calibrated, len(parts) - 1, setup.calibration.recipe, [])
    channels = {part: tuple(channel for channel in names if names[channel] == part) for part in parts}
    return reported(Split(sets.intervals, sets.correlation, common, test, channels, doubts=found))


def _can_go_negative(split: Setup, is_part: Mask) -> bool:
    """Not under a floor that takes such a signal away, nor if a free background could offset it for ever."""
    fitter = split.fitter
    if (floor := fitter.model.settings.clip_sample_data) is not None and floor >= 0:
        return False
    return not is_part[undetermined(fitter.likelihood, fitter.problem, fitter.start)[0]].any()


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


class _Fit(NamedTuple):
    values: dict[str, float]
    deviance: float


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
    if whole.lower[whole.poi_index] < 0:
        model.lower[tested] = -np.inf
    fitter, calibration, _ = setup.for_model(data, model)
    best = apart.values | {name: apart.values[name] / (reference.value or 1) for name in ratios}
    equal = together.values | dict.fromkeys(ratios, 1.0) | {first: together.values[str(whole.poi_name)]}
    profile = Profile(fitter, tested, calibration, Minimum(_placed(model, best), apart.deviance))
    if equal[first] == 0:
        # Without a common signal the ratios mean nothing, and the mean factor has to serve.
        factor = profile.at_best().factor
        return Calibrated((together.deviance - apart.deviance) / factor, factor)
    return profile.of(Minimum(_placed(model, equal), together.deviance)).calibrated
