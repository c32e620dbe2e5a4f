"""Write one measurement of a workspace as HS3, in the form that ROOT imports."""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.binning import masked_in
from pyhf_gvm.spec.compiled import CompiledModel, compile_model
from pyhf_gvm.spec.formulas import parse, quoted
from pyhf_gvm.spec.hs3.document import OUR_SECTION
from pyhf_gvm.spec.hs3.expressions import root_expression
from pyhf_gvm.spec.hs3.log_terms import expression_of
from pyhf_gvm.spec.hs3.names import Names
from pyhf_gvm.spec.measurements import measurement_index
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.modifiers.formula import expressions
from pyhf_gvm.spec.parameter_sets import Json
from pyhf_gvm.spec.structure import (
    Spec,
    gaussian_channels,
    has_own_interpolation,
    is_asimov,
    observations_in,
    pois_in,
)
from pyhf_gvm.spec.validation import some_of

log = logging.getLogger(__name__)


def to_hs3(spec: Json, measurement: str | int | None = None) -> Spec:
    """The same likelihood, or an error that says what would be lost."""
    chosen = spec["measurements"][measurement_index(spec, measurement)]
    if measurement is None and len(spec["measurements"]) > 1:
        log.warning('The workspace has several measurements. Writing the first, "%s".', chosen["name"])
    model = compile_model({**spec, "parameters": chosen["config"]["parameters"]}, poi_name=None)
    has_epsilon = any(term.epsilon for term in model.terms)
    lost = {
        "the Gaussian likelihood of channel": [each["name"] for each in gaussian_channels(spec)],
        "the mask on": masked_in(spec),
        "the Asimov data's v for": [term.name for term in model.terms if term.epsilon and is_asimov(spec)],
    }
    if losses := [f"{what} {some_of(names)}" for what, names in lost.items() if names]:
        raise InputError(f"HS3 cannot express this workspace. It would lose {'; '.join(losses)}.")
    document = _Writer(model).document(spec, chosen)
    if has_epsilon:
        log.warning(
            "ROOT will have this likelihood, but not the Bartlett correction or toys of v. Its intervals "
            'will be those of bartlett="none", which are too narrow.'
        )
    return document


