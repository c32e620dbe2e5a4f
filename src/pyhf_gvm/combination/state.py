"""A checked combination with its errors on errors: all that fits and summaries start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination import spec_edits
from pyhf_gvm.combination.conversion import CHANNEL, compiled_model
from pyhf_gvm.combination.inputs import Inputs, checked_inputs
from pyhf_gvm.combination.scales import Terms, listed, terms_of
from pyhf_gvm.combination.settling import settled, settled_by_pdgs_rule
from pyhf_gvm.combination.sources import Source
from pyhf_gvm.errors import naming
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.data_vectors import ModelAndData, under_terms
from pyhf_gvm.spec.parameters import Json


@dataclass(frozen=True, eq=False)
class State:
    spec: Json
    without_scales: Inputs
    """For the likelihood, with the shifts at the result of the fit without ε."""
    quoted: Inputs
    """For BLUE. It is the same, unless asymmetric errors follow PDG's rule in it."""
    terms: Terms
    quoted_doubts: list[str]
    _models: dict[tuple[str, ...], CompiledModel] = field(default_factory=dict)
    """The last two used, by their modifiers, as ε = 0 drops one. States that differ only in ε share this."""

    @classmethod
    def of(cls, spec: Json, known: Mapping[str, Source] = {}) -> State:
        """From a spec that satisfies the schema. The sources in `known` are taken as they are."""
        inputs = checked_inputs(spec, known)
        terms = _terms_of(spec["sources"], inputs)
        no_terms: Terms = {name: [] for name in terms}
        inputs, doubts = settled(inputs, no_terms)
        quoted, more = settled_by_pdgs_rule(inputs, no_terms) if inputs.is_curved else (inputs, [])
        return cls(spec, inputs, quoted, terms, doubts or more)

    def with_sources(self, changed: Mapping[str, Json]) -> State:
        """With these entries for some sources, which are read again."""
        known = {name: source for name, source in self.without_scales.written.items() if name not in changed}
        return State.of(self._spec_with(changed), known)

    def with_scales(self, changed: Mapping[str, Json]) -> State:
        """With these entries for some sources. They differ from the old ones only in their scales."""
        if not changed:
            return self
        spec = self._spec_with(changed)
        for old, new in zip(self.spec["sources"], spec["sources"], strict=True):
            is_split_anew = bool(old.get("independent")) != bool(new.get("independent"))
            if is_split_anew and self.quoted.sources[old["name"]].parts.rank:
                return self.with_sources(changed)
        terms = {**self.terms, **_terms_of(list(changed.values()), self.quoted)}
        return replace(self, spec=spec, terms=terms)

    def _spec_with(self, changed: Mapping[str, Json]) -> Json:
        return {**self.spec, "sources": [changed.get(entry["name"], entry) for entry in self.spec["sources"]]}

    def without_epsilon(self) -> State:
        return replace(self, terms={name: [] for name in self.terms})

    def restricted(self, kept: Sequence[int]) -> State:
        """To these measurements, and without derived quantities, which may need the others."""
        return State.of({**spec_edits.restricted(self.spec, kept), "derived": {}})

    @property
    def has_epsilon(self) -> bool:
        return any(self.terms.values())

    @property
    def is_blue(self) -> bool:
        """Whether the best fit is BLUE's."""
        return not (self.has_epsilon or self.without_scales.is_curved)

    @property
    def scale_counts(self) -> dict[str, int]:
        """For each source with ε."""
        return {
            name: self.quoted.sources[name].block_count if terms[0].get("independent") else len(terms)
            for name, terms in self.terms.items()
            if terms
        }

    @cached_property
    def _settled(self) -> tuple[Inputs, list[str]]:
        return settled(self.without_scales, self.terms) if self.has_epsilon else (self.without_scales, [])

    @property
    def inputs(self) -> Inputs:
        """With the shifts at the result of the fit with errors on errors."""
        return self._settled[0]

    @property
    def doubts(self) -> list[str]:
        return self._settled[1] or self.quoted_doubts

    def compiled(self) -> ModelAndData:
        modifiers = tuple(name for name, terms in self.terms.items() if terms)
        if self.inputs is not self.without_scales:
            model = compiled_model(self.inputs, self.terms)
        else:
            known = self._models.pop(modifiers, None)
            model = known.with_terms(listed(self.terms)) if known else compiled_model(self.inputs, self.terms)
            self._models[modifiers] = known or model
            for older in list(self._models)[:-2]:
                self._models.pop(older, None)
        return ModelAndData(model, self.data_for(model))

    def data_for(self, model: CompiledModel, values: Array | None = None) -> Array:
        data = model.data({CHANNEL: (self.quoted.values if values is None else values).tolist()})
        return under_terms(data, model, is_asimov=self.spec.get("asimov", False))


def _terms_of(entries: Sequence[Json], inputs: Inputs) -> dict[str, list[dict[str, Any]]]:
    terms = {}
    for entry in entries:
        with naming(f'source "{entry["name"]}"'):
            terms[entry["name"]] = terms_of(entry, inputs.sources[entry["name"]])
    return terms
