"""A model spec, compiled to the fast likelihood. This is all that inference needs; pyhf is not loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.errors import InputError
from pyhf_gvm.likelihood.auxiliary import Auxiliary
from pyhf_gvm.likelihood.bins import Bins
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.spec.bounds import model_bounds, suggested_bounds
from pyhf_gvm.spec.cell_lists import YieldSettings, cells_of
from pyhf_gvm.spec.parameters import Json, Parameters, by_name, parameters_of
from pyhf_gvm.spec.stored_terms import resolve_terms
from pyhf_gvm.spec.structure import gaussian_channels, stored_terms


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
        return self.likelihood.deviance.expected(np.ascontiguousarray(pars, dtype=float))

    def with_terms(self, stored: Sequence[Json]) -> "CompiledModel":
        """The same yields and settings under other constraint terms."""
        spec = {**self.spec, "gvm": {**self.spec.get("gvm", {}), "terms": list(stored)}}
        terms, likelihood = _likelihood(spec, self.settings, self.parameters, self.likelihood)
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
    terms, likelihood = _likelihood(model_spec, settings, parameters, None)
    auxdata = _column(parameters, "auxdata")[likelihood.constraints.constrained]
    lower, upper = model_bounds(parameters).T.copy()
    return CompiledModel(
        spec=model_spec,
        settings=settings,
        parameters=parameters,
        terms=terms,
        likelihood=likelihood,
        poi_name=poi_name or None,
        init=_column(parameters, "inits"),
        lower=lower,
        upper=upper,
        fixed=_column(parameters, "fixed") > 0,
        auxdata=np.concatenate([auxdata, np.ones(likelihood.terms.count)]),
    )


def _column(parameters: Parameters, name: str) -> Array:
    """One setting of every parameter; 0 where it has none."""
    settings = (getattr(each, name) or (0,) * each.size for each in parameters.sets.values())
    return np.fromiter(chain.from_iterable(settings), float)


def _likelihood(
    spec: Json, settings: YieldSettings, parameters: Parameters, similar: Likelihood | None
) -> tuple[tuple[Term, ...], Likelihood]:
    """A `similar` one, which differs only in its terms, lends its yields."""
    terms = resolve_terms(stored_terms(spec), parameters)
    if similar is None:
        constraints = Auxiliary(_column(parameters, "sigmas"), _column(parameters, "factors"), terms)
    else:
        constraints = Auxiliary(similar.constraints.sigmas, similar.constraints.factors, terms)
        if not similar.cells.layout.is_local[constraints.correlated].any():
            return terms, Likelihood(similar.cells, similar.bins, constraints)
    bins, keep_shared = _bins(spec), constraints.correlated.tolist()
    cells = cells_of(
        spec["channels"], parameters, settings, keep_shared=keep_shared, coupled_bins=~bins.is_poisson
    )
    return terms, Likelihood(cells, bins, constraints)


def _channel_sizes(spec: Json) -> dict[str, int]:
    return {channel["name"]: len(channel["samples"][0]["data"]) for channel in by_name(spec["channels"])}


def _bins(spec: Json) -> Bins:
    gaussian = {each["name"]: each["covariance"] for each in gaussian_channels(spec)}
    sizes = _channel_sizes(spec)
    covariances = {
        i: np.array(gaussian[name], dtype=float) for i, name in enumerate(sizes) if name in gaussian
    }
    return Bins(np.cumsum([0, *sizes.values()]), covariances)
