"""Model-independent limits: each signal region alone, as one count, with an unknown signal in it."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.infer.estimation.prediction import Prediction
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    probability,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.setup import Method, Procedure, Setup
from pyhf_gvm.infer.testing.hypotests import discovery, hypothesis_test
from pyhf_gvm.infer.testing.upper_limits import find_limit
from pyhf_gvm.results.regions import RegionLimit, RegionLimits
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.binning import Binning, Piece, bins_matching, names_of_bins, places_matching
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.data_vectors import are_asimov, under_terms
from pyhf_gvm.spec.names import Groups, Patterns, as_list
from pyhf_gvm.spec.signals import without_signal

_SIGNAL = "(signal events)"
"""The name of the parameter, and of the channel and the sample that bring it."""


@with_shared_docs
def region_limits(
    data: Numbers,
    model: AnyModel,
    regions: Patterns | Groups | None = None,
    *,
    control: Patterns | None = None,
    luminosity: float | None = None,
    level: float = 0.05,
    calctype: str = "asymptotics",
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> RegionLimits:
    """Set a model-independent limit in each signal region, and test it for an excess.

    Each region is summed into one count, and is allowed a signal of unknown origin. It is fitted alone beside
    the control regions, which get no signal. The model's own signal samples are left out, so a
    background-only workspace gives the same. Signal regions often have few events, and then need toys.

    Parameters
    ----------
    $data_and_model
    regions : str, list of str or mapping, optional
        Channels, whose bins are summed, or single bins, as in "SR[*]". A mapping gives a name to a sum of any
        of these. The default is the channels whose names start with "SR".
    control : str or list of str, optional
        The channels to fit beside each region. The default is all others, except those whose names start with
        "SR" or "VR".
    luminosity : float, optional
        In fb⁻¹. With it, each limit is also given as a visible cross section.
    $level
    $calctype
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    RegionLimits
        Each region's count, background, limit on signal events, and discovery p-value.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> (region,) = gvm.infer.region_limits(data, model, {"tail": "SR[2]"}, luminosity=140).regions
    >>> print(f"{region.events:.1f} events, or {region.cross_section:.3f} fb")
    18.7 events, or 0.133 fb
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    procedure = Procedure.of(calctype=calctype)
    if luminosity is not None and not 0 < luminosity < math.inf:
        raise InputError(f"luminosity is {luminosity}, but must be positive, in fb⁻¹.")
    probability("level", level)
    background, data = without_signal(setup.model_as_posed(), np.asarray(data, dtype=float))
    is_asimov = are_asimov(data, background)
    chosen = _regions(background, regions)
    is_control = _control(background, control, np.any(list(chosen.values()), axis=0))
    sums = np.array(list(chosen.values()), dtype=float)
    prediction, found = _prediction(setup, data, background, is_control, is_asimov)
    counts = sums @ np.where(sums.any(axis=0), data[: len(is_control)], 0)
    backgrounds = sums @ prediction.totals
    errors = prediction.error_of_sums(sums)
    rows, by_region = [], {}
    for place, (name, bins) in enumerate(chosen.items()):
        with naming(f'region "{name}"'):
            own = setup.for_model(*_with_unknown_signal(data, background, is_control, bins, is_asimov))
            limit = find_limit(own, procedure, level)
            excess = discovery(own, procedure._replace(test_stat="q0"))
            clb = hypothesis_test(limit.observed, own, procedure, needs_band=False).result.clb
        row = RegionLimit(
            name=name,
            observed=float(counts[place]),
            background=float(backgrounds[place]),
            background_uncertainty=float(errors[place]),
            events=limit.observed,
            expected_events=tuple(limit.expected),
            cross_section=limit.observed / luminosity if luminosity else None,
            clb=clb,
            p_value=min(excess.p_value, 0.5),
            significance=excess.observed,
            is_upper_bound=excess.observed_is_bound,
        )
        rows.append(row)
        by_region[name] = doubts.merged(limit.doubts, excess.doubts)
    names = tuple(names_of_bins(is_control, background.channel_sizes))
    found += doubts.of_many("regions", by_region)
    return reported(
        RegionLimits(tuple(rows), names, level, luminosity, setup.calibration.recipe, doubts=found)
    )