class _Writer:
    def __init__(self, model: CompiledModel) -> None:
        self._model, self._names = model, Names(model)
        self._parameters = self._names.parameters
        self._functions: dict[str, Spec] = {}
        self._distributions: dict[str, Spec] = {}
        self._widths: dict[str, float] = {}
        self._terms: dict[int, str] = {}
        """The distribution of each parameter that is in a term."""
        for term in model.terms:
            if term.epsilon or term.correlation is not None:
                name = self._names.new(f"term_{term.name}", term.name)
                offsets = [f"{self._parameters[i]}-nom_{self._parameters[i]}" for i in term.indices]
                expression = expression_of(term, offsets, model.likelihood.constraints.sigmas[term.indices])
                self._distributions[name] = {"name": name, "type": "generic_dist", "expression": expression}
                self._terms.update(dict.fromkeys(term.indices.tolist(), name))

    def document(self, spec: Json, measurement: Json) -> Spec:
        model, observed = self._model, observations_in(spec)
        channels = [self._channel(channel) for channel in spec["channels"]]
        prefix = "asimovData" if is_asimov(spec) else "obsData"
        data = [
            {
                "name": written["name"].replace("model", prefix, 1),
                "type": "binned",
                "axes": written["axes"],
                "contents": list(observed[own["name"]]),
            }
            for own, written in zip(spec["channels"], channels, strict=True)
        ]
        name = self._names.new(measurement["name"], measurement["name"])
        pois = [
            self._parameters[model.labels.index(poi)]
            for poi in pois_in(spec, measurement["config"])
            if poi in model.labels
        ]
        domains = self._domains(name, pois)
        likelihood = {
            "name": name,
            "distributions": [c["name"] for c in channels],
            "data": [d["name"] for d in data],
        }
        return {
            "metadata": {"hs3_version": "0.2"},
            "analyses": [
                {
                    "name": name,
                    "likelihood": name,
                    "parameters_of_interest": pois,
                    "domains": [each["name"] for each in domains[1:]],
                }
            ],
            "likelihoods": [likelihood],
            "distributions": [*channels, *self._distributions.values()],
            "functions": list(self._functions.values()),
            "data": data,
            "domains": domains,
            "parameter_points": [{"name": "default_values", "parameters": self._values()}],
            "misc": {
                OUR_SECTION: {"names": self._names.originals},
                "ROOT_internal": _for_root(name, prefix, channels),
            },
        }

    def _auxiliary(self) -> dict[int, float]:
        constrained = self._model.likelihood.constraints.constrained
        return dict(zip(constrained.tolist(), self._model.auxdata.tolist(), strict=False))

    def _values(self) -> list[Json]:
        settings = zip(self._parameters, self._model.init.tolist(), self._model.fixed.tolist(), strict=True)
        return [
            *(
                {"name": name, "value": value} | ({"const": True} if fixed else {})
                for name, value, fixed in settings
            ),
            *(
                {"name": f"nom_{self._parameters[i]}", "value": u, "const": True}
                for i, u in self._auxiliary().items()
            ),
            *({"name": name, "value": sigma, "const": True} for name, sigma in self._widths.items()),
        ]

    def _domains(self, analysis: str, pois: Sequence[str]) -> list[Json]:
        """A term's u is no global observable: ROOT would integrate over it at every step of a fit."""
        model, names = self._model, self._parameters
        axes = [
            {"name": name} | {key: end for key, end in (("min", low), ("max", high)) if math.isfinite(end)}
            for name, low, high in zip(names, model.lower.tolist(), model.upper.tolist(), strict=True)
        ]
        auxiliary = {
            i: {"name": f"nom_{names[i]}"}
            | ({"min": 0.0} if model.parameters.owners[i].constraint == "poisson" else {})
            for i in self._auxiliary()
        }
        domains = {
            "default_domain": [*axes, *auxiliary.values()],
            f"{analysis}_parameters_of_interest": [each for each in axes if each["name"] in pois],
            f"{analysis}_nuisance_parameters": [
                each
                for each, fixed in zip(axes, model.fixed, strict=True)
                if each["name"] not in pois and not fixed
            ],
            f"{analysis}_global_observables": [each for i, each in auxiliary.items() if i not in self._terms],
        }
        return [{"name": name, "type": "product_domain", "axes": own} for name, own in domains.items() if own]

    def _constraint(self, index: int) -> str | None:
        """The name of the parameter's distribution, which is written on first use."""
        owner, parameter = self._model.parameters.owners[index], self._parameters[index]
        if index in self._terms or not owner.constraint:
            return self._terms.get(index)
        name, own = f"{parameter}Constraint", index - owner.start
        if name in self._distributions:
            return name
        if owner.sigmas:
            shape = {
                "type": "gaussian_dist",
                "x": parameter,
                "mean": f"nom_{parameter}",
                "sigma": self._width(parameter, owner.sigmas[own]),
            }
        else:
            mean = self._function(
                f"{parameter}_mean", f"{parameter}*{(owner.factors or ())[own]!r}", {parameter: parameter}
            )
            shape = {"type": "poisson_dist", "x": f"nom_{parameter}", "mean": mean, "integer": False}
        self._distributions[name] = {"name": name, **shape}
        return name

    def _width(self, parameter: str, sigma: float) -> str | float:
        """ROOT would round a plain number to six digits, so any but a short one is a named constant."""
        if float(f"{sigma:g}") == sigma:
            return sigma
        self._widths[name := self._names.new(f"sigma_{parameter}")] = sigma
        return name

    def _function(self, wanted: str, text: str, names: Json) -> str:
        # Without the brackets, ROOT's export would split a*b-c at the "*".
        expression = f"({root_expression(parse(text), names)})"
        if expression not in self._functions:
            name = self._names.new(wanted)
            self._functions[expression] = {"name": name, "type": "generic_function", "expression": expression}
        return self._functions[expression]["name"]

    def _channel(self, channel: Json) -> Spec:
        name, bins = self._names.of(channel["name"]), len(channel["samples"][0]["data"])
        axes = [{"name": self._names.new(f"obs_x_{name}"), "min": 0.0, "max": float(bins), "nbins": bins}]
        written: Spec = {"name": f"model_{name}", "type": "histfactory_dist", "axes": axes}
        staterror = self._plain_staterror(channel)
        if staterror and self._model.parameters.sets[staterror].constraint == "normal":
            # ROOT takes the kind from here alone.
            written["staterror"] = {"constraint_type": "Gauss", "relThreshold": 0.0}
        samples = []
        for sample in channel["samples"]:
            with naming(f'channel "{channel["name"]}": sample "{sample["name"]}"'):
                for part in _without_corners(sample):
                    samples += self._samples(channel["name"], part, staterror)
        return written | {"samples": samples}

    def _plain_staterror(self, channel: Json) -> str | None:
        """The one that fits the type of HS3: its widths follow from the errors, and it has no term."""
        if any(len(_without_corners(sample)) > 1 for sample in channel["samples"]):
            return None
        configured = {
            each["name"] for each in self._model.spec["parameters"] if {"sigmas", "factors"} & each.keys()
        }
        for modifier in (m for sample in channel["samples"] for m in sample["modifiers"]):
            if modifier["type"] == "staterror" and modifier["name"] not in configured:
                owner = self._model.parameters.sets[modifier["name"]]
                if owner.constraint and self._terms.keys().isdisjoint(owner.indices):
                    return owner.name
        return None

    def _samples(self, channel: str, sample: Json, staterror: str | None) -> list[Spec]:
        """HS3 has no formula for each bin, so bins with different ones become samples of their own."""
        bins, formulas = len(sample["data"]), [m for m in sample["modifiers"] if m["type"] == "formula"]
        by_texts: dict[tuple[str, ...], list[int]] = {}
        for place, *texts in zip(range(bins), *(expressions(m["data"], bins) for m in formulas), strict=True):
            by_texts.setdefault(tuple(texts), []).append(place)
        pieces = []
        for own_texts, places in by_texts.items():
            kept = np.isin(np.arange(bins), places)
            piece = self._sample(channel, sample, staterror, kept)
            if len(by_texts) > 1:
                piece["name"] = self._names.new(f"{sample['name']}_bin_{places[0]}")
            for formula, text in zip(formulas, own_texts, strict=True):
                indices = {name: self._model.parameters.index(name) for name in parse(text).parameters}
                names = {name: self._parameters[index] for name, index in indices.items()}
                piece["modifiers"].append(
                    {"name": self._function(formula["name"], text, names), "type": "custom"}
                )
                own = [i for i in indices.values() if self._model.parameters.owners[i].kind == "formula"]
                piece["modifiers"] += self._carriers(own, piece["modifiers"])
            pieces.append(piece)
        return pieces

    def _sample(self, channel: str, sample: Json, staterror: str | None, kept: Any) -> Spec:
        def contents(values: Any) -> list[float]:
            return np.where(kept, values, 0.0).tolist()

        nominal, modifiers = np.array(sample["data"], float), []
        data = {"contents": contents(nominal)}
        for modifier in sample["modifiers"]:
            kind, given = modifier["type"], modifier["data"]
            if kind == "formula":
                continue
            owner = self._model.parameters.sets[modifier["name"]]
            if MODIFIERS[kind].effect == "bin_factor":
                first = owner.start + (owner.first_in_channel[channel] if owner.first_in_channel else 0)
                modifiers += self._bin_factor(modifier, range(first, first + len(nominal)), staterror)
                data |= {"errors": contents(given)} if modifier["name"] == staterror else {}
            elif MODIFIERS[kind].effect == "shift":
                pairs = (
                    [(given["hi_data"], given["lo_data"])]
                    if kind == "histosys"
                    else [(nominal + row, nominal - row) for row in np.array(given["responses"], float)]
                )
                for index, (high, low) in zip(owner.indices, pairs, strict=True):
                    shifts = {"hi": {"contents": contents(high)}, "lo": {"contents": contents(low)}}
                    modifiers.append(self._scalar("histosys", index, data=shifts))
            elif kind == "normsys":
                factors = {"hi": given["hi"], "lo": given["lo"]}
                code = {"interpolation": 1} if has_own_interpolation(modifier) else {}
                modifiers.append(self._scalar(kind, owner.start, data=factors) | code)
            else:
                modifiers.append(self._scalar("normfactor", owner.start))
        return {"name": self._names.of(sample["name"]), "data": data, "modifiers": modifiers}

    def _scalar(self, kind: str, index: int, **fields: Any) -> Spec:
        name, constraint = self._parameters[index], self._constraint(index)
        if constraint is None and kind != "normfactor":
            # Without a constraint of its own, ROOT would give it a Gaussian.
            constraint = f"{name}Constraint"
            flat = {"name": constraint, "type": "generic_dist", "expression": f"1.0+0.0*{name}"}
            self._distributions[constraint] = flat
        return {"name": name, "parameter": name, "type": kind, **fields} | (
            {"constraint_name": constraint} if constraint else {}
        )

    def _bin_factor(self, modifier: Json, indices: range, staterror: str | None) -> list[Spec]:
        owner = self._model.parameters.sets[modifier["name"]]
        written = {"name": self._names.of(owner.name), "parameters": [self._parameters[i] for i in indices]}
        stated = {"constraint_type": "Gauss" if owner.constraint == "normal" else "Poisson"}
        if owner.name == staterror:
            return [written | {"name": "staterror", "type": "staterror"} | stated]
        if owner.kind == "shapesys" and owner.constraint and self._terms.keys().isdisjoint(indices):
            widths = owner.sigmas or [factor**-0.5 for factor in owner.factors or ()]
            return [written | {"type": "shapesys", "data": {"vals": list(widths)}} | stated]
        return [written | {"type": "shapefactor"}, *self._carriers(indices, [])]

    def _carriers(self, indices: Iterable[int], present: Sequence[Json]) -> list[Spec]:
        """ROOT lets only some modifiers name a constraint. A normsys without effect brings it in."""
        carriers = [
            self._scalar("normsys", index, data={"hi": 1.0, "lo": 1.0})
            for index in indices
            if self._model.parameters.owners[index].constraint
        ]
        return [each for each in carriers if each not in present]


