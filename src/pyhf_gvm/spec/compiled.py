"""A model spec, compiled to the fast likelihood. This is all that inference needs; pyhf is not loaded."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.errors import InputError
from pyhf_gvm.likelihood.auxiliary import Auxiliary
from pyhf_gvm.likelihood.bins import Bins
from pyhf_gvm.likelihood.cells import Cells
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.signal_path import SignalPath
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.spec.binning import Binning, Sizes
from pyhf_gvm.spec.bounds import model_bounds, suggested_bounds
from pyhf_gvm.spec.cell_lists import YieldSettings, cells_of
from pyhf_gvm.spec.modifiers.normsys import ZERO_FACTOR
from pyhf_gvm.spec.parameters import Json, Parameters, by_name, parameters_of
from pyhf_gvm.spec.stored_terms import resolve_terms
from pyhf_gvm.spec.structure import gaussian_channels, stored_terms

log = logging.getLogger(__name__)

NO_SIGNAL = (
    "If this is a background-only workspace, give it a signal with a patch (-p) or a patchset "
    "(--patchset and --patch-name)."
)


@dataclass(frozen=True, eq=False)
class CompiledModel:
    """A likelihood with its names and fit settings. The arrays run over the parameters."""

    spec: Json = field(repr=False)
    settings: YieldSettings
    binning: Binning = field(repr=False)
    parameters: Parameters = field(repr=False)
    terms: tuple[Term, ...] = field(repr=False)
    likelihood: Likelihood = field(repr=False)
    poi_name: str | None
    init: Array = field(repr=False)
    lower: Array = field(repr=False)
    upper: Array = field(repr=False)
    fixed: Mask = field(repr=False)
    auxdata: Array = field(repr=False)
    """pyhf's auxiliary data, then a 1 for each term's v."""
    absent_poi: str | None = None
    """The measurement's POI, if only a signal patch would bring it."""
    other_pois: tuple[str, ...] = ()
    """The measurement's further POIs. They float in a test of the first."""

    @property
    def labels(self) -> list[str]:
        return self.parameters.labels

    @property
    def poi_index(self) -> int | None:
        return None if self.poi_name is None else self.parameters.index(self.poi_name)

    @property
    def channel_sizes(self) -> Sizes:
        """Of all channels, masked or not. The data have a value for each of their bins."""
        return self.binning.sizes

    @property
    def bin_labels(self) -> list[str]:
        """Of the likelihood's bins."""
        return self.binning.labels

    def data(self, observations: Mapping[str, Sequence[float]]) -> Array:
        """The whole data vector, from each channel's observed values."""
        return np.concatenate([*(observations[name] for name in self.channel_sizes), self.auxdata])

    def expected(self, pars: Sequence[float] | Array) -> Array:
        """The expected yield in each of the likelihood's bins."""
        return self.likelihood.deviance.expected(np.ascontiguousarray(pars, dtype=float))

    @cached_property
    def unmasked(self) -> Likelihood:
        """The likelihood of all bins, with the spec's channels and samples, to predict them."""
        samples = [len(channel["samples"]) for channel in by_name(self.spec["channels"])]
        if self.binning.is_whole and np.diff(self.likelihood.cells.first_sample).tolist() == samples:
            return self.likelihood
        whole = Binning.of({"channels": self.spec["channels"]})
        return _likelihood(self.spec, self.settings, whole, self.parameters, None)[1]

    @cached_property
    def signal_path(self) -> SignalPath | None:
        """None unless the yields are a curved function of the POI."""
        poi, cells = self.poi_index, self.likelihood.cells
        if poi is None or not (poi in cells.formula_parameters or poi in cells.curved_sources // 2):
            return None
        return SignalPath.of(self.likelihood, self.init, poi)

    @cached_property
    def with_zero_factor(self) -> list[str]:
        """The floating normsys parameters that take a sample to nothing at 1σ."""
        norms = self.likelihood.cells.norms
        found = norms.source[norms.even - np.abs(norms.odd) < math.log(2 * ZERO_FACTOR)] // 2
        return [self.labels[index] for index in sorted(set(found.tolist())) if not self.fixed[index]]

    def idle(self) -> Mask:
        """The free parameters that act only on masked bins. A fit holds them."""
        if self.binning.is_whole:
            return np.zeros(len(self.init), dtype=bool)
        is_idle = self.likelihood.constraints.widths == 0
        if is_idle.any():
            is_idle[self.likelihood.cells.factors_with_effect()] = False
        return np.asarray(is_idle)

    def rebuilt(self, channels: Sequence[Json], poi_name: str | None, binning: Binning) -> CompiledModel:
        """With other free parameters or other bins. The parameters that stay keep their settings."""
        spec = {**self.spec, "channels": channels}
        other = compile_model(spec, poi_name=poi_name, binning=binning, **vars(self.settings))
        places = {label: index for index, label in enumerate(self.labels)}
        is_old = np.array([label in places for label in other.labels], dtype=bool)
        old = [places[label] for label in other.labels if label in places]
        written = replace(self, fixed=self.fixed & (self.parameters.is_fixed | ~self.idle()))
        kept = {key: getattr(other, key).copy() for key in ("init", "lower", "upper", "fixed")}
        for key, settings in kept.items():
            settings[is_old] = getattr(written, key)[old]
        kept["fixed"] |= other.idle()
        return replace(other, auxdata=self.auxdata, **kept)  # type: ignore[arg-type]

    def with_terms(self, stored: Sequence[Json]) -> CompiledModel:
        """The same yields and settings under other constraint terms."""
        spec = {**self.spec, "gvm": {**self.spec.get("gvm", {}), "terms": list(stored)}}
        terms, likelihood = _likelihood(spec, self.settings, self.binning, self.parameters, self.likelihood)
        measured = len(self.likelihood.constraints.constrained)
        names = [term.name for term in self.likelihood.terms.terms]
        estimates = dict(zip(names, self.auxdata[measured:], strict=True))
        auxdata = [
            *self.auxdata[:measured],
            *(estimates.get(t.name, 1) for t in likelihood.terms.terms),
        ]
        return replace(self, spec=spec, terms=terms, likelihood=likelihood, auxdata=np.array(auxdata))

    def suggested_bounds(self) -> Array:
        """(parameters, 2), for `model.config`: pyhf's defaults stand where nobody wrote a bound."""
        own = np.column_stack([self.lower, self.upper])
        is_changed = (own != model_bounds(self.parameters)).any(axis=1, keepdims=True)
        return np.where(is_changed, own, suggested_bounds(self.parameters, self.likelihood.terms.members))

    def with_suggested_bounds(self, suggested: Array) -> CompiledModel:
        """The reverse of that: a pair that differs from pyhf's default was written by someone."""
        default = suggested_bounds(self.parameters, self.likelihood.terms.members)
        is_changed = (suggested != default).any(axis=1, keepdims=True)
        lower, upper = np.where(is_changed, suggested, model_bounds(self.parameters)).T.copy()
        return replace(self, lower=lower, upper=upper)


def compile_model(
    model_spec: Json,
    *,
    poi_name: str | list[str] | None,
    may_lack_poi: bool = False,
    binning: Binning | None = None,
    arrangement: Callable[[Parameters], tuple[Cells, Bins]] | None = None,
    modifier_settings: Json | None = None,
    clip_sample_data: float | None = None,
    clip_bin_data: float | None = None,
) -> CompiledModel:
    """Compile a validated `{"channels", "parameters", "gvm"}`.

    A caller that knows a cheaper way to the same yields and bins gives it as the `arrangement`.
    """
    parameters = parameters_of(model_spec["channels"], model_spec.get("parameters", []))
    absent_poi, other_pois = None, []
    if isinstance(poi_name, list):
        poi_name, *other_pois = poi_name
    if other_pois := [name for name in other_pois if name in parameters.labels]:
        log.warning(
            'There are several POIs. Tests are of "%s", while %s can float. Choose with --poi or poi_name.',
            poi_name,
            ", ".join(other_pois),
        )
    try:
        if poi_name:
            parameters.index(poi_name)
    except InputError as error:
        if not may_lack_poi or poi_name in parameters.sets:
            raise InputError(f"parameter of interest: {error} {NO_SIGNAL}") from None
        absent_poi, poi_name = poi_name, None
    settings = YieldSettings(modifier_settings, clip_sample_data, clip_bin_data)
    binning = binning or Binning.of(model_spec)
    if arrangement is None:
        terms, likelihood = _likelihood(model_spec, settings, binning, parameters, None)
    else:
        terms = resolve_terms(stored_terms(model_spec), parameters)
        likelihood = Likelihood(*arrangement(parameters), _constraints(parameters, terms))
    auxdata = _column(parameters, "auxdata")[likelihood.constraints.constrained]
    lower, upper = model_bounds(parameters).T.copy()
    model = CompiledModel(
        spec=model_spec,
        settings=settings,
        binning=binning,
        parameters=parameters,
        terms=terms,
        likelihood=likelihood,
        poi_name=poi_name or None,
        init=_column(parameters, "inits"),
        lower=lower,
        upper=upper,
        fixed=parameters.is_fixed,
        auxdata=np.concatenate([auxdata, np.ones(likelihood.terms.count)]),
        absent_poi=absent_poi,
        other_pois=tuple(other_pois),
    )
    return model if binning.is_whole else replace(model, fixed=model.fixed | model.idle())


def _column(parameters: Parameters, name: str) -> Array:
    """One setting of every parameter; 0 where it has none."""
    settings = (getattr(each, name) or (0,) * each.size for each in parameters.sets.values())
    return np.fromiter(chain.from_iterable(settings), float)


def _constraints(parameters: Parameters, terms: Sequence[Term]) -> Auxiliary:
    return Auxiliary(_column(parameters, "sigmas"), _column(parameters, "factors"), terms)


def _likelihood(
    spec: Json, settings: YieldSettings, binning: Binning, parameters: Parameters, similar: Likelihood | None
) -> tuple[tuple[Term, ...], Likelihood]:
    """A `similar` one, which differs only in its terms, lends its yields."""
    terms = resolve_terms(stored_terms(spec), parameters)
    if similar is None:
        constraints = _constraints(parameters, terms)
    else:
        constraints = Auxiliary(similar.constraints.sigmas, similar.constraints.factors, terms)
        if not similar.cells.layout.is_local[constraints.correlated].any():
            return terms, Likelihood(similar.cells, similar.bins, constraints)
    bins = _bins(spec, binning)
    keep_shared = constraints.correlated.tolist()
    cells = cells_of(
        spec["channels"],
        binning,
        parameters,
        settings,
        keep_shared=keep_shared,
        coupled_bins=~bins.is_poisson,
    )
    return terms, Likelihood(cells, bins, constraints)


def _bins(spec: Json, binning: Binning) -> Bins:
    gaussian = {each["name"]: each["covariance"] for each in gaussian_channels(spec)}
    covariances = {
        i: np.array(gaussian[name], dtype=float)[np.ix_(bins, bins)]
        for i, ((name, bins), *_) in enumerate(binning.channels)
        if name in gaussian
    }
    return Bins(np.cumsum([0, *binning.lengths]), covariances)
