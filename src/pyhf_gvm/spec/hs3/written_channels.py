"""From channels to histfactory_dists, in the forms that ROOT imports without a change of meaning."""

from typing import Any

import numpy as np

from pyhf_gvm.errors import naming
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.formulas import parse, quoted
from pyhf_gvm.spec.hs3.written_parameters import WrittenParameters
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.modifiers.formula import expressions
from pyhf_gvm.spec.parameter_sets import Json
from pyhf_gvm.spec.structure import (
    Spec,
    has_own_interpolation,
)


class WrittenChannels:
    def __init__(self, model: CompiledModel, parameters: WrittenParameters) -> None:
        self._model, self._written, self._names = model, parameters, parameters.names

    def channel(self, channel: Json) -> Spec:
        name = self._names.of(channel["name"])
        bins = len(channel["samples"][0]["data"])
        axes = [{"name": self._names.new(f"obs_x_{name}"), "min": 0.0, "max": float(bins), "nbins": bins}]
        written: Spec = {"name": f"model_{name}", "type": "histfactory_dist", "axes": axes}
        staterror = self._plain_staterror(channel)
        if staterror and self._model.parameters.sets[staterror].constraint == "normal":
            # ROOT takes the kind from here alone.
            written["staterror"] = _stated("Gauss") | {"relThreshold": 0.0}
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
                if owner.constraint and self._written.in_terms.isdisjoint(owner.indices):
                    return owner.name
        return None

    def _samples(self, channel: str, sample: Json, staterror: str | None) -> list[Spec]:
        """HS3 has no formula for each bin, so bins with different ones become samples of their own."""
        bins = len(sample["data"])
        formulas = [m for m in sample["modifiers"] if m["type"] == "formula"]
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
                names = {name: self._names.parameters[index] for name, index in indices.items()}
                piece["modifiers"].append(
                    {"name": self._written.function(formula["name"], text, names), "type": "custom"}
                )
                own = [i for i in indices.values() if self._model.parameters.owners[i].kind == "formula"]
                piece["modifiers"] += self._written.carriers(own, piece["modifiers"])
            pieces.append(piece)
        return pieces

    def _sample(self, channel: str, sample: Json, staterror: str | None, kept: Any) -> Spec:
        def contents(values: Any) -> list[float]:
            return np.where(kept, values, 0.0).tolist()

        nominal = np.array(sample["data"], float)
        modifiers = []
        data = {"contents": contents(nominal)}
        for modifier in sample["modifiers"]:
            kind, given = modifier["type"], modifier["data"]
            if kind == "formula":
                continue
            owner = self._model.parameters.sets[modifier["name"]]
            if MODIFIERS[kind].effect == "bin_factor":
                first = owner.start + (owner.first_in_channel[channel] if owner.first_in_channel else 0)
                modifiers += self._bin_factor(modifier, range(first, first + len(nominal)), staterror)
                if modifier["name"] == staterror:
                    data["errors"] = contents(given)
            elif MODIFIERS[kind].effect == "shift":
                pairs = (
                    [(given["hi_data"], given["lo_data"])]
                    if kind == "histosys"
                    else [(nominal + row, nominal - row) for row in np.array(given["responses"], float)]
                )
                for index, (high, low) in zip(owner.indices, pairs, strict=True):
                    shifts = {"hi": {"contents": contents(high)}, "lo": {"contents": contents(low)}}
                    modifiers.append(self._written.scalar("histosys", index, data=shifts))
            elif MODIFIERS[kind].effect == "norm":
                ((high, low),) = MODIFIERS[kind].variations([given])
                modifiers.append(self._written.scalar("normsys", owner.start, data={"hi": high, "lo": low}))
            else:
                modifiers.append(self._written.scalar("normfactor", owner.start))
        return {"name": self._names.of(sample["name"]), "data": data, "modifiers": modifiers}

    def _bin_factor(self, modifier: Json, indices: range, staterror: str | None) -> list[Spec]:
        owner = self._model.parameters.sets[modifier["name"]]
        written = {
            "name": self._names.of(owner.name),
            "parameters": [self._names.parameters[i] for i in indices],
        }
        stated = _stated("Gauss" if owner.constraint == "normal" else "Poisson")
        if owner.name == staterror:
            return [written | {"name": "staterror", "type": "staterror"} | stated]
        if owner.kind == "shapesys" and owner.constraint and self._written.in_terms.isdisjoint(indices):
            widths = owner.sigmas or [factor**-0.5 for factor in owner.factors or ()]
            return [written | {"type": "shapesys", "data": {"vals": list(widths)}} | stated]
        # ROOT 6.34 knows a shapefactor only in this form. The parameters' own flags then let them float.
        free = {"type": "shapesys", "data": {"vals": [0.0] * len(indices)}} | _stated("Const")
        return [written | free, *self._written.carriers(indices, [])]


def _stated(constraint: str) -> Spec:
    """Under the key of ROOT 6.34, and under that of later ones."""
    return {"constraint": constraint, "constraint_type": constraint}


def _smooth_norm(modifier: Json) -> list[Json]:
    """ROOT 6.34 imports every normsys as smooth. One with a corner becomes a formula, and keeps its α."""
    if modifier["type"] != "normsys" or not has_own_interpolation(modifier):
        return [modifier]
    ((up, down),) = np.log(list(MODIFIERS["normsys"].variations([modifier["data"]]))).tolist()
    alpha = quoted(modifier["name"])
    text = f"exp(({(up - down) / 2!r})*{alpha}+({(up + down) / 2!r})*abs({alpha}))"
    formula = {"name": f"{modifier['name']}_effect", "type": "formula", "data": {"expression": text}}
    return [{**modifier, "data": {"hi": 1.0, "lo": 1.0}}, formula]


def _without_corners(sample: Json) -> list[Json]:
    """ROOT imports every histosys as smooth. So the part of one that goes with |α| becomes a sample."""
    sample = {**sample, "modifiers": [each for m in sample["modifiers"] for each in _smooth_norm(m)]}
    factors = [m for m in sample["modifiers"] if MODIFIERS[m["type"]].effect != "shift"]
    nominal = np.array(sample["data"], float)
    modifiers = []
    parts = []
    for modifier in sample["modifiers"]:
        if modifier["type"] == "histosys" and has_own_interpolation(modifier):
            (odd,), (even,) = MODIFIERS["histosys"].shifts([modifier["data"]], np.array([sample["data"]]))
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