def _without_corners(sample: Json) -> list[Json]:
    """ROOT imports every histosys as smooth. So the part of one that goes with |α| becomes a sample."""
    factors = [m for m in sample["modifiers"] if MODIFIERS[m["type"]].effect != "shift"]
    nominal, modifiers, parts = np.array(sample["data"], float), [], []
    for modifier in sample["modifiers"]:
        if modifier["type"] == "histosys" and has_own_interpolation(modifier):
            (odd,), (even,) = MODIFIERS["histosys"].shifts([modifier["data"]], sample["data"])
            size = {
                "name": "corner",
                "type": "formula",
                "data": {"expression": f"abs({quoted(modifier['name'])})"},
            }
            parts.append(
                {"name": f"{sample['name']}_{modifier['name']}", "data": even, "modifiers": [*factors, size]}
            )
            modifier = {**modifier, "data": {"hi_data": nominal + odd, "lo_data": nominal - odd}}
        modifiers.append(modifier)
    return [{**sample, "modifiers": modifiers}, *parts]


def _for_root(analysis: str, data: str, channels: Sequence[Json]) -> Spec:
    """With this, ROOT makes the simPdf, ModelConfig and combined data that HistFactory's users expect."""
    names = [each["name"] for each in channels]
    labels = [name.removeprefix("model_") for name in names]
    category = {"index_cat": "channelCat", "indices": list(range(len(names))), "labels": labels}
    return {
        "ModelConfigs": {analysis: {"mcName": "ModelConfig", "pdfName": "simPdf"}},
        "combined_datasets": {data: category},
        "combined_distributions": {"simPdf": {"distributions": names, **category}},
    }
