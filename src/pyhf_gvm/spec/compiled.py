"""A model spec, compiled to the fast likelihood. This is all that inference needs; pyhf is not loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.numerics.bins import Bins
from pyhf_gvm.numerics.constraints import Constraints
from pyhf_gvm.numerics.likelihood import Likelihood, MainModel
from pyhf_gvm.numerics.terms import Array, Mask, Term
from pyhf_gvm.numerics.yields import Yields
from pyhf_gvm.spec.bounds import model_bounds, suggested_bounds
from pyhf_gvm.spec.cells import YieldSettings, cells_of
from pyhf_gvm.spec.parameters import Json, Parameters, by_name, parameters_of
from pyhf_gvm.spec.structure import gaussian_channels, stored_terms
from pyhf_gvm.spec.terms import resolve_terms


@dataclass(frozen=True, eq=False)
class CompiledModel:
    """A likelihood with its names and fit settings. The arrays run over the parameters."""

    spec: Json = field(repr=False)
    settings: YieldSettings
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

    @property
    def labels(self) -> list[str]:
        return self.parameters.labels

    @cached_property
    def channel_sizes(self) -> dict[str, int]:
        return _channel_sizes(self.spec)

    @cached_property
    def bin_labels(self) -> list[str]:
        return [f"{name}[{i}]" for name, size in self.channel_sizes.items() for i in range(size)]

    def data(self, observations: Mapping[str, Sequence[float]]) -> Array:
        """The whole data vector, from each channel's observed values."""
        return np.concatenate([*(observations[name] for name in self.channel_sizes), self.auxdata])

    def expected(self, pars: Sequence[float] | Array) -> Array:
        """The expected yield in each bin."""
        return self.likelihood.main.yields.evaluate(np.asarray(pars, dtype=float)[None]).yields[0]

    def with_terms(self, stored: Sequence[Json]) -> "CompiledModel":
        """The same yields and settings under other constraint terms."""
        spec = {**self.spec, "gvm": {**self.spec.get("gvm", {}), "terms": list(stored)}}
        fresh = _compile(spec, self.settings, self.parameters, self.poi_name, self.likelihood.main)
        measured = len(self.likelihood.constraints.constrained)
        names = [term.name for term in self.likelihood.terms.terms]
        estimates = dict(zip(names, self.auxdata[measured:], strict=True))
        auxdata = [
            *self.auxdata[:measured],
            *(estimates.get(t.name, 1) for t in fresh.likelihood.terms.terms),
        ]
        return replace(
            self, spec=spec, terms=fresh.terms, likelihood=fresh.likelihood, auxdata=np.array(auxdata)
        )

    def suggested_bounds(self) -> Array:
        """(parameters, 2), for `model.config`: pyhf's defaults stand where nobody wrote a bound."""
        own = np.column_stack([self.lower, self.upper])
        is_changed = (own != model_bounds(self.parameters)).any(axis=1, keepdims=True)
        return np.where(is_changed, own, suggested_bounds(self.parameters, self.likelihood.terms.members))

    def with_suggested_bounds(self, suggested: Array) -> "CompiledModel":
        """The reverse of that: a pair that differs from pyhf's default was written by someone."""
        default = suggested_bounds(self.parameters, self.likelihood.terms.members)
        is_changed = (suggested != default).any(axis=1, keepdims=True)
        lower, upper = np.where(is_changed, suggested, model_bounds(self.parameters)).T.copy()
        return replace(self, lower=lower, upper=upper)


def compile_model(
    model_spec: Json,
    *,
    poi_name: str | None,
    modifier_settings: Json | None = None,
    clip_sample_data: float | None = None,
    clip_bin_data: float | None = None,
) -> CompiledModel:
    """Compile a validated `{"channels", "parameters", "gvm"}`."""
    parameters = parameters_of(model_spec["channels"], model_spec.get("parameters", []))
    if not parameters.sets:
        raise InputError("the model has no parameters. Give a sample a modifier.")
    if poi_name:
        try:
            parameters.index(poi_name)
        except InputError as error:
            raise InputError(
                f"parameter of interest: {error} If this is a background-only workspace, "
                "give it a signal with a patch (-p) or a patchset (--patchset and --patch-name)."
            ) from None
    settings = YieldSettings(modifier_settings, clip_sample_data, clip_bin_data)
    return _compile(model_spec, settings, parameters, poi_name or None, None)


def _compile(
    spec: Json, settings: YieldSettings, parameters: Parameters, poi_name: str | None, main: MainModel | None
) -> CompiledModel:
    def column(name: str) -> Array:
        sets = parameters.sets.values()
        return np.fromiter(
            chain.from_iterable(getattr(each, name) or (0,) * each.size for each in sets), float
        )

    terms = resolve_terms(stored_terms(spec), parameters)
    constraints = Constraints(column("sigmas"), column("factors"), terms)
    if main is None or main.layout.is_local[constraints.correlated].any():
        bins = _bins(spec)
        keep_shared = constraints.correlated.tolist()
        cells = cells_of(
            spec["channels"], parameters, settings, keep_shared=keep_shared, coupled_bins=~bins.is_poisson
        )
        main = MainModel(Yields(cells), bins)
    likelihood = Likelihood(main, constraints)
    auxdata = np.concatenate([column("auxdata")[constraints.constrained], np.ones(constraints.terms.count)])
    lower, upper = model_bounds(parameters).T.copy()
    init, fixed = column("inits"), column("fixed") > 0
    return CompiledModel(
        spec, settings, parameters, terms, likelihood, poi_name, init, lower, upper, fixed, auxdata
    )


def _channel_sizes(spec: Json) -> dict[str, int]:
    return {channel["name"]: len(channel["samples"][0]["data"]) for channel in by_name(spec["channels"])}


def _bins(spec: Json) -> Bins:
    gaussian = {each["name"]: each["covariance"] for each in gaussian_channels(spec)}
    covariances, start = [], 0
    for name, size in _channel_sizes(spec).items():
        if name in gaussian:
            covariances.append((slice(start, start + size), np.array(gaussian[name], dtype=float)))
        start += size
    return Bins(start, covariances)