def _named_like(model: CompiledModel, *starts: str) -> list[str]:
    return [name for name in model.channel_sizes if name.upper().startswith(starts)]


def _regions(model: CompiledModel, given: Patterns | Groups | None) -> dict[str, Mask]:
    sizes = model.channel_sizes
    if not (given := given or _named_like(model, "SR")):
        raise InputError(
            f'no channel starts with "SR", so name the signal regions among {some_of(list(sizes))}.'
        )
    with naming("regions"):
        if not isinstance(given, Mapping):
            given = {name: name for pattern in as_list(given) for name in places_matching(pattern, sizes)}
        regions = {name: bins_matching(patterns, sizes) for name, patterns in given.items()}
    for name, bins in regions.items():
        if (bins & (model.binning.places < 0)).any():
            raise InputError(f'region "{name}" is masked. Unmask it, or use Asimov data to stay blind.')
        if not bins.any() or not model.unmasked.bins.is_poisson[bins].all():
            raise InputError(f'region "{name}" must hold counts, and no Gaussian channel.')
    return regions


def _control(model: CompiledModel, given: Patterns | None, in_regions: Mask) -> Mask:
    sizes = model.channel_sizes
    is_fitted = model.binning.places >= 0
    if given is None:
        touched = {
            name.rpartition("[")[0] or name for name in names_of_bins(in_regions, sizes)
        } & sizes.keys()
        return is_fitted & ~in_regions & ~bins_matching([*touched, *_named_like(model, "SR", "VR")], sizes)
    with naming("control"):
        is_control = bins_matching(given, sizes)
    if both := names_of_bins(is_control & in_regions, sizes):
        raise InputError(f'"{both[0]}" is both a signal region and a control region. Choose one.')
    return is_fitted & is_control


def _rebinned(data: Array, model: CompiledModel, is_asimov: bool) -> Array:
    """The v of Asimov data depends on which bins are fitted."""
    return under_terms(data, model, is_asimov=True) if is_asimov else data


def _prediction(
    setup: Setup, data: Array, model: CompiledModel, is_control: Mask, is_asimov: bool
) -> tuple[Prediction, list[str]]:
    if not is_control.any():
        return Prediction.before_fit(model, model.init, model.fixed), []
    masked = model.rebuilt(model.spec["channels"], None, Binning.keeping(model.channel_sizes, is_control))
    fitter, calibration, _ = setup.for_model(_rebinned(data, masked, is_asimov), masked)
    best = fitter.best()
    details = FitDetails(fitter, best, calibration.analytic)
    return Prediction.after_fit(details), doubts.of_fits(fitter, best)


def _with_unknown_signal(
    data: Array, model: CompiledModel, is_control: Mask, region: Mask, is_asimov: bool
) -> tuple[Array, CompiledModel]:
    """The signal is one more channel, of one event times a factor, which is summed into the region."""
    sizes = model.channel_sizes
    factor = {"name": _SIGNAL, "type": "normfactor", "data": None}
    signal = {"name": _SIGNAL, "samples": [{"name": _SIGNAL, "data": [1.0], "modifiers": [factor]}]}
    summed = [Piece(name, [i]) for ((name, bins),) in Binning.keeping(sizes, region).channels for i in bins]
    wider = dict(sorted({**sizes, _SIGNAL: 1}.items()))
    binning = Binning(wider, [*Binning.keeping(sizes, is_control).channels, [*summed, Piece(_SIGNAL, [0])]])
    extended = model.rebuilt([*model.spec["channels"], signal], _SIGNAL, binning)
    vector = np.insert(data, places_matching(_SIGNAL, wider)[_SIGNAL].start, 0.0)
    return _rebinned(vector, extended, is_asimov), extended
